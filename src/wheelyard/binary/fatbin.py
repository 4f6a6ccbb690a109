"""CUDA fat binaries: containers of entries, each with the code for one GPU architecture. All is little-endian."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wheelyard.binary.facts import CorruptBinaryError

# Gives up to `size` bytes from `offset`. Headers and entries are read in order, so a stream will do for them.
ReadAt = Callable[[int, int], bytes]

# Magic, version, header size, bytes of entries.
CONTAINER_HEADER = struct.Struct("<IHHQ")
MAGIC = 0xBA55ED50
SIGNATURE = CONTAINER_HEADER.pack(MAGIC, 1, CONTAINER_HEADER.size, 0)[:8]
ALIGNMENT = 8
MAX_ENTRIES = 1_000_000

PTX, CUBIN, LTO = 1, 2, 8
LZ4_FLAG, ZSTD_FLAG = 0x2000, 0x8000
_SUFFIX_FLAGS = {0x100000: "a", 0x200000: "f"}

# Kind, header size, padded payload size, compressed size, minor, major, sm, flags, uncompressed size.
_ENTRY_HEADER = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
# Of an unknown kind, only the sizes are read.
_ENTRY_SIZES = struct.Struct("<H2xIQ")
_GAP_STEP = 2**16
_LARGEST_LIKELY = 2**30
_MAX_UNPACKED_SIZE = 32 * 2**20


class CorruptGpuCodeError(CorruptBinaryError):
    """A section that should hold containers does not."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """`offset` and `size` cover the header and the payload."""

    offset: int
    size: int
    header_size: int
    kind: int
    sm: int = 0
    flags: int = 0
    # For PTX, the version of its instruction set.
    version: tuple[int, int] = (0, 0)
    compressed_size: int = 0
    uncompressed_size: int = 0

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def suffix(self) -> str:
        return next((suffix for flag, suffix in _SUFFIX_FLAGS.items() if self.flags & flag), "")


@dataclass(frozen=True, kw_only=True, slots=True)
class Container:
    offset: int
    size: int
    # None for a version of the format that is not known, whose content must stay as it is.
    entries: tuple[Entry, ...] | None

    @property
    def end(self) -> int:
        return self.offset + self.size


def container_header(entries_size: int) -> bytes:
    return CONTAINER_HEADER.pack(MAGIC, 1, CONTAINER_HEADER.size, entries_size)


def read_containers(read_at: ReadAt, start: int, end: int) -> list[Container]:
    """The containers of a section, which has nothing but zeros between them."""
    containers: list[Container] = []
    count = 0
    offset = start
    while (offset := _skip_zeros(read_at, offset, end)) < end:
        size, known = read_container_header(read_at, offset, end)
        entries: list[Entry] = []
        for entry in iter_entries(read_at, offset + CONTAINER_HEADER.size, offset + size) if known else ():
            entries.append(entry)
            _check_count(count + len(entries))
        containers.append(Container(offset=offset, size=size, entries=tuple(entries) if known else None))
        count += len(entries) or 1
        _check_count(count)
        offset += size
    return containers


def read_container_header(read_at: ReadAt, offset: int, end: int) -> tuple[int, bool]:
    """The container's whole size, and whether its version is known."""
    magic, version, header_size, entries_size = CONTAINER_HEADER.unpack(
        _read(read_at, offset, CONTAINER_HEADER.size, end, "a container's header")
    )
    if magic != MAGIC or header_size < CONTAINER_HEADER.size:
        raise _corrupt(offset, "this is not the start of a container")
    if offset + header_size + entries_size > end:
        raise _corrupt(offset, f"a container claims {entries_size} bytes, more than its section has")
    return header_size + entries_size, (version, header_size) == (1, CONTAINER_HEADER.size)


