"""A member's SHA-256 and CRC, kept at points along the way, so that an unchanged start is not hashed again."""

from __future__ import annotations

import copy
import hashlib

from zlib_ng import zlib_ng

_DISTANCE = 2**22


class Digest:
    """Of the first `size` bytes."""

    def __init__(self) -> None:
        self.sha256 = hashlib.sha256()
        self.size = self.crc = 0

    def add(self, chunk: bytes) -> None:
        self.sha256.update(chunk)
        self.size, self.crc = self.size + len(chunk), zlib_ng.crc32(chunk, self.crc)

    def copy(self) -> Digest:
        twin = copy.copy(self)
        twin.sha256 = self.sha256.copy()
        return twin


class Digests:
    def __init__(self) -> None:
        self.whole = Digest()
        self._kept: list[Digest] = []

    def add(self, chunk: bytes) -> None:
        self.whole.add(chunk)
        if self.whole.size >= _DISTANCE * (len(self._kept) + 1):
            self._kept.append(self.whole.copy())

    def up_to(self, offset: int) -> Digest:
        """The last that ends at or before it, to go on with."""
        return next((each.copy() for each in reversed(self._kept) if each.size <= offset), Digest())
