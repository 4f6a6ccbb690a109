"""What an edit makes stale in a PE file: its signature and its checksum."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from wheelyard.binary.pe.headers import PeHeaders
from wheelyard.gpu.pieces import Copy, Piece, Zeros, chunks_of, cut, size_of, splice
from wheelyard.gpu.prune import Edit
from wheelyard.gpu.spool import Spool


def reseal(edit: Edit, headers: PeHeaders, original: Spool) -> Edit:
    """Remove the signature, which would now be a false one, and bring the checksum up to date."""
    pieces = list(edit.pieces)
    if headers.certificate:
        pieces = splice(pieces, [(headers.certificate_entry_at, headers.certificate_entry_at + 8, [Zeros(8)])])
        last, length = pieces[-1], len(headers.certificate)
        if isinstance(last, Copy) and last.end == headers.certificate.stop and len(last) >= length:
            pieces[-1:] = filter(len, [cut(last, 0, len(last) - length)])
    if headers.checksum:
        field = (headers.checksum_at, headers.checksum_at + 4)
        checksum = _checksum(splice(pieces, [(*field, [Zeros(4)])]), original)
        pieces = splice(pieces, [(*field, [checksum.to_bytes(4, "little")])])
    return replace(edit, pieces=pieces)


def _checksum(pieces: list[Piece], original: Spool) -> int:
    # A sum of 16-bit words with the carries folded in is the file's value modulo 0xFFFF.
    total = offset = 0
    for piece in pieces:
        if not isinstance(piece, Zeros):
            total += _word_sum(chunks_of([piece], original)) << 8 * (offset % 2)
        offset += len(piece)
    return ((total % 0xFFFF or 0xFFFF) + size_of(pieces)) & 0xFFFFFFFF


def _word_sum(chunks: Iterable[bytes]) -> int:
    return sum(int.from_bytes(chunk, "little") % 0xFFFF for chunk in chunks)
