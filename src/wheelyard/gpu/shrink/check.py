"""Checking a shrunk library before it is written: its new bytes are parsed afresh, as a loader would read them."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence

from wheelyard.binary import fatbin
from wheelyard.binary.gpu_sections import read_gpu_layout
from wheelyard.binary.region import Region
from wheelyard.gpu.pieces import Copy, Piece, chunks_of, cut
from wheelyard.gpu.prune import Edit
from wheelyard.gpu.shrink.guard import wrapper_pointers
from wheelyard.gpu.shrink.model import CannotShrinkError, Image, Pointer, Span, addresses_of, offset_of
from wheelyard.gpu.spool import Spool, region_of


class _EditedFile:
    def __init__(self, pieces: Sequence[Piece], original: Spool) -> None:
        self._pieces, self._original = pieces, original
        self._starts = [0, *itertools.accumulate(map(len, pieces))]
        self.size = self._starts[-1]

    def piece_at(self, offset: int, size: int) -> Piece:
        """Up to `size` bytes from `offset`: fewer where a piece ends."""
        if offset >= self.size:
            return b""
        index = bisect.bisect_right(self._starts, offset) - 1
        start = offset - self._starts[index]
        return cut(self._pieces[index], start, min(start + size, len(self._pieces[index])))

    def read_at(self, offset: int, size: int) -> bytes:
        return b"".join(chunks_of([self.piece_at(offset, size)], self._original))


def check_shrunk(
    edit: Edit, original: Spool, before: Image, pointers: Mapping[int, Pointer], parse: Callable[[Region], Image]
) -> None:
    """`pointers` are the original's. Raises CannotShrinkError or CorruptBinaryError."""
    edited = _EditedFile(edit.pieces, original)
    file = region_of(edited.read_at, edited.size, "the shrunk file")
    after, layout, old_layout = parse(file), read_gpu_layout(file), read_gpu_layout(before.file)
    assert layout is not None and old_layout is not None
    containers = [
        container
        for section in layout.sections
        for container in fatbin.read_containers(file.peek, section.offset, section.offset + section.size)
    ]
    found = {offset: pointer.slot for offset, pointer in wrapper_pointers(after, layout.sections, containers).items()}
    if found != {edit.moved[offset]: pointer.slot for offset, pointer in pointers.items()}:
        raise CannotShrinkError("a wrapper would point at another container")
    areas = [addresses_of(before.spans, section) for section in old_layout.sections]
    for span in before.spans:
        start = span.address
        inner = sorted((each for each in areas if each.start - span.address in range(span.size)), key=lambda r: r.start)
        for area in inner:
            _check_unmoved(edited, after.spans, span, range(start, area.start))
            start = area.stop
        _check_unmoved(edited, after.spans, span, range(start, span.address + span.size))


def _check_unmoved(edited: _EditedFile, spans: Sequence[Span], old: Span, addresses: range) -> None:
    """Each of these addresses must be loaded from the byte that it was loaded from, unless that was patched."""
    if not addresses:
        return
    offset = offset_of(spans, addresses.start, len(addresses))
    if offset is None:
        raise CannotShrinkError(f"the address {addresses.start:#x} would no longer be loaded")
    done = 0
    while done < len(addresses):
        piece = edited.piece_at(offset + done, len(addresses) - done)
        expected = old.offset + addresses.start - old.address + done
        if not piece or (not isinstance(piece, bytes) and piece != Copy(expected, expected + len(piece))):
            raise CannotShrinkError(f"what is at the address {addresses.start + done:#x} would move")
        done += len(piece)
