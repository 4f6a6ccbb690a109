"""The zip records that a wheel needs (PKWARE's APPNOTE, 4.3 and 4.5.3)."""

from __future__ import annotations

import stat
import struct
import time
from dataclasses import dataclass

LOCAL_HEADER = struct.Struct("<4s5H3L2H")
LOCAL_MAGIC = b"PK\x03\x04"
ENCRYPTED_FLAG = 0x1
DESCRIPTOR_FLAG = 0x8
UTF8_FLAG = 0x800
MAX_NAME_BYTES = 0xFFFF
# A zip archive holds the years 1980 to 2107.
FIRST_EPOCH, LAST_EPOCH = 315532800, 4354819198

# Sizes and offsets from here on go into zip64 fields. Some readers take the plain fields as signed.
ZIP64_FROM = 2**31 - 1
SEE_ZIP64 = 0xFFFFFFFF

_CENTRAL_HEADER = struct.Struct("<4s6H3L5H2L")
_END = struct.Struct("<4s4H2LH")
_ZIP64_END = struct.Struct("<4sQ2H2L4Q")
_ZIP64_LOCATOR = struct.Struct("<4sLQL")
_MADE_ON_UNIX = 3 << 8
_PLAIN_VERSION, _ZIP64_VERSION = 20, 45


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """A member's two headers. Their length does not depend on `crc` or `compressed_size`."""

    name: str
    method: int
    epoch: int
    executable: bool
    offset: int
    size: int
    zip64_sizes: bool
    crc: int = 0
    compressed_size: int = 0

    def local_header(self) -> bytes:
        name, extra = self.name.encode(), _zip64_extra(self._large_sizes())
        return LOCAL_HEADER.pack(LOCAL_MAGIC, *self._shared_fields(), len(name), len(extra)) + name + extra

    def central_header(self) -> bytes:
        far = self.offset >= ZIP64_FROM
        name, extra = self.name.encode(), _zip64_extra(self._large_sizes() + ([self.offset] if far else []))
        mode = stat.S_IFREG | (0o755 if self.executable else 0o644)
        made_by = _MADE_ON_UNIX | _ZIP64_VERSION
        place = (len(name), len(extra), 0, 0, 0, mode << 16, SEE_ZIP64 if far else self.offset)
        return _CENTRAL_HEADER.pack(b"PK\x01\x02", made_by, *self._shared_fields(), *place) + name + extra

    def _large_sizes(self) -> list[int]:
        return [self.size, self.compressed_size] if self.zip64_sizes else []

    def _shared_fields(self) -> tuple[int, ...]:
        version = _ZIP64_VERSION if self.zip64_sizes or self.offset >= ZIP64_FROM else _PLAIN_VERSION
        flags = 0 if self.name.isascii() else UTF8_FLAG
        sizes = (SEE_ZIP64, SEE_ZIP64) if self.zip64_sizes else (self.compressed_size, self.size)
        return (version, flags, self.method, *_dos_time_and_date(self.epoch), self.crc, *sizes)


def end_records(count: int, directory_offset: int, directory_size: int) -> bytes:
    end = directory_offset + directory_size
    if count < 0xFFFF and end < ZIP64_FROM:
        return _END.pack(b"PK\x05\x06", 0, 0, count, count, directory_size, directory_offset, 0)
    versions = (_MADE_ON_UNIX | _ZIP64_VERSION, _ZIP64_VERSION)
    directory = (count, count, directory_size, directory_offset)
    return (
        _ZIP64_END.pack(b"PK\x06\x06", _ZIP64_END.size - 12, *versions, 0, 0, *directory)
        + _ZIP64_LOCATOR.pack(b"PK\x06\x07", 0, end, 1)
        + _END.pack(b"PK\x05\x06", 0, 0, 0xFFFF, 0xFFFF, SEE_ZIP64, SEE_ZIP64, 0)
    )


def _zip64_extra(values: list[int]) -> bytes:
    return struct.pack(f"<2H{len(values)}Q", 1, 8 * len(values), *values) if values else b""


def _dos_time_and_date(epoch: int) -> tuple[int, int]:
    year, month, day, hour, minute, second = time.gmtime(min(max(epoch, FIRST_EPOCH), LAST_EPOCH))[:6]
    return hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day
