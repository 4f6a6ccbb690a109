"""Pruning a linked library in place. No address changes, and no entry is unpacked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wheelyard.binary import fatbin
from wheelyard.binary.fatbin import Container
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.library import GpuLibrary
from wheelyard.gpu.pieces import Copy, Piece, Zeros, size_of, splice


@dataclass(frozen=True, kw_only=True)
class Edit:
    """A library's new bytes."""

    pieces: Sequence[Piece]
    # Each container's offset in the new file, by its offset in the original.
    moved: Mapping[int, int]

    @property
    def unchanged_start(self) -> int:
        """How many of its first bytes are the original's."""
        first = self.pieces[0]
        return first.end if isinstance(first, Copy) and first.start == 0 else 0


def pruned_container(library: GpuLibrary, container: Container, wanted: GpuSet) -> list[Piece]:
    """The container with only what is kept, and nothing after that."""
    kept, stub = library.kept(container, wanted)
    if container.entries is None or len(kept) == len(container.entries):
        return [Copy(container.offset, container.end)]
    header = fatbin.container_header(sum(entry.size for entry in kept) + len(stub))
    return [header + stub, *(Copy(entry.offset, entry.end) for entry in kept)]


def prune(library: GpuLibrary, wanted: GpuSet) -> Edit:
    """The kept entries move to their container's start, and zeros fill the rest."""
    edits = []
    for container in library.containers:
        content = pruned_container(library, container, wanted)
        if freed := container.size - size_of(content):
            edits.append((container.offset, container.end, [*content, Zeros(freed)]))
    moved = {container.offset: container.offset for container in library.containers}
    return Edit(pieces=splice([Copy(0, library.size)], edits), moved=moved)


def predicted_saving(library: GpuLibrary, wanted: GpuSet) -> int:
    """About how many bytes smaller the wheel gets. Zeros pack a thousand to one."""
    saving = 0.0
    for container in library.containers:
        dropped = set(container.entries or ()) - set(library.kept_entries(container, wanted))
        saving += sum(max(library.packed_size(entry.offset, entry.end) - entry.size / 1000, 0) for entry in dropped)
    return round(saving)
