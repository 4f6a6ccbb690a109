"""A PE file as the loader sees it: tables at addresses, through the sections."""

from __future__ import annotations

from wheelyard.binary.cursor import MAX_TEXT_SIZE
from wheelyard.binary.facts import CorruptBinaryError
from wheelyard.binary.pe.headers import PeHeaders
from wheelyard.binary.region import Region


class PeImage:
    def __init__(self, file: Region, headers: PeHeaders) -> None:
        self.pointer, self.directories = headers.pointer, headers.directories
        stored = (each for each in headers.sections if each.stored and each.offset)
        self._sections = [(each.address, file.part(each.offset, each.stored, "a section")) for each in stored]
        self._sections.append((0, file.part(0, min(headers.headers_size, file.size), "the headers")))
        self._text_size = 0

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