def iter_entries(read_at: ReadAt, offset: int, end: int) -> Iterator[Entry]:
    while offset < end:
        start = _read(read_at, offset, _ENTRY_SIZES.size, end, "an entry's header")
        kind, header_size, payload_size = _ENTRY_SIZES.unpack(start)
        size = header_size + payload_size
        known = kind in (PTX, CUBIN, LTO)
        if header_size < (_ENTRY_HEADER if known else _ENTRY_SIZES).size or offset + size > end:
            raise _corrupt(
                offset, f"an entry claims {header_size} + {payload_size} bytes, which do not fit its container"
            )
        if known:
            rest = _read(read_at, offset + len(start), _ENTRY_HEADER.size - len(start), end, "an entry's header")
            *_, compressed, minor, major, sm, flags, uncompressed = _ENTRY_HEADER.unpack(start + rest)
            yield Entry(
                offset=offset,
                size=size,
                header_size=header_size,
                kind=kind,
                sm=sm,
                flags=flags,
                version=(major, minor),
                compressed_size=compressed,
                uncompressed_size=uncompressed,
            )
        else:
            yield Entry(offset=offset, size=size, header_size=header_size, kind=kind)
        offset += size


def unpack_entry(entry: Entry, read_at: ReadAt) -> bytes:
    """Empty if it is too large or does not unpack: pruning needs nothing from inside an entry."""
    # Imported here, as most commands never meet GPU code.
    import lz4.block
    import zstandard

    payload_size = entry.size - entry.header_size
    if max(payload_size, entry.uncompressed_size) > _MAX_UNPACKED_SIZE:
        return b""
    payload = read_at(entry.offset + entry.header_size, payload_size)
    packed = payload[: entry.compressed_size]
    try:
        if entry.flags & ZSTD_FLAG:
            return zstandard.ZstdDecompressor().stream_reader(packed).read(entry.uncompressed_size)
        if entry.flags & LZ4_FLAG:
            return bytes(lz4.block.decompress(packed, uncompressed_size=entry.uncompressed_size))
    except (zstandard.ZstdError, lz4.block.LZ4BlockError):
        return b""
    return payload


def with_payload(header: bytes, content: bytes) -> bytes:
    """An entry that has another's header, and this content uncompressed."""
    content += bytes(-len(content) % ALIGNMENT)
    *_, flags, _ = _ENTRY_HEADER.unpack_from(header)
    entry = bytearray(header + content)
    struct.pack_into("<QI", entry, 8, len(content), 0)
    struct.pack_into("<Q", entry, 40, flags & ~(LZ4_FLAG | ZSTD_FLAG))
    struct.pack_into("<Q", entry, 56, 0)
    return bytes(entry)


def find_container(data: bytes, start: int) -> range | None:
    """The place that the next header among other bytes claims for its container. It may reach past `data`."""
    # The signature ends in a zero, which makes a search for all of it slow in a binary.
    while 0 <= (start := data.find(SIGNATURE[:4], start)) <= len(data) - CONTAINER_HEADER.size:
        if data.startswith(SIGNATURE, start):
            size = CONTAINER_HEADER.unpack_from(data, start)[-1]
            # Host code has the signature as a constant, with no size after it.
            return range(start, start + CONTAINER_HEADER.size + (size if size < _LARGEST_LIKELY else 0))
        start += 1
    return None


def _skip_zeros(read_at: ReadAt, offset: int, end: int) -> int:
    step = ALIGNMENT
    while offset < end:
        chunk = _read(read_at, offset, min(step, end - offset), end, "a section")
        if chunk != bytes(len(chunk)):
            return offset + len(chunk) - len(chunk.lstrip(b"\0"))
        offset += len(chunk)
        step = min(step * 8, _GAP_STEP)
    return end


def _read(read_at: ReadAt, offset: int, size: int, end: int, name: str) -> bytes:
    data = read_at(offset, size) if offset + size <= end else b""
    if len(data) < size:
        raise _corrupt(offset, f"{name} is cut short")
    return data


def _check_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise CorruptGpuCodeError(f"Its GPU code has more than {MAX_ENTRIES:,} entries, the limit for a library.")


def _corrupt(offset: int, fault: str) -> CorruptGpuCodeError:
    return CorruptGpuCodeError(f"Corrupt GPU code at byte {offset:#x}: {fault}.", "Download or build the wheel again.")
