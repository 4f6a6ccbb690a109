"""A kit's folder: its lock file, and taking the place of an earlier kit."""

from __future__ import annotations

import secrets
import shutil
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import tomli_w
from packaging.utils import parse_wheel_filename

from wheelyard.deploy.machine import Machine
from wheelyard.errors import BadInputError
from wheelyard.files import make_output_folder, read_text, sha256_of

WHEELS, LOCK, RECORD = "wheels", "pylock.toml", "bundle.json"
_TOOL = "wheelyard"
_LOCKED_MARKERS = ("sys_platform", "platform_machine", "python_version")


def write_lock(folder: Path, machine: Machine, wheels: Iterable[Path]) -> None:
    packages = []
    for path in sorted(wheels, key=lambda path: parse_wheel_filename(path.name)[0]):
        name, version, _build, _tags = parse_wheel_filename(path.name)
        file = {"path": f"{WHEELS}/{path.name}", "size": path.stat().st_size, "hashes": {"sha256": sha256_of(path)}}
        packages.append({"name": name, "version": str(version), "wheels": [{"name": path.name, **file}]})
    environment = " and ".join(f"{name} == {machine.markers[name]!r}" for name in _LOCKED_MARKERS)
    lock = {"lock-version": "1.0", "environments": [environment], "created-by": _TOOL, "packages": packages}
    (folder / LOCK).write_bytes(tomli_w.dumps(lock).encode())


def require_replaceable(folder: Path) -> None:
    """Hidden leftovers of a killed run do not count."""
    if not folder.exists() or (folder.is_dir() and all(path.match(".*.partial") for path in folder.iterdir())):
        return
    if (locked := _locked_wheels(folder)) is None:
        raise BadInputError(f"{folder} exists, and is neither empty nor a kit.", "Choose a new folder, or empty it.")
    # File managers leave hidden files in what they show.
    if foreign := sorted({path.name for path in (folder / WHEELS).glob("[!.]*")} - locked - {"Thumbs.db"}):
        raise BadInputError(
            f"{folder / WHEELS} has files that are not the kit's, and would be lost: {', '.join(foreign)}.",
            "Move them out, or choose a new folder.",
        )


@contextmanager
def replacing_kit(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, whose content replaces the kit in `folder` if the block succeeds."""
    # A folder that exists is filled in place: it may be a mount point, or hold the user's own files beside the kit.
    in_place = folder.exists()
    work = make_output_folder(folder if in_place else folder.parent) / f".{secrets.token_hex(6)}.partial"
    new, old = work / "new", work / "old"
    try:
        (new / WHEELS).mkdir(parents=True)
        yield new
        require_replaceable(folder)
        if not folder.exists():
            new.rename(folder)
            return
        old.mkdir()
        names = sorted((path.name for path in new.iterdir()), key=lambda name: name == RECORD)
        moves = [(place / name, to / name) for name in names for place, to in ((folder, old), (new, folder))]
        _move_all([(source, destination) for source, destination in moves if source.exists()])
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, destination in moves:
            done.append((source.rename(destination), source))
    except BaseException:
        for moved, source in reversed(done):
            moved.rename(source)
        raise


def _locked_wheels(folder: Path) -> set[str] | None:
    """None if the folder is not a kit."""
    try:
        lock = tomllib.loads(read_text(folder / LOCK))
        names = {wheel["name"] for package in lock["packages"] for wheel in package["wheels"]}
    except (BadInputError, tomllib.TOMLDecodeError, KeyError, TypeError):
        return None
    return names if lock.get("created-by") == _TOOL else None
