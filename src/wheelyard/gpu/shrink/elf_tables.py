"""The relocations and symbols of a 64-bit little-endian ELF library. They are long, so they are streamed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wheelyard.binary.elf.dynamic import DynamicSection
from wheelyard.binary.elf.image import ElfImage
from wheelyard.binary.region import Region
from wheelyard.gpu.shrink.model import CannotShrinkError, Span, offset_of

_UNREAD_TABLES = ("DT_REL", "DT_ANDROID_REL", "DT_ANDROID_RELA", "DT_ANDROID_RELR")


class Symbol(NamedTuple):
    at: int
    name: str
    value: int
    size: int
    dynamic: bool


class ElfTables:
    def __init__(self, image: ElfImage, spans: Sequence[Span]) -> None:
        self._image, self._spans = image, spans
        self._dynamic = DynamicSection(image)
        if any(map(self._dynamic.values, _UNREAD_TABLES)):
            raise CannotShrinkError("its relocations are in a format that wheelyard does not read")

    def explicit_relocations(self) -> Iterator[tuple[Region, Iterator[tuple[int, ...]]]]:
        """Each table, and its rows: slot, type, symbol, addend."""
        for table in (self._table("DT_RELA", "DT_RELASZ"), self._table("DT_JMPREL", "DT_PLTRELSZ")):
            yield table, table.records("<Q2IQ")

    def packed_relocations(self) -> Iterator[int]:
        """The slots in DT_RELR, whose addends are the values in the file."""
        slot = 0
        for (word,) in self._table("DT_RELR", "DT_RELRSZ").records("<Q"):
            if word & 1:
                yield from (slot + 8 * bit for bit in range(63) if word >> (bit + 1) & 1)
                slot += 8 * 63
            else:
                yield word
                slot = word + 8

    def symbols_of(self, section: int) -> Iterator[Symbol]:
        sections = self._image.section_headers
        for table in (each for each in sections if each.sh_type in ("SHT_SYMTAB", "SHT_DYNSYM")):
            if table.sh_link >= len(sections):
                raise CannotShrinkError("its symbols have no names")
            names = self._image.section(sections[table.sh_link], "the names")
            rows = self._image.section(table, "the symbols").records("<I2xH2Q")
            for index, (name, home, value, size) in enumerate(rows):
                if home == section:
                    at = table.sh_offset + 24 * index
                    yield Symbol(at, names.string(name), value, size, table.sh_type == "SHT_DYNSYM")

    def _table(self, address_tag: str, size_tag: str) -> Region:
        address, size = ((self._dynamic.values(tag) or [0])[-1] for tag in (address_tag, size_tag))
        offset = offset_of(self._spans, address, size) if size else 0
        if offset is None:
            raise CannotShrinkError("a relocation table is not in one segment")
        return self._image.file.part(offset, size, "a relocation table")
