"""Packing and unpacking streams of bytes in bounded memory."""

from __future__ import annotations

import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from itertools import chain
from typing import TYPE_CHECKING

from zlib_ng import zlib_ng

if TYPE_CHECKING:
    import bz2
    import lzma

# These shape the deflated bytes: changing one changes every wheel's hash.
BLOCK_SIZE = 2**20
_LEVEL = 6

WINDOW_SIZE = 2**15
_RAW = -15
# An empty last block.
END_OF_STREAM = b"\x03\x00"
_BLOCKS_IN_FLIGHT = 16


class DamagedStreamError(Exception):
    """Compressed bytes that do not decode."""


def deflate(chunks: Iterable[bytes], pool: Executor) -> Iterator[bytes]:
    """One deflate stream, made in blocks on `pool`. The bytes depend on the content alone."""
    pending: deque[Future[bytes]] = deque()
    blocks = _blocks(chunks)
    block, window = next(blocks, b""), b""
    for following in blocks:
        pending.append(pool.submit(deflate_block, block, window))
        block, window = following, block[-WINDOW_SIZE:]
        if len(pending) >= _BLOCKS_IN_FLIGHT:
            yield pending.popleft().result()
    last = deflate_block(block, window, last=True)
    yield from (future.result() for future in pending)
    yield last


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for chunk in chunks:
        view = memoryview(chunk)
        while view:
            room = BLOCK_SIZE - len(held)
            held += view[:room]
            view = view[room:]
            if len(held) == BLOCK_SIZE:
                yield bytes(held)
                held.clear()
    if held:
        yield bytes(held)


def deflate_block(block: bytes, window: bytes, *, last: bool = False) -> bytes:
    """Part of a stream, which ends on a byte. It may refer to `window`, the content just before it."""
    compressor = zlib_ng.compressobj(_LEVEL, zlib_ng.DEFLATED, _RAW, zdict=window)
    return compressor.compress(block) + compressor.flush(zlib_ng.Z_FINISH if last else zlib_ng.Z_SYNC_FLUSH)


def inflate(chunks: Iterator[bytes], window: bytes = b"") -> Iterator[bytes]:
    """`window` is the content before them, if they start at a later block."""
    decompressor = zlib_ng.decompressobj(_RAW, zdict=window) if window else zlib_ng.decompressobj(_RAW)
    try:
        for chunk in chunks:
            rest = chunk
            while not decompressor.eof and (data := decompressor.decompress(rest, BLOCK_SIZE)):
                yield data
                rest = decompressor.unconsumed_tail
    except zlib_ng.error as error:  # type: ignore[misc]  # its stub calls the class an instance
        raise DamagedStreamError(str(error)) from error


def _unpack_bzip2(chunks: Iterator[bytes]) -> Iterator[bytes]:
    import bz2  # Some Python builds lack it, and hardly a wheel needs it.

    return _drain(bz2.BZ2Decompressor(), chunks, OSError)


def _unpack_lzma(chunks: Iterator[bytes]) -> Iterator[bytes]:
    import lzma  # As with bz2.

    # Zip has 4 bytes of its own before the 5 of properties, and omits the length that follows them in .lzma.
    first = next(chunks, b"")
    stream = chain([first[4:9] + b"\xff" * 8 + first[9:]], chunks)
    return _drain(lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=2**27), stream, lzma.LZMAError)


def _drain(
    decompressor: bz2.BZ2Decompressor | lzma.LZMADecompressor,
    chunks: Iterator[bytes],
    failure: type[Exception],
) -> Iterator[bytes]:
    for chunk in chunks:
        rest = chunk
        try:
            while not decompressor.eof and (data := decompressor.decompress(rest, BLOCK_SIZE)):
                yield data
                rest = b""
        except failure as error:
            raise DamagedStreamError(str(error)) from error


UNPACKERS: dict[int, Callable[[Iterator[bytes]], Iterator[bytes]]] = {
    zipfile.ZIP_STORED: iter,
    zipfile.ZIP_DEFLATED: inflate,
    zipfile.ZIP_BZIP2: _unpack_bzip2,
    zipfile.ZIP_LZMA: _unpack_lzma,
}
