"""The guard: containers may move only if each is reached through one wrapper, and in no other known way."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence, Set

from wheelyard.binary.fatbin import Container
from wheelyard.binary.gpu_sections import Section
from wheelyard.gpu.pieces import CHUNK_SIZE
from wheelyard.gpu.shrink.model import CannotShrinkError, Image, Pointer, addresses_of, offset_of

# What precedes a wrapper's pointer. Version 2, from -rdc, adds a list that is filled from other wrappers at run time.
_WRAPPER_STARTS = {struct.pack("<II", 0x466243B1, version) for version in (1, 2)}
# lea r64, [rip + disp32], without its prefix: a pattern that starts with one fixed byte is found much faster.
_LEA = re.compile(rb"\x8d(?<=[\x48\x4c]\x8d)[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.DOTALL)
# The top byte of adr and adrp.
_ADR = re.compile(rb"[\x10\x30\x50\x70\x90\xb0\xd0\xf0]")
# How far an add may follow its adrp, and so how much the scanned chunks overlap.
_REACH = 1024


def wrapper_pointers(image: Image, sections: Sequence[Section], containers: Sequence[Container]) -> dict[int, Pointer]:
    """The pointer to each container, by the container's offset. Raises CannotShrinkError."""
    areas = [addresses_of(image.spans, section) for section in sections]
    starts = {container.offset for container in containers}
    found: dict[int, Pointer] = {}
    for pointer in image.pointers_into(areas):
        offset = offset_of(image.spans, pointer.target)
        if offset is None or offset not in starts:
            raise CannotShrinkError(f"the pointer at {pointer.slot:#x} leads into its GPU code, not to a container")
        wrapper = offset_of(image.spans, pointer.slot - 8, 16)
        if wrapper is None or image.file.peek(wrapper, 8) not in _WRAPPER_STARTS:
            raise CannotShrinkError(f"the pointer at {pointer.slot:#x} leads to a container, but is in no wrapper")
        if found.setdefault(offset, pointer) is not pointer:
            raise CannotShrinkError(f"two wrappers point at the container at {offset:#x}")
        if any(pointer.slot in area for area in areas):
            raise CannotShrinkError("a wrapper lies inside its GPU code")
    if unreached := starts - set(found):
        raise CannotShrinkError(f"no wrapper points at the container at {min(unreached):#x}")
    return found


def refuse_direct_use(image: Image, targets: Set[int]) -> None:
    """Code that works out a container's address from its own leaves no relocation, so it has to be searched for."""
    search = _x86_uses if image.machine == "x86_64" else _arm_uses
    for span in (span for span in image.spans if span.executable and targets):
        for start in range(-span.address % 4, span.size, CHUNK_SIZE):
            code = image.file.peek(span.offset + start, min(CHUNK_SIZE + _REACH, span.size - start))
            for address in search(code, span.address + start, targets):
                raise CannotShrinkError(f"the code at {address:#x} uses a container without its wrapper")


def _x86_uses(code: bytes, address: int, targets: Set[int]) -> Iterator[int]:
    for match in _LEA.finditer(code):
        if address + match.end(1) + int.from_bytes(match[1], "little", signed=True) in targets:
            yield address + match.start() - 1


def _arm_uses(code: bytes, address: int, targets: Set[int]) -> Iterator[int]:
    pages = {target >> 12 for target in targets}
    for match in _ADR.finditer(code[3::4]):
        at = 4 * match.start()
        word = int.from_bytes(code[at : at + 4], "little")
        distance = (((word >> 3 & 0x1FFFFC) | (word >> 29 & 3)) ^ 0x100000) - 0x100000
        if not word >> 31:
            if address + at + distance in targets:
                yield address + at
        elif (page := ((address + at) >> 12) + distance) in pages:
            after = code[at : at + _REACH]
            for (add,) in struct.iter_unpack("<I", after[: len(after) & ~3]):
                if add >> 22 == 0x244 and add >> 5 & 31 == word & 31 and page << 12 | add >> 10 & 0xFFF in targets:
                    yield address + at
