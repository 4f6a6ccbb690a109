"""The tables of a 64-bit little-endian ELF library, as they lie in the file. The long ones are streamed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from wheelyard.binary.region import Region
from wheelyard.gpu.shrink.model import CannotShrinkError, Machine, Span, offset_of

PROGRAM_HEADER, SECTION_HEADER, SYMBOL = "<2I6Q", "<2I4Q2I2Q", "<I2BH2Q"
PT_NULL, PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_PHDR = 0, 1, 2, 3, 4, 6
SHT_SYMTAB, SHT_NOBITS, SHT_DYNSYM = 2, 8, 11

_MACHINES: dict[int, Machine] = {62: "x86_64", 183: "aarch64"}
_ET_DYN = 3
# The tags of a table's address and of its size.
_RELA, _JMPREL, _RELR = (7, 8), (23, 2), (36, 35)
# DT_REL, and Android's packed tables.
_UNREAD_TABLES = {17, 0x6000000F, 0x60000011, 0x6FFFE000}


class ProgramHeader(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


class SectionHeader(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    at: int
    name: str
    value: int
    size: int
    dynamic: bool


class ElfTables:
    def __init__(self, file: Region) -> None:
        self.file = file
        identity, kind, machine, self.programs_at, self.sections_at, programs, sections = file.unpack(
            "<4x2s10x2H12x2Q8xH2xH", 0, "the ELF header"
        )
        if identity != b"\2\1" or machine not in _MACHINES:
            raise CannotShrinkError("it is for neither x86_64 nor aarch64")
        if kind != _ET_DYN:
            raise CannotShrinkError("it has a fixed address, so no relocations say what points at its GPU code")
        self.machine = _MACHINES[machine]
        rows = file.array(PROGRAM_HEADER, self.programs_at, programs, "the program headers")
        self.programs = [ProgramHeader(*row) for row in rows]
        rows = file.array(SECTION_HEADER, self.sections_at, sections, "the section headers")
        self.sections = [SectionHeader(*row) for row in rows]
        self.spans = [
            Span(address=each.address, offset=each.offset, size=each.file_size, executable=bool(each.flags & 1))
            for each in self.programs
            if each.type == PT_LOAD
        ]
        self._dynamic: dict[int, int] = {}
        for each in (each for each in self.programs if each.type == PT_DYNAMIC):
            for tag, value in self._loaded(each.address, each.file_size, "the dynamic section").records("<2Q"):
                if not tag:
                    break
                self._dynamic[tag] = value
        if _UNREAD_TABLES & set(self._dynamic):
            raise CannotShrinkError("its relocations are in a format that wheelyard does not read")

    def explicit_relocations(self) -> Iterator[tuple[Region, Iterator[tuple[int, ...]]]]:
        """Each table, and its rows: slot, type, symbol, addend."""
        for tags in (_RELA, _JMPREL):
            table = self._table(*tags)
            yield table, table.records("<Q2IQ")

    def packed_relocations(self) -> Iterator[int]:
        """The slots in DT_RELR, whose addends are the values in the file."""
        slot = 0
        for (word,) in self._table(*_RELR).records("<Q"):
            if word & 1:
                yield from (slot + 8 * bit for bit in range(63) if word >> (bit + 1) & 1)
                slot += 8 * 63
            else:
                yield word
                slot = word + 8

    def symbols_of(self, section: int) -> Iterator[Symbol]:
        for table in (each for each in self.sections if each.type in (SHT_SYMTAB, SHT_DYNSYM)):
            if table.link >= len(self.sections):
                raise CannotShrinkError("its symbols have no names")
            names = self.file.part(self.sections[table.link].offset, self.sections[table.link].size, "the names")
            rows = self.file.part(table.offset, table.size, "the symbols").records(SYMBOL)
            for index, (name, _, _, home, value, size) in enumerate(rows):
                if home == section:
                    at = table.offset + 24 * index
                    yield Symbol(at, names.string(name), value, size, table.type == SHT_DYNSYM)

    def _table(self, address_tag: int, size_tag: int) -> Region:
        return self._loaded(self._dynamic.get(address_tag, 0), self._dynamic.get(size_tag, 0), "a relocation table")

    def _loaded(self, address: int, size: int, name: str) -> Region:
        offset = offset_of(self.spans, address, size) if size else 0
        if offset is None:
            raise CannotShrinkError(f"{name} is not in one segment")
        return self.file.part(offset, size, name)
