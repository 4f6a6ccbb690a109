"""A bundle's folder: its lock file, and taking the place of an earlier bundle."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from pathlib import Path

import tomli_w
from packaging.utils import parse_wheel_filename

from wheelyard.deploy.bundle.record import Entry
from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.platforms.machine import Machine
from wheelyard.staged_folder import is_unused

WHEELS, LOCK = "wheels", "pylock.toml"
_TOOL = "wheelyard"
_ORIGINS = ("source", "split_from")
_LOCKED_MARKERS = ("sys_platform", "platform_machine", "python_version")


def write_lock(folder: Path, machine: Machine, wheels: Iterable[Entry]) -> None:
    packages = []
    for wheel in sorted(wheels, key=lambda wheel: parse_wheel_filename(wheel["filename"])[0]):
        name, version, _build, _tags = parse_wheel_filename(filename := wheel["filename"])
        file = {"path": f"{WHEELS}/{filename}", "size": wheel["size"], "hashes": {"sha256": wheel["sha256"]}}
        others = {key: wheel[key] for key in _ORIGINS if key in wheel and wheel[key]["sha256"] != wheel["sha256"]}
        origin = {"tool": {_TOOL: others}} if others else {}
        packages.append({"name": name, "version": str(version), "wheels": [{"name": filename, **file}], **origin})
    environment = " and ".join(f"{name} == {machine.markers[name]!r}" for name in _LOCKED_MARKERS)
    lock = {"lock-version": "1.0", "environments": [environment], "created-by": _TOOL, "packages": packages}
    (folder / LOCK).write_bytes(tomli_w.dumps(lock).encode())


def require_replaceable(folder: Path) -> None:
    if is_unused(folder):
        return
    if (locked := _locked_wheels(folder)) is None:
        raise BadInputError(f"{folder} exists, and is neither empty nor a bundle.", "Choose a new folder, or empty it.")
    # File managers leave hidden files in what they show.
    if foreign := sorted({path.name for path in (folder / WHEELS).glob("[!.]*")} - locked - {"Thumbs.db"}):
        raise BadInputError(
            f"{folder / WHEELS} has files that are not the bundle's, and would be lost: {', '.join(foreign)}.",
            "Move them out, or choose a new folder.",
        )


def _locked_wheels(folder: Path) -> set[str] | None:
    """None if the folder is not a bundle."""
    try:
        lock = tomllib.loads(read_text(folder / LOCK))
        names = {wheel["name"] for package in lock["packages"] for wheel in package["wheels"]}
    except (BadInputError, tomllib.TOMLDecodeError, KeyError, TypeError):
        return None
    return names if lock.get("created-by") == _TOOL else None
