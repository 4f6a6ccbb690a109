"""Where a static index is kept: its lock, its records, and writing so that a reader never sees half of anything."""

from __future__ import annotations

import json
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import explaining_write_errors, sha256_of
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
    return FolderStore(folder).is_index()


def encode_json(data: object) -> bytes:
    return (json.dumps(data, separators=(",", ":"), check_circular=False) + "\n").encode()


def changed_since_check(source: Path) -> CheckFailedError:
    return CheckFailedError(
        f"The copy of {source} does not have the SHA-256 that was checked.",
        "Let whatever writes that file finish, then publish again.",
    )


@dataclass(kw_only=True)
class Record:
    """A `ProjectRecord` that is being changed."""

    files: list[Row]
    removed: dict[str, str]
    yanked: dict[str, str]

    def encode(self, project: str) -> bytes:
        fields = {key: value for key, value in vars(self).items() if value or key == "files"}
        return encode_json({"format_version": FORMAT_VERSION, "name": project, **fields})


class Store(ABC):
    """Locations are relative to the index's root, which is `place`. Write only inside `locked`."""

    place: str
    max_file_size: int | None = None

    @abstractmethod
    def locked(self, progress: Progress, job: str) -> AbstractContextManager[None]: ...

    @abstractmethod
    def names_in(self, folder: str) -> list[str]:
        """The files and folders directly in it. The root is the empty text."""

    @abstractmethod
    def read(self, location: str) -> bytes | None: ...

    @abstractmethod
    def write(self, data: bytes, *locations: str) -> None:
        """What holds `data` already is left alone."""

    @abstractmethod
    def copy_in(self, source: Path, location: str, sha256: str) -> None: ...

    @abstractmethod
    def delete(self, location: str) -> None:
        """It may be gone already."""

    def is_index(self) -> bool:
        return self.read_json(MARKER, "index") is not None

    def check(self) -> None:
        """The place must be an index, empty or absent."""
        # Listed first: another publisher writes the marker before all else.
        others = sorted(set(self.names_in("")) - _LITTER)
        if not self.is_index() and others:
            raise BadInputError(
                f"{self.place} is not a wheelyard index: it has no {MARKER}, and it holds {others[0]}.",
                "Give an index, an empty folder or a new one.",
            )

    def read_json(self, location: str, kind: str) -> dict[str, Any] | None:
        data = self.read(location)
        if data is None:
            return None
        text = data.decode("utf-8-sig", errors="replace")
        return parse_versioned_json(text, f"{self.place}/{location}", kind, FORMAT_VERSION)

    def projects(self) -> list[str]:
        names = self.names_in("projects")
        return sorted(name.removesuffix(".json") for name in names if name.endswith(".json") and name[0].isalnum())

    def read_record(self, project: str) -> Record:
        location = record_location(project)
        stored: Any = self.read_json(location, "index record") or {"files": []}
        rows, removed, yanked = stored.get("files"), stored.get("removed", {}), stored.get("yanked", {})
        has_rows = isinstance(rows, list) and all(isinstance(row, dict) and row.keys() >= _ROW_KEYS for row in rows)
        if not (has_rows and isinstance(removed, dict) and isinstance(yanked, dict)):
            raise BadInputError(f"The record {self.place}/{location} is damaged.", "Restore it from a backup.")
        return Record(files=rows, removed=removed, yanked=yanked)

    def write_record(self, project: str, record: Record) -> None:
        self.write(record.encode(project), record_location(project))


class FolderStore(Store):
    def __init__(self, folder: Path) -> None:
        self.folder, self.place = folder, str(folder)
        self._staged = folder / WORK_FOLDER / "staged"

    def check(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise BadInputError(f"The index {self.folder} is a file.", "Give a folder or a URL.")
        super().check()

    @contextmanager
    def locked(self, progress: Progress, job: str) -> Iterator[None]:
        with explaining_write_errors(self.folder):
            self._staged.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._staged.with_name("lock"))
            try:
                lock.acquire(timeout=1)
            except Timeout:
                progress.message(job, f"Waiting for another publisher to finish with {self.folder}.")
                lock.acquire()
            try:
                yield
            finally:
                lock.release()

    def names_in(self, folder: str) -> list[str]:
        path = self.folder / folder
        return [each.name for each in path.iterdir()] if path.is_dir() else []

    def read(self, location: str) -> bytes | None:
        try:
            return (self.folder / location).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, data: bytes, *locations: str) -> None:
        """Several locations are hard links to one file, where the disk has them."""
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
                raise changed_since_check(source)

    def delete(self, location: str) -> None:
        (self.folder / location).unlink(missing_ok=True)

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
