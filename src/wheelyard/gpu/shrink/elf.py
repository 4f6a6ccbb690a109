"""Shrinking an ELF library: the segment with the GPU code becomes two, around a hole that the file no longer fills."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from elftools.construct import Container

from wheelyard.binary.elf.image import ElfImage
from wheelyard.binary.gpu_sections import Section
from wheelyard.binary.region import Region
from wheelyard.gpu.shrink.elf_tables import ElfTables
from wheelyard.gpu.shrink.model import (
    CannotShrinkError,
    Cut,
    Packed,
    Patch,
    Pointer,
    Span,
    number_at,
    offset_of,
    overwrite,
    shifted,
)

_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
_LARGEST_PAGE = {"x86_64": 2**12, "aarch64": 2**16}
_RELATIVE = {"x86_64": 8, "aarch64": 1027}
_ABSOLUTE = {"x86_64": 1, "aarch64": 257}
_PROGRAMS_FIELD, _SECTIONS_FIELD = 32, 40
_EXECUTABLE, _WRITABLE = 1, 2
_NT_GNU_BUILD_ID = 3


def _changed(header: Any, **fields: int) -> Any:
    return Container(**{**header, **fields})


class ElfLibrary:
    def __init__(self, file: Region) -> None:
        self.file = file
        self._image = image = ElfImage(file)
        if (image.bits, image.byte_order) != (64, "<") or image.header.e_machine not in _MACHINES:
            raise CannotShrinkError("it is for neither x86_64 nor aarch64")
        if image.header.e_type != "ET_DYN":
            raise CannotShrinkError("it has a fixed address, so no relocations say what points at its GPU code")
        self.machine = _MACHINES[image.header.e_machine]
        self._programs, self._sections = image.program_headers, image.section_headers
        self.spans: Sequence[Span] = [
            Span(
                address=each.p_vaddr,
                offset=each.p_offset,
                size=each.p_filesz,
                executable=bool(each.p_flags & _EXECUTABLE),
            )
            for each in image.headers_of("PT_LOAD")
        ]
        self._tables = ElfTables(image, self.spans)

    def pointers_into(self, areas: Sequence[range]) -> Iterator[Pointer]:
        low, high = min(area.start for area in areas), max(area.stop for area in areas)

        def inside(address: int) -> bool:
            return any(address in area for area in areas)

        def stored(slot: int) -> tuple[int, int]:
            if low <= slot < high and inside(slot):
                raise CannotShrinkError("the loader writes into its GPU code")
            at = offset_of(self.spans, slot, 8)
            return (0, 0) if at is None else (at, int.from_bytes(self.file.peek(at, 8), "little"))

        for table, rows in self._tables.explicit_relocations():
            for index, (slot, kind, symbol, addend) in enumerate(rows):
                if low <= addend < high or low <= slot < high:
                    at, value = stored(slot)
                    if kind == _RELATIVE[self.machine] and inside(addend):
                        # GNU ld stores the addend in the slot too; lld leaves zero there.
                        fields = (table.start + 24 * index + 16, *([at] if value == addend else []))
                        yield Pointer(slot=slot, target=addend, fields=fields)
                    elif kind == _ABSOLUTE[self.machine] and not symbol and inside(addend):
                        raise CannotShrinkError(f"the relocation at {slot:#x} is of an unusual type")
        for slot in self._tables.packed_relocations():
            at, value = stored(slot)
            if inside(value):
                yield Pointer(slot=slot, target=value, fields=(at,))
        for area in areas:
            self._refuse_exports(area)

    def container_alignment(self, section: Section) -> int:
        return max(self._sections[self._index(section)].sh_addralign, 8)

    def choose_cuts(self, sections: Sequence[Packed]) -> tuple[list[Cut], str | None]:
        # Whatever follows must keep its place in a page, and old loaders also hold a segment to its own alignment.
        alignments = (each.p_align or 1 for each in self._programs)
        unit = math.lcm(_LARGEST_PAGE[self.machine], *alignments)
        spares = len(self._spares())
        cuts, reason = [], None
        for packed in sorted(sections, key=lambda packed: packed.size - packed.section.size):
            if (removed := (packed.section.size - packed.size) // unit * unit) <= 0:
                continue
            segment = self._holder(self._programs, packed)
            if segment.p_offset + segment.p_filesz > packed.end:
                if not spares:
                    reason = f"it has no spare program header for a cut in {packed.section.name}"
                    continue
                spares -= 1
            cuts.append(Cut(packed=packed, removed=removed))
        if not cuts and not reason:
            reason = f"less than its alignment of {unit // 1024} KiB would be saved"
        return cuts, reason

    def patches(self, cuts: Sequence[Cut]) -> Iterator[Patch]:
        header, structs = self._image.header, self._image.structs
        yield number_at(_PROGRAMS_FIELD, shifted(header.e_phoff, cuts), 8)
        yield number_at(_SECTIONS_FIELD, shifted(header.e_shoff, cuts), 8)
        programs = (_changed(each, p_offset=shifted(each.p_offset, cuts)) for each in self._split_programs(cuts))
        yield overwrite(header.e_phoff, b"".join(map(structs.Elf_Phdr.build, programs)))
        sizes = {self._index(cut.packed.section): cut.packed.size for cut in cuts}
        sections = (
            _changed(each, sh_offset=shifted(each.sh_offset, cuts), sh_size=sizes.get(index, each.sh_size))
            for index, each in enumerate(self._sections)
        )
        yield overwrite(header.e_shoff, b"".join(map(structs.Elf_Shdr.build, sections)))
        for cut in cuts:
            yield from self._moved_symbols(cut.packed)

    def _refuse_exports(self, area: range) -> None:
        places = [(each.sh_addr, each.sh_size) for each in self._sections]
        if (area.start, len(area)) not in places:
            raise CannotShrinkError("its sections and segments disagree about where its GPU code is")
        for symbol in self._tables.symbols_of(places.index((area.start, len(area)))):
            if symbol.dynamic:
                raise CannotShrinkError(f"it exports {symbol.name or 'a symbol'}, which is in its GPU code")

    def _index(self, section: Section) -> int:
        return next(
            index
            for index, each in enumerate(self._sections)
            if (each.sh_offset, each.sh_size) == (section.offset, section.size) and each.sh_type != "SHT_NOBITS"
        )

    def _holder(self, programs: Sequence[Any], packed: Packed) -> Any:
        def overlaps(offset: int, size: int) -> bool:
            return max(offset, packed.section.offset) < min(offset + size, packed.end)

        name = packed.section.name
        holders = [each for each in programs if overlaps(each.p_offset, each.p_filesz)]
        sharers = sum(overlaps(each.sh_offset, each.sh_size) for each in self._sections if each.sh_type != "SHT_NOBITS")
        if len(holders) != 1 or sharers != 1:
            raise CannotShrinkError(f"another segment or section overlaps {name}")
        if holders[0].p_flags & _WRITABLE or holders[0].p_filesz != holders[0].p_memsz:
            raise CannotShrinkError(f"{name} is in a segment for variables")
        return holders[0]

    def _spares(self) -> list[Any]:
        """Headers that no loader needs, the least missed first. None of them has a part in hardening."""
        headers_of = self._image.headers_of
        return [
            *headers_of("PT_NULL"),
            *([] if headers_of("PT_INTERP") else headers_of("PT_PHDR")),
            *filter(self._is_only_build_id, headers_of("PT_NOTE")),
        ]

    def _is_only_build_id(self, note: Any) -> bool:
        name_size, size, kind, name = self.file.unpack("<3I4s", note.p_offset, "a note")
        return (name_size, kind, name) == (4, _NT_GNU_BUILD_ID, b"GNU\0") and bool(note.p_filesz < 16 + size + 8)

    def _split_programs(self, cuts: Sequence[Cut]) -> list[Any]:
        """With the offsets of the original."""
        programs, spares = list(self._programs), self._spares()
        for packed in (cut.packed for cut in cuts):
            whole = self._holder(programs, packed)
            size = packed.section.offset + packed.size - whole.p_offset
            parts = [_changed(whole, p_filesz=size, p_memsz=size)]
            if (skipped := packed.end - whole.p_offset) < whole.p_filesz:
                programs.remove(spares.pop(0))
                places = {field: whole[field] + skipped for field in ("p_offset", "p_vaddr", "p_paddr")}
                size = whole.p_filesz - skipped
                parts.append(_changed(whole, **places, p_filesz=size, p_memsz=size))
            index = programs.index(whole)
            programs[index : index + 1] = parts
        return programs

    def _moved_symbols(self, packed: Packed) -> Iterator[Patch]:
        index = self._index(packed.section)
        base = self._sections[index].sh_addr
        for symbol in self._tables.symbols_of(index):
            if place := packed.places.get(symbol.value - base):
                new = struct.pack("<2Q", base + place[0], min(symbol.size, place[1]))
                yield overwrite(symbol.at + 8, new)
            elif symbol.name.startswith("$d"):
                # On Arm this only marks data, which all of the section is.
                yield number_at(symbol.at + 8, base, 8)
            elif symbol.value != base:
                raise CannotShrinkError(f"the symbol {symbol.name} is in its GPU code, but not at a container's start")
