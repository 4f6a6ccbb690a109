"""Telling binaries by their first bytes."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import IO

from wheelyard.binary import static_library
from wheelyard.binary.elf.image import ELF_MAGIC
from wheelyard.binary.elf.read import read_elf
from wheelyard.binary.facts import BinaryFacts
from wheelyard.binary.macho import read as macho
from wheelyard.binary.pe.headers import PE_MAGIC
from wheelyard.binary.pe.read import read_pe
from wheelyard.binary.region import Region

_READERS: dict[bytes, Callable[[Region], BinaryFacts | None]] = {
    ELF_MAGIC: read_elf,
    PE_MAGIC: read_pe,
    static_library.MAGIC: static_library.read_static_library,
    **dict.fromkeys(macho.MAGICS, macho.read_macho),
}
MAGIC_SIZE = max(map(len, _READERS))


def may_be_binary(start: bytes) -> bool:
    """Whether a file with these first MAGIC_SIZE bytes is worth giving to `read_binary`."""
    return start.startswith(tuple(_READERS))


def read_binary(file: IO[bytes]) -> BinaryFacts | None:
    """The facts of a seekable file, or None if it is not code for a host CPU.

    Raises CorruptBinaryError, a BadInputError, if it is a damaged binary.
    """
    whole = Region(file, 0, file.seek(0, os.SEEK_END), "the file")
    start = whole.peek(0, MAGIC_SIZE)
    return next((reader(whole) for magic, reader in _READERS.items() if start.startswith(magic)), None)
