"""Deflating edited libraries on every core. Bytes that several outputs share are compressed once.

A library is cut into blocks that each end on a byte and refer to nothing but the original's bytes before them, so
that any output can string the same blocks together.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future

from wheelyard.gpu.pieces import Copy, Piece, Zeros, chunks_of
from wheelyard.gpu.spool import ScratchFile, Spool
from wheelyard.gpu.workers import Workers
from wheelyard.wheel.compression import BLOCK_SIZE, END_OF_STREAM, WINDOW_SIZE, deflate_block

# A shorter piece is not worth a block of its own, and joins its neighbours.
_SMALL = 2**16

# Where the packed bytes are in the scratch file, and how many.
Block = Future[tuple[int, int]]


class Packer:
    def __init__(self, workers: Workers, scratch: ScratchFile) -> None:
        self._workers = workers
        self._scratch = scratch
        self._shared: dict[Hashable, Block] = {}
        self._lock = threading.Lock()

    def start_early(self, original: Spool, size: int) -> None:
        """Begin on the first bytes of a library, while another core still unpacks the rest."""
        self.start([Copy(0, size - size % BLOCK_SIZE)], original)

    def start(self, pieces: Iterable[Piece], original: Spool) -> list[Block]:
        blocks: list[Block] = []
        small: list[Piece] = []
        small_size = 0
        for piece, window in _cut_into_blocks(pieces):
            alone = len(piece) >= _SMALL and not isinstance(piece, bytes)
            if small and (alone or small_size >= BLOCK_SIZE):
                blocks.append(self._submit(small, None, original))
                small, small_size = [], 0
            if alone:
                key = piece if isinstance(piece, Zeros) else (original, piece, window)
                with self._lock:
                    if key not in self._shared:
                        self._shared[key] = self._submit([piece], window, original)
                    blocks.append(self._shared[key])
            else:
                small.append(piece)
                small_size += len(piece)
        return [*blocks, self._submit(small, None, original)] if small else blocks

    def stream(self, blocks: Iterable[Block]) -> Iterator[bytes]:
        for block in blocks:
            yield self._scratch.read_at(*block.result())
        yield END_OF_STREAM

    def _submit(self, pieces: Sequence[Piece], window: Copy | None, original: Spool) -> Block:
        def pack() -> tuple[int, int]:
            before = b"".join(chunks_of([window] if window else [], original))
            packed = deflate_block(b"".join(chunks_of(pieces, original)), before)
            return self._scratch.append(packed), len(packed)

        return self._workers.pool.submit(pack)


def _cut_into_blocks(pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Copy | None]]:
    """Each part, with the bytes before it that it may refer to. Cuts fall at the same places in every output."""
    for piece in pieces:
        if isinstance(piece, Copy):
            start = piece.start
            while start < piece.end:
                end = min(start - start % BLOCK_SIZE + BLOCK_SIZE, piece.end)
                yield Copy(start, end), Copy(max(piece.start, start - WINDOW_SIZE), start)
                start = end
        elif isinstance(piece, Zeros):
            large, rest = divmod(piece.count, BLOCK_SIZE)
            medium, rest = divmod(rest, _SMALL)
            for count in [BLOCK_SIZE] * large + [_SMALL] * medium + [rest] * bool(rest):
                yield Zeros(count), None
        else:
            yield piece, None
