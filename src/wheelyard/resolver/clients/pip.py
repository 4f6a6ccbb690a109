"""What wheelyard asks of pip: single wheels, from where the user's settings say."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

from wheelyard.platforms.interpreter import Interpreter
from wheelyard.process import Command, CommandFailedError
from wheelyard.workspace import Workspace

_PIP = (sys.executable, "-I", "-m", "pip", "--disable-pip-version-check", "--no-input", "--no-cache-dir")
_ONE_WHEEL = ("--no-deps", "--only-binary=:all:")


def download_command(pin: str, sha256: str, folder: Path, platform: str | None = None) -> Command:
    """It puts the wheel with that hash into `folder`, and prints lines like `Progress 1 of 2`."""
    # pip takes a hash only from a file.
    listing = folder / "requirements.txt"
    listing.write_text(f"{pin} --hash=sha256:{sha256}\n", encoding="utf-8")
    options = ["--require-hashes", "--progress-bar=raw", *([f"--platform={platform}"] if platform else [])]
    return [*_PIP, "download", *_ONE_WHEEL, *options, "--dest", folder, "--requirement", listing]


def unpack_if_published(
    workspace: Workspace, pins: Iterable[str], folder: Path, *, python: Interpreter, platforms: Iterable[str]
) -> None:
    """Install another platform's wheels into `folder`, which stays empty if one is lacking."""
    machine = [f"--python-version={python.version}", f"--abi={python.abi}"]
    machine += (f"--platform={tag}" for tag in platforms)
    options = ["--no-compile", "--progress-bar=off"]
    try:
        workspace.run([*_PIP, "install", *_ONE_WHEEL, *machine, *options, "--target", folder, *pins])
    except CommandFailedError as error:
        # pip says the same when it cannot reach the index, but then it has tried again first.
        if "No matching distribution" not in error.output or "Retrying" in error.output:
            raise
