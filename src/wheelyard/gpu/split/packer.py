"""Deflating edited libraries on every core. Bytes that several outputs share are compressed once.

A library is cut into blocks that each end on a byte and refer to nothing but the original's bytes before them, so
that any output can string the same blocks together. Long unchanged stretches keep the input's own blocks.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future

from wheelyard.gpu.pieces import Copy, Piece, Zeros, chunks_of
from wheelyard.gpu.spool import ScratchFile, Spool
from wheelyard.gpu.workers import Workers
from wheelyard.wheel.blocks import BlockMap, Run
from wheelyard.wheel.compression import BLOCK_SIZE, END_OF_STREAM, WINDOW_SIZE, deflate_block

# A shorter piece is not worth a block of its own, and joins its neighbours.
_SMALL = 2**16

# The original's own blocks; or where new ones will be in the scratch file, and how many bytes.
Block = Run | Future[tuple[int, int]]
ReadPacked = Callable[[int, int], Iterator[bytes]]


class Packer:
    def __init__(self, workers: Workers, scratch: ScratchFile) -> None:
        self._workers = workers
        self._scratch = scratch
        self._shared: dict[Hashable, Block] = {}
        self._lock = threading.Lock()

    def start(self, pieces: Iterable[Piece], original: Spool, reusable: BlockMap | None = None) -> list[Block]:
        blocks: list[Block] = []
        small: list[Piece] = []
        small_size = 0
        for piece, window in _cut_into_blocks(pieces, reusable):
            alone = isinstance(piece, Run) or (len(piece) >= _SMALL and not isinstance(piece, bytes))
            if small and (alone or small_size >= BLOCK_SIZE):
                blocks.append(self._submit(small, None, original))
                small, small_size = [], 0
            if isinstance(piece, Run):
                blocks.append(piece)
            elif alone:
                key = piece if isinstance(piece, Zeros) else (original, piece, window)
                with self._lock:
                    if key not in self._shared:
                        self._shared[key] = self._submit([piece], window, original)
                    blocks.append(self._shared[key])
            else:
                small.append(piece)
                small_size += len(piece)
        return [*blocks, self._submit(small, None, original)] if small else blocks

    def stream(self, blocks: Iterable[Block], read_packed: ReadPacked | None = None) -> Iterator[bytes]:
        """`read_packed` gives the original's deflate stream, if its blocks are reused."""
        for block in self._workers.until_stopped(blocks):
            if isinstance(block, Run):
                assert read_packed is not None
                yield from block.packed(read_packed)
            else:
                yield self._scratch.read_at(*block.result())
        yield END_OF_STREAM

    def _submit(self, pieces: Sequence[Piece], window: Copy | None, original: Spool) -> Block:
        def pack() -> tuple[int, int]:
            before = b"".join(chunks_of([window] if window else [], original))
            packed = deflate_block(b"".join(chunks_of(pieces, original)), before)
            return self._scratch.append(packed), len(packed)

        return self._workers.pool.submit(pack)


def _cut_into_blocks(pieces: Iterable[Piece], reusable: BlockMap | None) -> Iterator[tuple[Piece | Run, Copy | None]]:
    """Each part, with the bytes before it that it may refer to. Cuts fall at the same places in every output."""
    for piece in pieces:
        if isinstance(piece, Copy):
            run = reusable.longest_run(piece.start, piece.end) if reusable else None
            yield from _cut_copy(piece, piece.start, run.start if run else piece.end)
            if run:
                yield run, None
                yield from _cut_copy(piece, run.end, piece.end)
        elif isinstance(piece, Zeros):
            large, rest = divmod(piece.count, BLOCK_SIZE)
            medium, rest = divmod(rest, _SMALL)
            for count in [BLOCK_SIZE] * large + [_SMALL] * medium + [rest] * bool(rest):
                yield Zeros(count), None
        else:
            yield piece, None


def _cut_copy(piece: Copy, start: int, stop: int) -> Iterator[tuple[Copy, Copy]]:
    while start < stop:
        end = min(start - start % BLOCK_SIZE + BLOCK_SIZE, stop)
        yield Copy(start, end), Copy(max(piece.start, start - WINDOW_SIZE), start)
        start = end
