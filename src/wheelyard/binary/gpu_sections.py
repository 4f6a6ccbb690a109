"""Where a linked library keeps its GPU code, and what else an edit of it must know."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.binary.elf.image import ELF_MAGIC, ElfImage
from wheelyard.binary.facts import CorruptBinaryError
from wheelyard.binary.pe.headers import PE_MAGIC, PeHeaders, read_headers
from wheelyard.binary.region import Region

# Containers anywhere else are found by code that nobody can know, so they are never touched.
_ELF_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_PE_SECTIONS = (b".nv_fatb", b"__nv_rel")


@dataclass(frozen=True, kw_only=True)
class Section:
    name: str
    offset: int
    size: int


@dataclass(frozen=True, kw_only=True)
class GpuLayout:
    format: Literal["elf", "pe"]
    # In the file's order.
    sections: tuple[Section, ...]
    pe: PeHeaders | None = None


def read_gpu_layout(file: Region) -> GpuLayout | None:
    """None for anything but a linked ELF or PE file. Raises CorruptBinaryError."""
    start = file.peek(0, 4)
    layout = _read_elf(file) if start == ELF_MAGIC else _read_pe(file) if start[:2] == PE_MAGIC else None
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
    header = image.header
    if header.e_type not in ("ET_DYN", "ET_EXEC") or header.e_shstrndx >= header.e_shnum:
        return None
    names = image.section(image.section_headers[header.e_shstrndx], "the sections' names")
    sections = [
        Section(name=name, offset=entry.sh_offset, size=entry.sh_size)
        for entry in image.section_headers
        if entry.sh_type == "SHT_PROGBITS" and (name := names.string(entry.sh_name)) in _ELF_SECTIONS
    ]
    return GpuLayout(format="elf", sections=_in_order(sections))


def _read_pe(file: Region) -> GpuLayout | None:
    headers = read_headers(file)
    if headers is None:
        return None
    sections = [
        Section(name=entry.name.decode(), offset=entry.offset, size=entry.loaded_size)
        for entry in headers.sections
        if entry.name in _PE_SECTIONS
    ]
    return GpuLayout(format="pe", sections=_in_order(sections), pe=headers)
