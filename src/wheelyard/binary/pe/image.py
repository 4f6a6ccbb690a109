"""A PE file as the loader sees it: tables at addresses, through the sections."""

from __future__ import annotations

from wheelyard.binary.cursor import MAX_TEXT_SIZE
from wheelyard.binary.facts import CorruptBinaryError
from wheelyard.binary.region import Region

# By the optional header's magic: a pointer's layout, and where the count of directories is.
_LAYOUTS = {0x10B: ("<L", 92), 0x20B: ("<Q", 108)}
_MAX_DIRECTORIES = 16
_MAX_SECTIONS = 1024


class PeImage:
    def __init__(self, file: Region, header: int) -> None:
        self.machine, count, optional_size, self.flags = file.unpack("<2H12x2H", header + 4, "the PE header")
        optional = file.part(header + 24, optional_size, "the optional header")
        magic, self.size, headers_size = optional.unpack("<H54x2L", 0, "the image's size")
        if magic not in _LAYOUTS or count > _MAX_SECTIONS:
            raise CorruptBinaryError("Corrupt: the PE header has an unknown format, or too many sections.")
        self.pointer, start = _LAYOUTS[magic]
        directories = min(optional.unpack("<L", start, "a directory")[0], _MAX_DIRECTORIES)
        self._directories = list(optional.array("<2L", start + 4, directories, "a directory"))
        sections = file.array("<12x3L16x", header + 24 + optional_size, count, "the section table")
        self._sections = [(address, file.part(at, size, "a section")) for address, size, at in sections if size and at]
        self._sections.append((0, file.part(0, min(headers_size, file.size), "the headers")))
        self._text_size = 0

    def directory(self, index: int) -> range:
        """The table's addresses; the first is 0 if there is none."""
        address, size = self._directories[index] if index < len(self._directories) else (0, 0)
        return range(address, address + size)

    def mapped_from(self, address: int, name: str) -> Region:
        section, offset = self._locate(address, name)
        return section.part(offset, section.size - offset, name)

    def string(self, address: int) -> str:
        section, offset = self._locate(address, "a name")
        text = section.string(offset)
        self._text_size += len(text)
        if self._text_size > MAX_TEXT_SIZE:
            raise CorruptBinaryError("Corrupt: the names of imports and exports are impossibly long.")
        return text

    def _locate(self, address: int, name: str) -> tuple[Region, int]:
        for start, section in self._sections:
            if 0 <= address - start < section.size:
                return section, address - start
        raise CorruptBinaryError(f"Corrupt: {name} is at an address that is not loaded.")
