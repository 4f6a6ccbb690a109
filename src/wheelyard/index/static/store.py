"""The files of a folder index: its lock, its records, and writing so that a reader never sees half of anything."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import sha256_of
from wheelyard.index.entries import FORMAT_VERSION, MARKER, record_location
from wheelyard.progress import Progress
from wheelyard.report import parse_versioned_json

# An `Entry` as JSON has it. Decoding 10,000 of them would take many times as long as the rest of a run.
Row = dict[str, Any]

WORK_FOLDER = ".wheelyard"
_ROW_KEYS = frozenset({"filename", "sha256", "size", "facts"})
# What a file manager, a new disk or a new repository puts in a folder that its owner calls empty.
_LITTER = frozenset(
    {WORK_FOLDER, ".git", ".gitkeep", ".nojekyll", ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
)


def is_index(folder: Path) -> bool:
    """Raises for an index of a newer format."""
    return Store(folder).read_json(MARKER, "index") is not None


def encode_json(data: object) -> bytes:
    return (json.dumps(data, separators=(",", ":"), check_circular=False) + "\n").encode()


class Store:
    """Locations are relative to the folder. Write only inside `locked`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._staged = folder / WORK_FOLDER / "staged"
        self._pending = f"{WORK_FOLDER}/pending.json"

    def check(self) -> None:
        """The folder must be an index, empty or absent."""
        if self.folder.exists() and not self.folder.is_dir():
            raise BadInputError(f"The index {self.folder} is a file.", "Give a folder, or an http(s) URL.")
        # Listed first: another publisher writes the marker before all else.
        others = sorted({path.name for path in self.folder.iterdir()} - _LITTER) if self.folder.exists() else []
        if not is_index(self.folder) and others:
            raise BadInputError(
                f"{self.folder} is not a wheelyard index: it has no {MARKER}, and it holds {others[0]}.",
                "Give an index, an empty folder or a new one.",
            )

    @contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        self._staged.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._staged.with_name("lock"))
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress.message("publish", f"Waiting for another publisher to finish with {self.folder}.")
            lock.acquire()
        try:
            if not is_index(self.folder):
                self.write(encode_json({"format_version": FORMAT_VERSION}), MARKER)
            yield
        finally:
            lock.release()

    def begin(self, projects: Iterable[str]) -> set[str]:
        """Note whose pages are about to be out of date. Returns those, and any that an ended run left so."""
        left: Any = self.read_json(self._pending, "index journal") or {}
        pending = {*projects, *left.get("projects", ())}
        self.write(encode_json({"format_version": FORMAT_VERSION, "projects": sorted(pending)}), self._pending)
        return pending

    def finish(self) -> None:
        (self.folder / self._pending).unlink()

    def read(self, location: str) -> bytes | None:
        try:
            return (self.folder / location).read_bytes()
        except FileNotFoundError:
            return None

    def read_json(self, location: str, kind: str) -> dict[str, Any] | None:
        data = self.read(location)
        if data is None:
            return None
        text = data.decode("utf-8-sig", errors="replace")
        return parse_versioned_json(text, str(self.folder / location), kind, FORMAT_VERSION)

    def projects(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(record_location("[a-z0-9]*")))

    def read_rows(self, project: str) -> list[Row]:
        location = record_location(project)
        rows = (self.read_json(location, "index record") or {"files": []}).get("files")
        if not isinstance(rows, list) or not all(isinstance(row, dict) and row.keys() >= _ROW_KEYS for row in rows):
            raise BadInputError(f"The record {self.folder / location} is damaged.", "Restore it from a backup.")
        return rows

    def write_rows(self, project: str, rows: list[Row]) -> None:
        record = {"format_version": FORMAT_VERSION, "name": project, "files": rows}
        self.write(encode_json(record), record_location(project))

    def write(self, data: bytes, *locations: str) -> None:
        """What holds `data` already is left alone. The rest are hard links to one file, where the disk has them."""
        first = None
        for path in (self.folder / location for location in locations):
            if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
                continue
            with self._staging(path) as staged:
                if not (first and _link(first, staged)):
                    staged.write_bytes(data)
                    _sync(staged)
            first = path

    def copy_in(self, source: Path, location: str, sha256: str) -> None:
        path = self.folder / location
        if path.is_file() and sha256_of(path) == sha256:
            return
        with self._staging(path) as staged:
            # Not its permissions: others must be able to read the index.
            shutil.copyfile(source, staged)
            _sync(staged)
            if sha256_of(staged) != sha256:
                raise CheckFailedError(
                    f"The copy of {source} does not have the SHA-256 that was checked.",
                    "Let whatever writes that file finish, then publish again.",
                )

    @contextmanager
    def _staging(self, path: Path) -> Iterator[Path]:
        # One name serves, under the lock. A killed run may have left it as a link to a live page.
        self._staged.unlink(missing_ok=True)
        try:
            yield self._staged
            path.parent.mkdir(parents=True, exist_ok=True)
            self._staged.replace(path)
        finally:
            self._staged.unlink(missing_ok=True)


def _link(source: Path, path: Path) -> bool:
    try:
        os.link(source, path)
    except OSError:
        return False
    return True


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
