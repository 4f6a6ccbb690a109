"""The user's pip settings, from its config files and its variables."""

from __future__ import annotations

import ast
import functools
import subprocess
import sys
import threading

_READING = threading.Lock()


def read_ahead() -> None:
    """pip is slow to start, so a command that will need its settings asks while it starts itself."""
    threading.Thread(target=pip_forbids_indexes, daemon=True).start()


def pip_setting(option: str) -> str | None:
    """As `pip install` would see it. It may hold a password."""
    with _READING:
        settings = _all_settings()
    values = (settings.get(f"{section}.{option}") for section in (":env:", "install", "global"))
    return next((value for value in values if value is not None), None)


def pip_forbids_indexes() -> bool:
    return (pip_setting("no-index") or "").lower() in ("1", "true", "yes", "on")


@functools.cache
def _all_settings() -> dict[str, str]:
    command = [sys.executable, "-I", "-Xutf8", "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, encoding="utf-8", check=False).stdout
    lines = (line.partition("=") for line in listing.splitlines())
    return {key: ast.literal_eval(value) for key, found, value in lines if found}
