"""Shrinking a library: its pruned containers are packed together, and the freed bytes leave the file."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from weakref import WeakKeyDictionary

from wheelyard.binary.facts import CorruptBinaryError
from wheelyard.binary.gpu_sections import Section
from wheelyard.binary.region import Region
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.library import GpuLibrary
from wheelyard.gpu.pieces import Copy, Piece, Zeros, size_of, splice
from wheelyard.gpu.prune import Edit, pruned_container
from wheelyard.gpu.shrink.check import check_shrunk
from wheelyard.gpu.shrink.elf import ElfLibrary
from wheelyard.gpu.shrink.guard import refuse_direct_use, wrapper_pointers
from wheelyard.gpu.shrink.model import CannotShrinkError, Cut, Image, Packed, Patch, Pointer, number_at, shifted
from wheelyard.gpu.shrink.pe import PeLibrary
from wheelyard.gpu.spool import Spool

_FORMATS: dict[str, Callable[[Region], Image]] = {"elf": ElfLibrary, "pe": PeLibrary}
# Zeros after the last container, so that a reader that looks a little past it does not meet an unmapped page.
_SLACK = 64

# The guard reads all of a library's code, and its verdict is the same for every architecture.
_verdicts: WeakKeyDictionary[Spool, Mapping[int, Pointer] | str] = WeakKeyDictionary()
_verdicts_lock = threading.Lock()


def shrink_library(library: GpuLibrary, wanted: GpuSet, original: Spool) -> tuple[Edit, str | None]:
    """The edit, and why a section is only pruned, if one is. Raises CannotShrinkError."""
    parse = _FORMATS[library.layout.format]
    try:
        image = parse(original.region())
        pointers = _guarded_pointers(image, library, original)
        packed = [
            _pack(library, wanted, section, image.container_alignment(section), pointers)
            for section in library.layout.sections
        ]
        cuts, reason = image.choose_cuts(packed)
        if not cuts:
            raise CannotShrinkError(reason)
        edit = _apply(image, library, wanted, cuts, pointers)
        check_shrunk(edit, original, image, pointers, parse)
    except (CorruptBinaryError, ValueError) as error:
        # ValueError is tables that overlap. Pruning reads none of them, so it still works.
        raise CannotShrinkError(f"its tables make no sense ({getattr(error, 'cause', error)})") from error
    return edit, reason


def _guarded_pointers(image: Image, library: GpuLibrary, original: Spool) -> Mapping[int, Pointer]:
    with _verdicts_lock:
        if original not in _verdicts:
            try:
                pointers = wrapper_pointers(image, library.layout.sections, library.containers)
                # A section's first container stays, and its address is also the end of whatever precedes it.
                staying = {section.offset for section in library.layout.sections}
                refuse_direct_use(image, {each.target for offset, each in pointers.items() if offset not in staying})
                _verdicts[original] = pointers
            except CannotShrinkError as error:
                _verdicts[original] = str(error)
        verdict = _verdicts[original]
    if isinstance(verdict, str):
        raise CannotShrinkError(verdict)
    return verdict


def _pack(
    library: GpuLibrary, wanted: GpuSet, section: Section, alignment: int, pointers: Mapping[int, Pointer]
) -> Packed:
    pieces: list[Piece] = []
    places = {}
    size = 0
    for container in library.containers:
        if (distance := container.offset - section.offset) in range(section.size):
            address = pointers[container.offset].target
            padding = -(address - distance + size) % min(address & -address, alignment)
            content = pruned_container(library, container, wanted)
            pieces += [Zeros(padding), *content]
            places[distance] = size + padding, size_of(content)
            size += padding + size_of(content)
    return Packed(section=section, pieces=[*pieces, Zeros(_SLACK)], size=size + _SLACK, places=places)


def _apply(
    image: Image, library: GpuLibrary, wanted: GpuSet, cuts: Sequence[Cut], pointers: Mapping[int, Pointer]
) -> Edit:
    patches: list[Patch] = [*image.patches(cuts)]
    moved = {}
    for cut in cuts:
        packed, start = cut.packed, cut.packed.section.offset
        patches.append((start, packed.end, [*packed.pieces, Zeros(packed.section.size - packed.size - cut.removed)]))
        for old, (new, _) in packed.places.items():
            moved[start + old] = shifted(start, cuts) + new
            pointer = pointers[start + old]
            patches += [number_at(field, pointer.target - old + new, 8) for field in pointer.fields]
    for container in (each for each in library.containers if each.offset not in moved):
        content = pruned_container(library, container, wanted)
        patches.append((container.offset, container.end, [*content, Zeros(container.size - size_of(content))]))
        moved[container.offset] = shifted(container.offset, cuts)
    return Edit(pieces=splice([Copy(0, library.size)], patches), moved=dict(sorted(moved.items())))
