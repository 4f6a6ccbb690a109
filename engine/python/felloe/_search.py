"""Finds plug-ins: in FELLOE_LIBRARY_PATH, in the installed wheels, and through entry points."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).resolve().parent
_VARIABLE = "FELLOE_LIBRARY_PATH"
_PREFIX = "felloe_" if sys.platform == "win32" else "libfelloe_"
_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


class Found(NamedTuple):
    """A plug-in's file, and the kind that its name suggests."""

    kind: str
    path: Path


class Problem(NamedTuple):
    """Why a device, a kind of device or a place to search cannot be used."""

    name: str
    reason: str


def search() -> Iterator[Found | Problem]:
    """Each plug-in to load, in order, and each place that could not be searched."""
    overriding: set[str] = set()
    for entry in filter(None, os.environ.get(_VARIABLE, "").split(os.pathsep)):
        # People quote the entries of Windows' PATH.
        folder = Path(entry.strip('"') if sys.platform == "win32" else entry)
        if not folder.is_absolute():
            yield Problem(_VARIABLE, f"'{entry}' is not searched, because it is relative; give the folder's full path")
            continue
        try:
            names = sorted(path.name for path in folder.iterdir())
        except OSError as error:
            yield Problem(_VARIABLE, f"cannot search '{entry}': {error.strerror}; name a folder of plug-ins")
            continue
        for found in _plugins_among(folder, names):
            if found.kind not in overriding:
                overriding.add(found.kind)
                yield found
    for place in ("lib", "parts"):
        for parent, folders, names in os.walk(PACKAGE / place):
            folders.sort()
            yield from (found for found in _plugins_among(Path(parent), sorted(names)) if found.kind not in overriding)
    yield from _entry_points()


def _plugins_among(folder: Path, names: list[str]) -> Iterator[Found]:
    for name in map(os.path.normcase, names):
        if name.startswith(_PREFIX) and name.endswith(_SUFFIX):
            yield Found(name.removeprefix(_PREFIX).removesuffix(_SUFFIX), folder / name)


def _import_folders() -> list[str]:
    """sys.path, less the current folder, which `python -m` and `python -c` put on it."""

    def is_current(folder: str) -> bool:
        with suppress(OSError, ValueError):
            return Path().samefile(folder) and not PACKAGE.parent.samefile(folder)
        return False

    return [folder for folder in map(str, sys.path) if Path(folder).is_absolute() and not is_current(folder)]


def _entry_points() -> Iterator[Found | Problem]:
    seen: set[str] = set()
    for distribution in metadata.distributions(path=_import_folders()):
        # Parsed only where it matters: another package's broken metadata is not felloe's to report.
        try:
            if "felloe.devices" not in (distribution.read_text("entry_points.txt") or ""):
                continue
        except (OSError, ValueError):
            continue
        try:
            entries = distribution.entry_points.select(group="felloe.devices")
        except (TypeError, ValueError) as error:
            folder = distribution.locate_file("")
            yield Problem("felloe.devices", f"a package in {folder} has broken entry points ({error}); reinstall it")
            continue
        for entry in entries:
            if entry.name not in seen:
                seen.add(entry.name)
                yield _follow(entry)


def _follow(entry: metadata.EntryPoint) -> Found | Problem:
    try:
        target = entry.load()
        path = Path(target() if callable(target) else target)
    except (Exception, SystemExit) as error:
        fault = f"failed with {type(error).__name__}: {error}"
    else:
        if path.is_absolute():
            return Found(entry.name, path)
        fault = f"gave '{path}', which is not a full path"
    return Problem(entry.name, f"the entry point {entry.value} {fault}; upgrade or uninstall its package")
