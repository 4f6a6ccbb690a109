"""Reading files as people save them, and writing them so that nothing is ever half there."""

from __future__ import annotations

import hashlib
import io
import json
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from wheelyard.disk import naming_full_disk
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.sizes import format_size

MAX_TEXT_SIZE = 16 * 2**20


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` if the block succeeds."""
    temporary = _hidden_name(path.parent)
    try:
        with naming_full_disk(path):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


class StagedFile:
    """A file that is written and read back before it gets its name.

    On Linux it has no name until then, so that not even a kill leaves it behind.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hidden_name = _hidden_name(folder)
        self.file: BinaryIO
        try:
            if sys.platform != "linux" or not Path("/proc/self/fd").is_dir():
                raise OSError
            self.file = os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "wb")
            self.path = Path(f"/proc/self/fd/{self.file.fileno()}")
        except OSError:
            self.path = self._hidden_name
            self.file = self.path.open("xb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # On a full disk, closing fails again on what is still buffered.
        with suppress(OSError):
            self.file.close()
        self._hidden_name.unlink(missing_ok=True)

    def seal(self) -> str:
        """Put the content on the disk, and return its SHA-256."""
        self._sync()
        return sha256_of(self.path)

    def publish(self, path: Path) -> None:
        self._sync()
        if self.path != self._hidden_name:
            # With a folder's descriptor Python calls linkat, which alone can follow this kind of link.
            descriptors = os.open(self.path.parent, os.O_RDONLY)
            try:
                # A link cannot replace a file, so only then is there a moment with a hidden name.
                with suppress(OSError):
                    os.link(self.path.name, path, src_dir_fd=descriptors, follow_symlinks=True)
                    self.file.close()
                    return
                os.link(self.path.name, self._hidden_name, src_dir_fd=descriptors, follow_symlinks=True)
            finally:
                os.close(descriptors)
        self.file.close()
        self._hidden_name.replace(path)

    def _sync(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())


def _hidden_name(folder: Path) -> Path:
    return folder / f".{secrets.token_hex(6)}.partial"


@contextmanager
def explaining_write_errors(place: Path) -> Iterator[None]:
    try:
        with naming_full_disk(place):
            yield
    except OSError as error:
        raise CheckFailedError(
            f"Cannot write {place}: {error}.", "Check that the folder exists and is writable."
        ) from error


def make_output_folder(path: str | Path) -> Path:
    """Create the folder, and learn now, not after the work, if it cannot be written."""
    folder = Path(path).resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInputError(f"Cannot write to the folder {folder}: {error.strerror}.", "Choose another.") from error
    return folder


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode())


def read_text(path: Path) -> str:
    """Read a file that a person saved, decoded as `json.loads` would: PowerShell's `>` writes UTF-16."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_TEXT_SIZE + 1)
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > MAX_TEXT_SIZE:
        raise BadInputError(f"{path} is larger than {format_size(MAX_TEXT_SIZE)}, the limit for a text file.")
    try:
        return io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{path}, line {line}: the text is not UTF-8.", "Save it as UTF-8.") from error


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_script(path: Path, body: str) -> None:
    """A shell script that stands where a build or a test expects a program."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n", errors="surrogateescape")
    path.chmod(0o755)
