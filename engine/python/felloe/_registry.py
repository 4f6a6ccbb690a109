"""The native list of devices: loading plug-ins into it, and reading it."""

import ctypes
import os
import threading
from pathlib import Path

from felloe import _abi
from felloe._errors import FelloeError, check

# Keeps a plug-in from arriving between a count and the reads that follow it.
_lock = threading.RLock()
_this_thread = threading.local()
_search_problems: list[tuple[str, str]] | None = None


def load(path: Path) -> str:
    """Add a plug-in's devices, and return its kind."""
    kind = ctypes.c_char_p()
    with _lock:
        check(_abi.felloe_plugin_load(os.fsencode(path), kind))
    return _text(kind)


def discover() -> list[tuple[str, str]]:
    """Load every plug-in that can be found, at the first call. Returns the name and reason of each failure.

    Entry points import modules, so a lock here could deadlock with an import. Threads that come together each
    search instead, and the native library asks each plug-in once.
    """
    global _search_problems  # noqa: PLW0603
    # An entry point may itself ask for a device.
    if _search_problems is None and not getattr(_this_thread, "searching", False):
        _this_thread.searching = True
        try:
            _search_problems = _load_all()
        finally:
            _this_thread.searching = False
    return _search_problems or []


def _load_all() -> list[tuple[str, str]]:
    # Imported late, as importlib.metadata takes longer to import than all of felloe.
    from felloe._search import Problem, search

    problems: list[tuple[str, str]] = []
    for item in search():
        if isinstance(item, Problem):
            problems.append(item)
            continue
        try:
            load(item.path)
        except FelloeError as error:
            problems.append((item.kind, str(error)))
    return problems


def usable() -> list[_abi.felloe_device]:
    with _lock:
        handles = [_abi.felloe_device() for _ in range(_abi.felloe_device_count())]
        for index, handle in enumerate(handles):
            check(_abi.felloe_device_at(index, handle))
    return handles


def unusable() -> list[tuple[str, str]]:
    """The name and reason of each device that a loaded plug-in knows of and cannot use."""
    name, reason = ctypes.c_char_p(), ctypes.c_char_p()
    found = []
    with _lock:
        for index in range(_abi.felloe_unavailable_count()):
            check(_abi.felloe_unavailable_at(index, name, reason))
            found.append((_text(name), _text(reason)))
    return found


def kind_of(name: str) -> str:
    return name.partition(":")[0]


def _text(text: ctypes.c_char_p) -> str:
    return (text.value or b"").decode(errors="replace")
