"""Reusing part of a deflate stream as it is, which costs nothing where compressing again costs most of a split.

A run of whole blocks decodes the same wherever it stands, given the 32 KiB before it. Finding the blocks takes
inflate's Z_BLOCK mode, which no Python module offers, so zlib-ng's C functions are called directly. Where its build
hides them, as on Windows, no block is found and everything is compressed again.
"""

from __future__ import annotations

import bisect
import ctypes
import functools
import zipfile
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from zlib_ng import zlib_ng

from wheelyard.wheel.compression import BLOCK_SIZE, UNPACKERS, WINDOW_SIZE, DamagedStreamError

_NO_FLUSH, _BLOCK = 0, 5
_OK, _STREAM_END, _NO_PROGRESS = 0, 1, -5
# In `data_type`, beside the count of unused bits.
_IN_LAST_BLOCK, _AT_BLOCK_END = 64, 128
# Closer boundaries are not noted, so that a stream of tiny blocks costs no more than any other.
_LEAST_DISTANCE = 2**14


class _Stream(ctypes.Structure):
    _fields_ = (
        ("next_in", ctypes.c_char_p),
        ("avail_in", ctypes.c_uint32),
        ("total_in", ctypes.c_size_t),
        ("next_out", ctypes.c_void_p),
        ("avail_out", ctypes.c_uint32),
        ("total_out", ctypes.c_size_t),
        ("msg", ctypes.c_char_p),
        ("private", ctypes.c_void_p * 4),
        ("data_type", ctypes.c_int),
        ("adler", ctypes.c_uint32),
        ("reserved", ctypes.c_ulong),
    )


@dataclass(frozen=True, slots=True)
class Run:
    """Whole blocks: the content from `start` to `end`, and its place in the stream, in bits."""

    start: int
    end: int
    first_bit: int
    end_bit: int

    def packed(self, read: Callable[[int, int], Iterator[bytes]]) -> Iterator[bytes]:
        """The blocks, from one byte boundary to another. `read(start, end)` gives bytes of the stream."""
        (first, skipped), (last, used) = divmod(self.first_bit, 8), divmod(self.end_bit, 8)
        # Empty blocks of 10 bits each keep the run's place in its byte, on which stored blocks rely.
        count = skipped // 2
        padding = sum(0b010 << 10 * index for index in range(count))
        head = b"".join(read(first, first + 1))[0] >> skipped << skipped
        yield (padding | head << 8 * count).to_bytes(count + 1, "little")
        yield from read(first + 1, last)
        # An empty stored block, whose header has 3 bits, leads back to a byte boundary.
        tail = b"".join(read(last, last + 1))[0] & (1 << used) - 1
        yield bytes([tail]) + bytes(used > 5) + b"\x00\x00\xff\xff"


class BlockMap:
    """Where the blocks of one member start. `inflate` fills it."""

    def __init__(self) -> None:
        self._offsets, self._bits = array("Q", [0]), array("Q", [0])

    def longest_run(self, start: int, end: int) -> Run | None:
        """The blocks that stay valid where the content from `start` to `end` is kept in one piece."""
        first = bisect.bisect_left(self._offsets, start + WINDOW_SIZE if start else 0)
        last = bisect.bisect_right(self._offsets, end) - 1
        while first < last and self._bits[first] % 2:
            first += 1
        if first >= last:
            return None
        return Run(self._offsets[first], self._offsets[last], self._bits[first], self._bits[last])

    def last_on_a_byte(self, end: int) -> tuple[int, int]:
        """The last block up to `end` that starts on a byte: its offsets in the content and in the stream."""
        index = bisect.bisect_right(self._offsets, end) - 1
        while self._bits[index] % 8:
            index -= 1
        return self._offsets[index], self._bits[index] // 8

    def inflate(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        library = _c_functions()
        if library is None:
            yield from UNPACKERS[zipfile.ZIP_DEFLATED](chunks)
            return
        stream, buffer = _Stream(), ctypes.create_string_buffer(BLOCK_SIZE)
        pointer = ctypes.byref(stream)
        if library.zng_inflateInit2(pointer, -15) != _OK:
            raise MemoryError
        try:
            filled, status, has_tiny_blocks = 0, _OK, False
            while status != _STREAM_END:
                if not stream.avail_in:
                    # The structure keeps the chunk alive.
                    chunk = next(chunks, b"")
                    stream.next_in, stream.avail_in = chunk, len(chunk)
                until_next = self._offsets[-1] + _LEAST_DISTANCE - stream.total_out
                # Each call copies the window, so there is one for each block, unless blocks are tiny.
                skipping = has_tiny_blocks and until_next > 0
                room = min(BLOCK_SIZE - filled, until_next) if skipping else BLOCK_SIZE - filled
                stream.next_out, stream.avail_out = ctypes.addressof(buffer) + filled, room
                status = library.zng_inflate(pointer, _NO_FLUSH if skipping else _BLOCK)
                filled += room - stream.avail_out
                if status not in (_OK, _STREAM_END, _NO_PROGRESS):
                    raise DamagedStreamError((stream.msg or b"it does not decode").decode())
                if status == _NO_PROGRESS and not chunk:
                    break
                if not skipping and stream.data_type & (_AT_BLOCK_END | _IN_LAST_BLOCK) == _AT_BLOCK_END:
                    has_tiny_blocks = stream.total_out < self._offsets[-1] + _LEAST_DISTANCE
                    if not has_tiny_blocks:
                        self._offsets.append(stream.total_out)
                        self._bits.append(8 * stream.total_in - stream.data_type % _IN_LAST_BLOCK)
                if filled == BLOCK_SIZE:
                    yield buffer.raw
                    filled = 0
            if filled:
                yield ctypes.string_at(buffer, filled)
        finally:
            library.zng_inflateEnd(pointer)


@functools.cache
def _c_functions() -> ctypes.CDLL | None:
    # The structure above is that of zlib-ng 2.
    if not str(zlib_ng.ZLIBNG_RUNTIME_VERSION).startswith("2.") or ctypes.sizeof(ctypes.c_size_t) != 8:
        return None
    try:
        library = ctypes.CDLL(zlib_ng.__file__)
    except OSError:
        return None
    return library if all(hasattr(library, f"zng_inflate{name}") for name in ("", "Init2", "End")) else None
