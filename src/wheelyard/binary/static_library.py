"""Static libraries (`ar` archives): the CPUs of the ELF or Mach-O objects inside."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.binary.elf.image import ELF_MAGIC
from wheelyard.binary.elf.read import read_elf
from wheelyard.binary.facts import BinaryFacts, CorruptBinaryError
from wheelyard.binary.macho import read as macho
from wheelyard.binary.region import Region

MAGIC = b"!<arch>\n"

_HEADER_SIZE = 60
_NAME_FOLLOWS = b"#1/"


def read_static_library(file: Region) -> BinaryFacts | None:
    objects = {facts for part in _members(file) if (facts := _read_object(part))}
    if not objects:
        return None
    architectures = sorted({arch for facts in objects for arch in facts.architectures})
    return BinaryFacts(format=min(facts.format for facts in objects), architectures=tuple(architectures), kind="object")


def _read_object(part: Region) -> BinaryFacts | None:
    magic = part.peek(0, 4)
    if magic == ELF_MAGIC:
        return read_elf(part)
    return macho.read_macho(part) if magic in macho.BYTE_ORDERS else None


def _members(file: Region) -> Iterator[Region]:
    offset = len(MAGIC)
    while offset + _HEADER_SIZE <= file.size:
        name, size = file.unpack("16s32x10s2x", offset, "a header")
        name_size = _number(name.removeprefix(_NAME_FOLLOWS)) if name.startswith(_NAME_FOLLOWS) else 0
        offset += _HEADER_SIZE
        yield file.part(offset + name_size, _number(size) - name_size, "an object of the static library")
        offset += _number(size) + _number(size) % 2


def _number(field: bytes) -> int:
    if not field.strip().isdigit():
        raise CorruptBinaryError("Corrupt: a header of the static library has no size.")
    return int(field)
