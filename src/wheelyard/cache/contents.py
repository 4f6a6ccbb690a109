"""What an entry held when it was made, and whether it still does."""

from __future__ import annotations

import base64
import csv
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.files import sha256_of

CONTENTS_FILE = ".wheelyard-contents.json"
NO_RECORD = "it has no record of its files"


def walk(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Every file and link below. A folder that another process removes meanwhile counts as empty."""
    try:
        with os.scandir(folder) as found:
            entries = list(found)
    except OSError:
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path)
        else:
            yield entry


def record_contents(folder: Path) -> None:
    contents: dict[str, object] = {}
    for entry in walk(folder):
        name, state = os.path.relpath(entry.path, folder), entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            contents[name] = str(Path(entry.path).readlink())
        # Python writes these again as it sees fit.
        elif entry.is_file() and not name.endswith(".pyc"):
            contents[name] = [state.st_size, _is_program(state), int(state.st_mtime), sha256_of(Path(entry.path))]
    (folder / CONTENTS_FILE).write_text(json.dumps(contents), encoding="utf-8")


def damage_to_entry(folder: Path, *, thorough: bool = False) -> str | None:
    """The first difference from the record. Unless `thorough`, a file with its old size and time is not read."""
    try:
        contents = json.loads((folder / CONTENTS_FILE).read_bytes())
    except FileNotFoundError:
        return NO_RECORD
    except ValueError:
        return f"{CONTENTS_FILE} has changed"
    for name, expected in contents.items():
        try:
            # Joined as text: a toolchain has 20,000 files, and each build looks at them.
            if not _is_as_recorded(f"{folder}{os.sep}{name}", expected, thorough):
                return f"{name} has changed"
        except OSError:
            return f"{name} is missing"
    return None


def unpacked_by_uv(folder: Path) -> dict[Path, str]:
    """Each wheel in uv's cache, and its project."""
    found = folder.glob("archive-v*/[!.]*/*.dist-info")
    return {info.parent: canonicalize_name(info.stem.rpartition("-")[0]) for info in found}


def damage_to_wheel(folder: Path, *, thorough: bool = False) -> str | None:
    """How an unpacked wheel differs from its RECORD. Unless `thorough`, only sizes are compared."""
    record = next(folder.glob("*.dist-info/RECORD"), None)
    if not record:
        return "RECORD is missing"
    for name, digest, size in (row for row in csv.reader(record.read_text("utf-8").splitlines()) if len(row) == 3):
        path = f"{folder}{os.sep}{name}"
        if not os.path.lexists(path):
            return f"{name} is missing"
        # uv adds rows of its own, with no hash.
        if digest and size and size != str(os.lstat(path).st_size):
            return f"{name} has changed"
        if thorough and digest.startswith("sha256="):
            found = base64.urlsafe_b64encode(bytes.fromhex(sha256_of(Path(path)))).decode()
            if digest.rstrip("=") != f"sha256={found.rstrip('=')}":
                return f"{name} has changed"
    return None


def damage_to_uv(folder: Path) -> str | None:
    found = ((project, damage_to_wheel(wheel, thorough=True)) for wheel, project in unpacked_by_uv(folder).items())
    return next((f"{project}'s {damage}" for project, damage in found if damage), None)


def damage_to_conan(folder: Path) -> str | None:
    for manifest in (*folder.glob("home/p/*/p/conanmanifest.txt"), *folder.glob("home/p/b/*/p/conanmanifest.txt")):
        # A time, and then lines of `NAME: MD5`.
        for line in manifest.read_text(encoding="utf-8", errors="replace").splitlines()[1:]:
            if not os.path.lexists(path := manifest.parent / line.rpartition(": ")[0]):
                return f"{path.relative_to(folder)} is missing"
    return None


def _is_as_recorded(path: str, expected: str | list[object], thorough: bool) -> bool:
    if isinstance(expected, str):
        return str(Path(path).readlink()) == expected
    size, is_program, modified, sha256 = expected
    state = os.lstat(path)
    if (state.st_size, _is_program(state)) != (size, is_program):
        return False
    return (not thorough and int(state.st_mtime) == modified) or sha256_of(Path(path)) == sha256


def _is_program(state: os.stat_result) -> bool:
    return bool(state.st_mode & stat.S_IXUSR)
