"""The facts of a Windows binary."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from wheelyard.binary.facts import BinaryFacts, CorruptBinaryError, Export, Import, PeFacts, python_modules
from wheelyard.binary.pe.headers import DELAY_IMPORTS, EXPORTS, IMPORTS, read_headers
from wheelyard.binary.pe.image import PeImage
from wheelyard.binary.region import Region

_DLL_FLAG = 0x2000
# Far above any real table. A corrupt one must not be followed through a file of gigabytes.
_MAX_ENTRIES = 2**20


def read_pe(file: Region) -> BinaryFacts | None:
    headers = read_headers(file)
    if headers is None:
        return None
    image = PeImage(file, headers)
    at_once, delayed = list(_descriptors(image)), list(_delay_descriptors(image))
    exports = _exports(image)
    return BinaryFacts(
        format="pe",
        architectures=(headers.machine,),
        kind="library" if headers.flags & _DLL_FLAG else "executable",
        needed=tuple(dict.fromkeys(library for library, _ in at_once + delayed)),
        python_modules=python_modules(exports),
        pe=PeFacts(
            image_size=headers.image_size,
            delayed=frozenset(dict(delayed).keys() - dict(at_once).keys()),
            imports=_imports(image, at_once + delayed),
            exports=exports,
        ),
    )


def _descriptors(image: PeImage) -> Iterator[tuple[str, int]]:
    """Each library, and the address of the symbols taken from it."""
    for symbols, name, slots in _entries(image, image.directories[IMPORTS].start, "<L8x2L", "the import table"):
        if not (name and slots):
            return
        yield image.string(name), symbols or slots


def _delay_descriptors(image: PeImage) -> Iterator[tuple[str, int]]:
    table = _entries(image, image.directories[DELAY_IMPORTS].start, "<2L8xL12x", "the delay import table")
    for relative, name, symbols in table:
        # Only Visual C++ 6 wrote absolute addresses.
        if not (name and relative & 1):
            return
        yield image.string(name), symbols


def _imports(image: PeImage, descriptors: list[tuple[str, int]]) -> tuple[Import, ...]:
    by_ordinal = 1 << 8 * struct.calcsize(image.pointer) - 1
    imports: list[Import] = []
    for library, address in descriptors:
        for (entry,) in _entries(image, address, image.pointer, "a list of imports"):
            # A name comes after a hint of two bytes.
            imports.append(Import(f"#{entry & 0xFFFF}" if entry & by_ordinal else image.string(entry + 2), library))
        if len(imports) > _MAX_ENTRIES:
            raise CorruptBinaryError("Corrupt: the import table has no end.")
    return tuple(imports)


def _entries(image: PeImage, address: int, layout: str, name: str) -> Iterator[tuple[int, ...]]:
    """Up to the entry of zeros."""
    if not address:
        return
    table, size = image.mapped_from(address, name), struct.calcsize(layout)
    for index in range(_MAX_ENTRIES):
        # In memory, zeros follow a section's bytes.
        entry = struct.unpack(layout, table.peek(index * size, size).ljust(size, b"\0"))
        if not any(entry):
            return
        yield entry
    raise CorruptBinaryError(f"Corrupt: {name} has no end.")


def _exports(image: PeImage) -> dict[str, Export | None]:
    directory, name = image.directories[EXPORTS], "the export table"
    if not directory.start:
        return {}

    def array(layout: str, address: int, count: int) -> list[int]:
        if count > _MAX_ENTRIES:
            raise CorruptBinaryError(f"Corrupt: {name} has an impossible size.")
        return (
            [value for (value,) in image.mapped_from(address, name).array(layout, 0, count, "a list")] if count else []
        )

    header = image.mapped_from(directory.start, name).unpack("<16x6L", 0, "its header")
    first, count, name_count, addresses, names, indexes = header
    exports = {
        # An address inside the table is that of a forwarder's text.
        f"#{ordinal}": _forwarder(image.string(address)) if address in directory else None
        for ordinal, address in enumerate(array("<L", addresses, count), first)
        if address
    }
    for address, index in zip(array("<L", names, name_count), array("<H", indexes, name_count), strict=True):
        if (ordinal := f"#{first + index}") in exports:
            exports[image.string(address)] = exports[ordinal]
    return exports


def _forwarder(text: str) -> Export:
    library, _, name = text.rpartition(".")
    return Export(name, library if library.lower().endswith((".dll", ".pyd", ".exe")) else f"{library}.dll")
