"""Bytes kept on disk and not in memory, in files with no name, so that not even a kill leaves them behind."""

from __future__ import annotations

import io
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from wheelyard.binary.region import Region

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class ScratchFile:
    """Threads may share it."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, data: bytes) -> int:
        """Returns the data's offset."""
        with self._lock:
            offset = self._file.seek(self.size)
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
            self.size += len(data)
            return offset

    def read_at(self, offset: int, size: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


class Spool:
    """One member, at the end of a scratch file that nothing else grows meanwhile. A wheel may have thousands."""

    def __init__(self, scratch: ScratchFile) -> None:
        self._scratch = scratch
        self._start = scratch.size
        self.size = 0

    def append(self, data: bytes) -> None:
        self._scratch.append(data)
        self.size += len(data)

    def discard(self) -> None:
        self._scratch.size, self.size = self._start, 0

    def read_at(self, offset: int, size: int) -> bytes:
        return self._scratch.read_at(self._start + offset, max(min(size, self.size - offset), 0))

    def region(self) -> Region:
        """The whole content, for one thread's parsers."""
        return region_of(self.read_at, self.size, "the file")


def region_of(read_at: Callable[[int, int], bytes], size: int, name: str) -> Region:
    """`read_at` takes an offset and a size, and may give fewer bytes."""
    return Region(io.BufferedReader(_Cursor(read_at, size)), 0, size, name)


class _Cursor(io.RawIOBase):
    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size = read_at, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: WriteableBuffer, /) -> int:
        target = memoryview(buffer)
        data = self._read_at(self._position, len(target))
        target[: len(data)] = data
        self._position += len(data)
        return len(data)
