"""Bounds-checked access to part of a file, whose offsets and sizes cannot be trusted."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from wheelyard.binary.facts import CorruptBinaryError

_CHUNK_SIZE = 2**20
_MAX_STRING_SIZE = 2**16
_MAX_LOADED_SIZE = 2**28


@dataclass(frozen=True)
class Region:
    """`size` bytes of `file` from `start`. `name` is what error messages call them."""

    file: IO[bytes]
    start: int
    size: int
    name: str

    def part(self, offset: int, size: int, name: str) -> Region:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise CorruptBinaryError(f"Truncated or corrupt: {name} lies outside {self.name}.")
        return Region(self.file, self.start + offset, size, name)

    def peek(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes: fewer at the end."""
        if offset >= self.size:
            return b""
        self.file.seek(self.start + offset)
        return self.file.read(min(size, self.size - offset))

    def read(self, offset: int, size: int, name: str) -> bytes:
        return self.part(offset, size, name).peek(0, size)

    def unpack(self, layout: str, offset: int, name: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout), name))

    def records(self, layout: str) -> Iterator[tuple[Any, ...]]:
        """The region as an array."""
        record_size = struct.calcsize(layout)
        step = _CHUNK_SIZE // record_size * record_size
        end = self.size - self.size % record_size
        for offset in range(0, end, step):
            yield from struct.iter_unpack(layout, self.peek(offset, min(step, end - offset)))

    def array(self, layout: str, offset: int, count: int, name: str) -> Iterator[tuple[Any, ...]]:
        return self.part(offset, count * struct.calcsize(layout), name).records(layout)

    def load(self) -> bytes:
        """All of a table of symbols."""
        if self.size > _MAX_LOADED_SIZE:
            raise CorruptBinaryError(f"Corrupt: {self.name} claims to have {self.size} bytes.")
        return self.peek(0, self.size)

    def string(self, offset: int) -> str:
        for size in (256, _MAX_STRING_SIZE):
            text, end, _ = self.peek(offset, size).partition(b"\0")
            if end:
                return text.decode(errors="replace")
        raise CorruptBinaryError(f"Corrupt: a name in {self.name} has no end.")
