"""Reading files as people save them, and writing them so that nothing is ever half there."""

from __future__ import annotations

import codecs
import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.sizes import format_size

MAX_TEXT_SIZE = 16 * 2**20


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` if the block succeeds."""
    temporary = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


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
    """Read UTF-8, or UTF-16 as Windows tools save it, with any line ending."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_TEXT_SIZE + 1)
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > MAX_TEXT_SIZE:
        raise BadInputError(f"{path} is larger than {format_size(MAX_TEXT_SIZE)}, the limit for a text file.")
    encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"{path}, line {line}: the text is not UTF-8.", "Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
