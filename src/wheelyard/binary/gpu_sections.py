"""Where a linked library keeps its GPU code, and what else an edit of it must know."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.binary.elf.image import ElfImage
from wheelyard.binary.facts import CorruptBinaryError
from wheelyard.binary.region import Region

# Containers anywhere else are found by code that nobody can know, so they are never touched.
_ELF_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_PE_SECTIONS = (b".nv_fatb", b"__nv_rel")
# From the optional header's start, by its magic.
_PE_DIRECTORIES = {0x10B: 96, 0x20B: 112}
_PE_CHECKSUM = 64
_CERTIFICATE_DIRECTORY = 4


@dataclass(frozen=True, kw_only=True)
class Section:
    name: str
    offset: int
    size: int


@dataclass(frozen=True, kw_only=True)
class PeSeals:
    """The fields that an edit makes stale, by their offsets in the file."""

    checksum_at: int
    has_checksum: bool
    certificate_entry_at: int
    # The Authenticode signature's bytes; empty if there is none.
    certificate: range


@dataclass(frozen=True, kw_only=True)
class GpuLayout:
    format: Literal["elf", "pe"]
    # In the file's order.
    sections: tuple[Section, ...]
    seals: PeSeals | None = None


def read_gpu_layout(file: Region) -> GpuLayout | None:
    """None for anything but a linked ELF or PE file. Raises CorruptBinaryError."""
    start = file.peek(0, 4)
    layout = _read_elf(file) if start == b"\x7fELF" else _read_pe(file) if start[:2] == b"MZ" else None
    end = 0
    for section in layout.sections if layout else ():
        file.part(section.offset, section.size, f"the section {section.name}")
        if section.offset < max(end, 64):
            raise CorruptBinaryError(f"Corrupt: the section {section.name} overlaps what comes before it.")
        end = section.offset + section.size
    return layout


def _in_order(sections: list[Section]) -> tuple[Section, ...]:
    return tuple(sorted((section for section in sections if section.size), key=lambda section: section.offset))


def _read_elf(file: Region) -> GpuLayout | None:
    image = ElfImage(file)
    header, structure = image.header, image.structs.Elf_Shdr
    if header.e_type not in ("ET_DYN", "ET_EXEC") or header.e_shstrndx >= header.e_shnum:
        return None
    offsets = (header.e_shoff + index * structure.sizeof() for index in range(header.e_shnum))
    table = [image.parse(structure, file, offset, "a section header") for offset in offsets]
    names = file.part(table[header.e_shstrndx].sh_offset, table[header.e_shstrndx].sh_size, "the sections' names")
    sections = [
        Section(name=name, offset=entry.sh_offset, size=entry.sh_size)
        for entry in table
        if entry.sh_type == "SHT_PROGBITS" and (name := names.string(entry.sh_name)) in _ELF_SECTIONS
    ]
    return GpuLayout(format="elf", sections=_in_order(sections))


def _read_pe(file: Region) -> GpuLayout | None:
    header = int.from_bytes(file.peek(0x3C, 4), "little")
    if file.peek(header, 4) != b"PE\0\0":
        return None
    count, optional_size, magic = file.unpack("<2xH12xH2xH", header + 4, "the PE header")
    if magic not in _PE_DIRECTORIES:
        raise CorruptBinaryError("Corrupt: the PE header has an unknown format.")
    optional = header + 24
    sections = [
        Section(name=name.decode(), offset=offset, size=min(size, stored) if size else stored)
        for name, size, stored, offset in file.array(
            "<8sL4x2L16x", optional + optional_size, count, "the section table"
        )
        if name in _PE_SECTIONS
    ]
    directories = optional + _PE_DIRECTORIES[magic]
    entry_at = directories + 8 * _CERTIFICATE_DIRECTORY
    listed = file.unpack("<L", directories - 4, "the directories")[0] > _CERTIFICATE_DIRECTORY
    at, size = file.unpack("<2L", entry_at, "the certificate's entry") if listed else (0, 0)
    seals = PeSeals(
        checksum_at=optional + _PE_CHECKSUM,
        has_checksum=file.unpack("<L", optional + _PE_CHECKSUM, "the checksum") != (0,),
        certificate_entry_at=entry_at,
        certificate=range(at, at + size),
    )
    return GpuLayout(format="pe", sections=_in_order(sections), seals=seals)
