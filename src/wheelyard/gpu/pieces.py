"""An edited file as a list of pieces, so that no edit ever holds a library in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wheelyard.gpu.spool import Spool

CHUNK_SIZE = 2**20
_ZEROS = bytes(CHUNK_SIZE)


@dataclass(frozen=True, slots=True)
class Copy:
    """Bytes `start` to `end` of the original."""

    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class Zeros:
    count: int

    def __len__(self) -> int:
        return self.count


Piece = Copy | Zeros | bytes


def size_of(pieces: Iterable[Piece]) -> int:
    return sum(map(len, pieces))


def cut(piece: Piece, start: int, end: int) -> Piece:
    if isinstance(piece, Copy):
        return Copy(piece.start + start, piece.start + end)
    return Zeros(end - start) if isinstance(piece, Zeros) else piece[start:end]


def splice(pieces: Iterable[Piece], edits: Iterable[tuple[int, int, Iterable[Piece]]]) -> list[Piece]:
    """Replace bytes `start` to `end` of what `pieces` make with other pieces, for edits that do not overlap."""
    remaining = list(pieces)[::-1]
    result: list[Piece] = []
    position = 0

    def take_until(offset: int) -> Iterator[Piece]:
        nonlocal position
        if offset < position:
            raise ValueError(f"Edits overlap at byte {offset}.")
        while position < offset:
            piece = remaining.pop()
            if len(piece) > (wanted := offset - position):
                remaining.append(cut(piece, wanted, len(piece)))
                piece = cut(piece, 0, wanted)
            position += len(piece)
            yield piece

    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        result += take_until(start)
        list(take_until(end))
        result += replacement
    return [piece for piece in (*result, *reversed(remaining)) if len(piece)]


def chunks_of(pieces: Iterable[Piece], original: Spool) -> Iterator[bytes]:
    for piece in pieces:
        for start in range(0, len(piece), CHUNK_SIZE):
            size = min(CHUNK_SIZE, len(piece) - start)
            if isinstance(piece, Copy):
                yield original.read_at(piece.start + start, size)
            else:
                yield _ZEROS[:size] if isinstance(piece, Zeros) else piece[start : start + size]
