"""An ELF file as a loader sees it: through the program headers, since sections may be stripped or stale."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

from elftools.construct import ConstructError
from elftools.elf.structs import ELFStructs

from wheelyard.binary.facts import CorruptBinaryError, Segment
from wheelyard.binary.region import Region

ELF_MAGIC = b"\x7fELF"

_SMALLEST_PAGE = 4096
_CLASSES = {1: 32, 2: 64}
_BYTE_ORDERS = {1: "<", 2: ">"}


@cache
def _structs(byte_order: str, bits: int) -> Any:
    structs = ELFStructs(little_endian=byte_order == "<", elfclass=bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


class ElfImage:
    def __init__(self, file: Region) -> None:
        self.file = file
        elf_class, encoding = file.unpack("2B", 4, "the ELF header")
        if elf_class not in _CLASSES or encoding not in _BYTE_ORDERS:
            raise CorruptBinaryError("Corrupt: the ELF header has no valid class or byte order.")
        self.bits, self.byte_order = _CLASSES[elf_class], _BYTE_ORDERS[encoding]
        self.structs = _structs(self.byte_order, self.bits)
        self.header = self.parse(self.structs.Elf_Ehdr, file, 0, "the ELF header")

    @staticmethod
    def parse(structure: Any, region: Region, offset: int, name: str) -> Any:
        try:
            return structure.parse(region.read(offset, structure.sizeof(), name))
        except ConstructError as error:
            raise CorruptBinaryError(f"Corrupt: {name} cannot be read ({error}).") from error

    @cached_property
    def program_headers(self) -> list[Any]:
        structure, header = self.structs.Elf_Phdr, self.header
        if header.e_phnum and header.e_phentsize != structure.sizeof():
            raise CorruptBinaryError("Corrupt: the program headers have the wrong size.")
        offsets = (header.e_phoff + index * header.e_phentsize for index in range(header.e_phnum))
        return [self.parse(structure, self.file, offset, "a program header") for offset in offsets]

    @cached_property
    def section_headers(self) -> list[Any]:
        """No loader reads these; an edit must."""
        structure, header = self.structs.Elf_Shdr, self.header
        offsets = (header.e_shoff + index * structure.sizeof() for index in range(header.e_shnum))
        return [self.parse(structure, self.file, offset, "a section header") for offset in offsets]

    def section(self, header: Any, name: str) -> Region:
        return self.file.part(header.sh_offset, header.sh_size, name)

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        return tuple(
            Segment(
                offset=header.p_offset,
                address=header.p_vaddr,
                file_size=header.p_filesz,
                memory_size=header.p_memsz,
                alignment=header.p_align,
                permissions=header.p_flags & 0b111,
            )
            for header in self.headers_of("PT_LOAD")
        )

    def headers_of(self, segment_type: str) -> list[Any]:
        return [header for header in self.program_headers if header.p_type == segment_type]

    def content(self, header: Any, name: str) -> Region:
        return self.file.part(header.p_offset if header.p_filesz else 0, header.p_filesz, name)

    def mapped_from(self, address: int, name: str) -> Region:
        """The rest of the file from what is loaded at `address`: a table may run on into the next segment."""
        # Whole pages are mapped, and some patched programs keep a table in the rest of a segment's last one.
        # Where segments overlap, the later one is mapped over the earlier.
        for page in (1, _SMALLEST_PAGE):
            for segment in reversed(self.segments):
                start = segment.offset + address - segment.address
                end = segment.offset + segment.file_size
                end = min(end + -end % page, self.file.size)
                if segment.offset <= start < end:
                    return self.file.part(start, self.file.size - start, name)
        raise CorruptBinaryError(f"Corrupt: {name} is at an address that is not loaded.")
