"""The headers of a PE file, and where those fields are that an edit must rewrite."""

from __future__ import annotations

from typing import NamedTuple

from wheelyard.binary.facts import CorruptBinaryError
from wheelyard.binary.region import Region

PE_MAGIC = b"MZ"
SECTION_HEADER = "<8s6L2HL"
# Directories.
EXPORTS, IMPORTS, CERTIFICATE, RELOCATIONS, DEBUG, DELAY_IMPORTS = 0, 1, 4, 5, 6, 13

_MACHINES = {0x14C: "i686", 0x1C4: "armv7l", 0x8664: "x86_64", 0xAA64: "aarch64"}
_HEADER_POINTER = 0x3C
# By the optional header's magic: a pointer's layout, and where the image base and the directories are.
_LAYOUTS = {0x10B: ("<L", 28, 96), 0x20B: ("<Q", 24, 112)}
_MAX_DIRECTORIES = 16
_MAX_SECTIONS = 1024


class SectionHeader(NamedTuple):
    name: bytes
    memory_size: int
    address: int
    stored: int
    offset: int
    relocations_at: int
    lines_at: int
    relocations: int
    lines: int
    flags: int

    @property
    def loaded_size(self) -> int:
        """The stored bytes, less their padding."""
        return min(self.stored, self.memory_size or self.stored)


class PeHeaders:
    """Names that end in `_at` are offsets in the file."""

    def __init__(self, file: Region, header_at: int) -> None:
        machine, count, self.symbols_at, self.symbol_count, optional_size, self.flags = file.unpack(
            "<2H4x2L2H", header_at + 4, "the PE header"
        )
        self.machine = _MACHINES.get(machine, f"machine {machine:#x}")
        optional_at = header_at + 24
        optional = file.part(optional_at, optional_size, "the optional header")
        self.image_size, self.headers_size, self.checksum = optional.unpack("<3L", 56, "the image's size")
        magic, self.data_size, self.section_alignment, self.file_alignment = optional.unpack("<H6xL20x2L", 0, "a size")
        if magic not in _LAYOUTS or count > _MAX_SECTIONS:
            raise CorruptBinaryError("Corrupt: the PE header has an unknown format, or too many sections.")
        self.pointer, base, directories = _LAYOUTS[magic]
        (self.image_base,) = optional.unpack(self.pointer, base, "the image base")
        listed = min(optional.unpack("<L", directories - 4, "a directory")[0], _MAX_DIRECTORIES)
        rows = optional.array("<2L", directories, listed, "a directory")
        # Each table's addresses, from 0 if there is none. The certificate's are offsets in the file.
        self.directories = [range(start, start + size) for start, size in rows]
        self.directories += [range(0)] * (_MAX_DIRECTORIES - listed)
        self.certificate = self.directories[CERTIFICATE]
        self.sections_at = optional_at + optional_size
        rows = file.array(SECTION_HEADER, self.sections_at, count, "the section table")
        self.sections = [SectionHeader(*row) for row in rows]

        self.symbols_field_at = header_at + 12
        self.data_size_at = optional_at + 8
        self.checksum_at = optional_at + 64
        self.certificate_entry_at = optional_at + directories + 8 * CERTIFICATE


def read_headers(file: Region) -> PeHeaders | None:
    """None for a file that only starts with PE_MAGIC, as plain text may."""
    header_at = int.from_bytes(file.peek(_HEADER_POINTER, 4), "little")
    return PeHeaders(file, header_at) if file.peek(header_at, 4) == b"PE\0\0" else None
