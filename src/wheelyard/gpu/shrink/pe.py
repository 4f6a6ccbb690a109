"""Shrinking a DLL: the section with the GPU code stores fewer bytes, and the loader fills the rest with zeros."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

from wheelyard.binary.gpu_sections import Section
from wheelyard.binary.pe import headers as pe
from wheelyard.binary.region import Region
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

_PADDING, _DIR64 = 0, 10
_EXECUTABLE, _INITIALIZED = 0x20000000, 0x40
_PAGE = 4096
_SYMBOL_SIZE, _DEBUG_ENTRY_SIZE = 18, 28


class PeLibrary:
    """Addresses include the image base, as the pointers in the file do."""

    def __init__(self, file: Region) -> None:
        self.file = file
        headers = pe.read_headers(file)
        if headers is None or headers.machine not in ("x86_64", "aarch64") or headers.pointer != "<Q":
            raise CannotShrinkError("it is for neither x86_64 nor aarch64")
        if headers.section_alignment < _PAGE or not headers.file_alignment:
            raise CannotShrinkError("its sections must lie in the file as they do in memory")
        self.machine = headers.machine
        self._headers, self._sections, self._base = headers, headers.sections, headers.image_base
        self.spans: Sequence[Span] = [
            Span(
                address=self._base + each.address,
                offset=each.offset,
                size=each.loaded_size,
                executable=bool(each.flags & _EXECUTABLE),
            )
            for each in self._sections
        ]

    def pointers_into(self, areas: Sequence[range]) -> Iterator[Pointer]:
        def inside(address: int) -> bool:
            return any(address in area for area in areas)

        for index, addresses in enumerate(self._headers.directories):
            if addresses and index != pe.CERTIFICATE and inside(self._base + addresses.start):
                raise CannotShrinkError("one of its tables is in its GPU code")
        if (exports := self._directory(pe.EXPORTS)).size:
            count, table = exports.unpack("<20xI4xI", 0, "the exports")
            if any(inside(self._base + address) for (address,) in self._loaded(table, 4 * count).records("<I")):
                raise CannotShrinkError("it exports an address in its GPU code")
        for slot in self._relocations():
            if inside(slot):
                raise CannotShrinkError("the loader writes into its GPU code")
            at = offset_of(self.spans, slot, 8)
            if at is not None and inside(target := int.from_bytes(self.file.peek(at, 8), "little")):
                yield Pointer(slot=slot, target=target, fields=(at,))

    def container_alignment(self, section: Section) -> int:
        # A linked DLL no longer says; nvcc asks for 8 or 16.
        return 16

    def choose_cuts(self, sections: Sequence[Packed]) -> tuple[list[Cut], str | None]:
        cuts, unit = [], self._headers.file_alignment
        for packed in sections:
            header = self._sections[self._index(packed)]
            if not header.memory_size:
                raise CannotShrinkError(f"{packed.section.name} does not state its size in memory")
            if (removed := (packed.section.size - packed.size) // unit * unit) > 0:
                cuts.append(Cut(packed=packed, removed=removed))
        return cuts, None if cuts else f"less than its alignment of {unit} bytes would be saved"

    def patches(self, cuts: Sequence[Cut]) -> Iterator[Patch]:
        """The certificate's entry is left to `reseal`, which removes it."""
        headers = self._headers
        removed = {self._index(cut.packed): cut.removed for cut in cuts}
        sections = (
            each._replace(
                stored=each.stored - removed.get(index, 0),
                offset=shifted(each.offset, cuts),
                relocations_at=shifted(each.relocations_at, cuts),
                lines_at=shifted(each.lines_at, cuts),
            )
            for index, each in enumerate(self._sections)
        )
        yield overwrite(headers.sections_at, b"".join(struct.pack(pe.SECTION_HEADER, *each) for each in sections))
        yield number_at(headers.symbols_field_at, shifted(headers.symbols_at, cuts), 4)
        data = sum(size for index, size in removed.items() if self._sections[index].flags & _INITIALIZED)
        yield number_at(headers.data_size_at, max(headers.data_size - data, 0), 4)
        debug = self._directory(pe.DEBUG)
        for index, (offset,) in enumerate(debug.records("<24xI")):
            yield number_at(debug.start + index * _DEBUG_ENTRY_SIZE + 24, shifted(offset, cuts), 4)
        yield from self._moved_symbols({self._index(cut.packed) + 1: cut.packed for cut in cuts})

    def _index(self, packed: Packed) -> int:
        return next(i for i, each in enumerate(self._sections) if each.offset == packed.section.offset and each.stored)

    def _directory(self, index: int) -> Region:
        addresses = self._headers.directories[index]
        return self._loaded(addresses.start, len(addresses))

    def _loaded(self, address: int, size: int) -> Region:
        offset = offset_of(self.spans, self._base + address, size) if size else 0
        if offset is None:
            raise CannotShrinkError("one of its tables is in no section")
        return self.file.part(offset, size, "a table")

    def _relocations(self) -> Iterator[int]:
        table, at = self._directory(pe.RELOCATIONS), 0
        while at < table.size:
            page, size = table.unpack("<2I", at, "a block of relocations")
            for (entry,) in table.part(at + 8, size - 8, "a block of relocations").records("<H"):
                if entry >> 12 == _DIR64:
                    yield self._base + page + (entry & 0xFFF)
                elif entry >> 12 != _PADDING:
                    raise CannotShrinkError("it has a relocation of an unusual type")
            at += size

    def _moved_symbols(self, sections: dict[int, Packed]) -> Iterator[Patch]:
        start = self._headers.symbols_at
        rows = self.file.array("<8xIh3xB", start, self._headers.symbol_count if start else 0, "the symbols")
        next_symbol = 0
        for index, (value, section, auxiliaries) in enumerate(rows):
            if index < next_symbol:
                continue
            next_symbol = index + 1 + auxiliaries
            if value and section in sections:
                if value not in sections[section].places:
                    raise CannotShrinkError("a symbol is in its GPU code, but not at a container's start")
                yield number_at(start + index * _SYMBOL_SIZE + 8, sections[section].places[value][0], 4)
