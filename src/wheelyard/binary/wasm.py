"""The facts of a WebAssembly side module, which is what Emscripten has for a shared library."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

from wheelyard.binary.cursor import Cursor
from wheelyard.binary.facts import BinaryFacts, CorruptBinaryError, python_modules
from wheelyard.binary.region import Region

WASM_MAGIC = b"\0asm\1\0\0\0"

_CUSTOM, _EXPORTS = 0, 7
_DYLINK, _NEEDED = b"\x08dylink.0", 2
_MAX_SECTIONS = 10_000


def read_wasm(file: IO[bytes]) -> BinaryFacts | None:
    """None for a module that no dynamic linker takes, which is data to Python."""
    sections = _sections(Region(file, 0, file.seek(0, 2), "the file"), len(WASM_MAGIC))
    kind, first = next(sections, (None, None))
    if first is None or kind != _CUSTOM or first.peek(0, len(_DYLINK)) != _DYLINK:
        return None
    needed = [name for kind, part in _sections(first, len(_DYLINK)) if kind == _NEEDED for name in _names(part, 0)]
    exports = [name for kind, section in sections if kind == _EXPORTS for name in _names(section, 2)]
    return BinaryFacts(
        format="wasm",
        architectures=("wasm32",),
        kind="library",
        needed=tuple(needed),
        python_modules=python_modules(exports),
    )


def _sections(region: Region, offset: int) -> Iterator[tuple[int, Region]]:
    for _ in range(_MAX_SECTIONS):
        if offset == region.size:
            return
        header = Cursor(region.peek(offset, 6), "a section's header")
        kind, size = header.byte(), header.number()
        offset += header.offset + size
        yield kind, region.part(offset - size, size, "a section")
    raise CorruptBinaryError("Corrupt: the sections have no end.")


def _names(region: Region, numbers_after: int) -> Iterator[str]:
    data = region.load()
    cursor = Cursor(data, "a list of names")
    for _ in range(cursor.number()):
        size = cursor.number()
        yield data[cursor.offset : cursor.offset + size].decode(errors="replace")
        cursor.offset += size
        for _ in range(numbers_after):
            cursor.number()
