"""Shrinking an ELF library: the segment with the GPU code becomes two, around a hole that the file no longer fills."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence

from wheelyard.binary.gpu_sections import Section
from wheelyard.binary.region import Region
from wheelyard.gpu.shrink import elf_tables as elf
from wheelyard.gpu.shrink.elf_tables import ElfTables, ProgramHeader
from wheelyard.gpu.shrink.model import (
    CannotShrinkError,
    Cut,
    Machine,
    Packed,
    Patch,
    Pointer,
    Span,
    number_at,
    offset_of,
    overwrite,
    shifted,
)

_LARGEST_PAGE = {"x86_64": 2**12, "aarch64": 2**16}
_RELATIVE = {"x86_64": 8, "aarch64": 1027}
_ABSOLUTE = {"x86_64": 1, "aarch64": 257}
_PROGRAMS_FIELD, _SECTIONS_FIELD = 32, 40
_WRITABLE = 2
_NT_GNU_BUILD_ID = 3


class ElfLibrary:
    def __init__(self, file: Region) -> None:
        self.file = file
        self._tables = ElfTables(file)
        self.machine: Machine = self._tables.machine
        self.spans: Sequence[Span] = self._tables.spans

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
        return max(self._tables.sections[self._index(section)].alignment, 8)

    def choose_cuts(self, sections: Sequence[Packed]) -> tuple[list[Cut], str | None]:
        # Whatever follows must keep its place in a page, and old loaders also hold a segment to its own alignment.
        alignments = (each.alignment or 1 for each in self._tables.programs)
        unit = math.lcm(_LARGEST_PAGE[self.machine], *alignments)
        spares = len(self._spares())
        cuts, reason = [], None
        for packed in sorted(sections, key=lambda packed: packed.size - packed.section.size):
            if (removed := (packed.section.size - packed.size) // unit * unit) <= 0:
                continue
            segment = self._holder(self._tables.programs, packed)
            if segment.offset + segment.file_size > packed.end:
                if not spares:
                    reason = f"it has no spare program header for a cut in {packed.section.name}"
                    continue
                spares -= 1
            cuts.append(Cut(packed=packed, removed=removed))
        if not cuts and not reason:
            reason = f"less than its alignment of {unit // 1024} KiB would be saved"
        return cuts, reason

    def patches(self, cuts: Sequence[Cut]) -> Iterator[Patch]:
        tables = self._tables
        yield number_at(_PROGRAMS_FIELD, shifted(tables.programs_at, cuts), 8)
        yield number_at(_SECTIONS_FIELD, shifted(tables.sections_at, cuts), 8)
        programs = (each._replace(offset=shifted(each.offset, cuts)) for each in self._split_programs(cuts))
        yield overwrite(tables.programs_at, b"".join(struct.pack(elf.PROGRAM_HEADER, *each) for each in programs))
        sizes = {self._index(cut.packed.section): cut.packed.size for cut in cuts}
        sections = (
            each._replace(offset=shifted(each.offset, cuts), size=sizes.get(index, each.size))
            for index, each in enumerate(tables.sections)
        )
        yield overwrite(tables.sections_at, b"".join(struct.pack(elf.SECTION_HEADER, *each) for each in sections))
        for cut in cuts:
            yield from self._moved_symbols(cut.packed)

    def _refuse_exports(self, area: range) -> None:
        places = [(each.address, each.size) for each in self._tables.sections]
        if (area.start, len(area)) not in places:
            raise CannotShrinkError("its sections and segments disagree about where its GPU code is")
        for symbol in self._tables.symbols_of(places.index((area.start, len(area)))):
            if symbol.dynamic:
                raise CannotShrinkError(f"it exports {symbol.name or 'a symbol'}, which is in its GPU code")

    def _index(self, section: Section) -> int:
        return next(
            index
            for index, each in enumerate(self._tables.sections)
            if (each.offset, each.size) == (section.offset, section.size) and each.type != elf.SHT_NOBITS
        )

    def _holder(self, programs: Sequence[ProgramHeader], packed: Packed) -> ProgramHeader:
        start, name = packed.section.offset, packed.section.name
        holders = [each for each in programs if max(each.offset, start) < min(each.offset + each.file_size, packed.end)]
        sections = [each for each in self._tables.sections if each.type != elf.SHT_NOBITS]
        sharers = sum(max(each.offset, start) < min(each.offset + each.size, packed.end) for each in sections)
        if len(holders) != 1 or sharers != 1:
            raise CannotShrinkError(f"another segment or section overlaps {name}")
        if holders[0].flags & _WRITABLE or holders[0].file_size != holders[0].memory_size:
            raise CannotShrinkError(f"{name} is in a segment for variables")
        return holders[0]

    def _spares(self) -> list[ProgramHeader]:
        """Headers that no loader needs, the least missed first. None of them has a part in hardening."""
        programs = self._tables.programs
        runnable = any(each.type == elf.PT_INTERP for each in programs)
        return [
            *(each for each in programs if each.type == elf.PT_NULL),
            *(each for each in programs if each.type == elf.PT_PHDR and not runnable),
            *(each for each in programs if each.type == elf.PT_NOTE and self._is_only_build_id(each)),
        ]

    def _is_only_build_id(self, note: ProgramHeader) -> bool:
        name_size, size, kind, name = self.file.unpack("<3I4s", note.offset, "a note")
        return (name_size, kind, name) == (4, _NT_GNU_BUILD_ID, b"GNU\0") and bool(note.file_size < 16 + size + 8)

    def _split_programs(self, cuts: Sequence[Cut]) -> list[ProgramHeader]:
        """With the offsets of the original."""
        programs, spares = list(self._tables.programs), self._spares()
        for packed in (cut.packed for cut in cuts):
            whole = self._holder(programs, packed)
            size = packed.section.offset + packed.size - whole.offset
            parts = [whole._replace(file_size=size, memory_size=size)]
            if (skipped := packed.end - whole.offset) < whole.file_size:
                programs.remove(spares.pop(0))
                places = (whole.offset + skipped, whole.address + skipped, whole.physical_address + skipped)
                size = whole.file_size - skipped
                parts.append(ProgramHeader(whole.type, whole.flags, *places, size, size, whole.alignment))
            index = programs.index(whole)
            programs[index : index + 1] = parts
        return programs

    def _moved_symbols(self, packed: Packed) -> Iterator[Patch]:
        index = self._index(packed.section)
        base = self._tables.sections[index].address
        for symbol in self._tables.symbols_of(index):
            if place := packed.places.get(symbol.value - base):
                new = struct.pack("<2Q", base + place[0], min(symbol.size, place[1]))
                yield overwrite(symbol.at + 8, new)
            elif symbol.name.startswith("$d"):
                # On Arm this only marks data, which all of the section is.
                yield number_at(symbol.at + 8, base, 8)
            elif symbol.value != base:
                raise CannotShrinkError(f"the symbol {symbol.name} is in its GPU code, but not at a container's start")
