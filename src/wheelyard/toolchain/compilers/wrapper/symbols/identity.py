"""The bytes by which a debugger matches a binary with its symbols: a build ID, a UUID, or a PDB's GUID."""

import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

_PT_NOTE, _NT_GNU_BUILD_ID, _LC_UUID, _CODEVIEW = 4, 3, 0x1B, 2
# Its place in the optional header of a 32-bit and of a 64-bit file.
_DEBUG_DIRECTORY = {0x10B: 144, 0x20B: 160}


class Identity(NamedTuple):
    format: Literal["elf", "macho", "pe"]
    # Where it is in the file.
    place: slice
    # For PE: the offsets of the time stamps, which the linker derives from it, and the age and name of the PDB.
    stamps: tuple[int, ...] = ()
    age: int = 0
    pdb: str = ""


def find_identity(data: bytes | bytearray) -> Identity | None:
    """None for a file that has none, or is no program or library."""
    try:
        if data.startswith(b"\x7fELF"):
            return next(_in_elf(data), None)
        if data.startswith(b"\xcf\xfa\xed\xfe"):
            return next(_in_macho(data), None)
        return next(_in_pe(data), None) if data.startswith(b"MZ") else None
    except (struct.error, ValueError, OverflowError):
        return None


def _in_elf(data: bytes | bytearray) -> Iterator[Identity]:
    order = ">" if data[5:6] == b"\x02" else "<"
    header, segment = ("32xQ14xHH", "I4xQ16xQ8xQ") if data[4:5] == b"\x02" else ("28xI10xHH", "II8xI8xI")
    table, entry_size, count = struct.unpack_from(order + header, data)
    for number in range(count):
        kind, start, size, alignment = struct.unpack_from(order + segment, data, table + number * entry_size)
        at, step = start, 8 if alignment == 8 else 4
        while kind == _PT_NOTE and at < start + size:
            name_size, value_size, note = struct.unpack_from(f"{order}III", data, at)
            value = at + 12 + name_size + -(12 + name_size) % step
            if note == _NT_GNU_BUILD_ID and data[at + 12 : at + 12 + name_size] == b"GNU\0":
                yield Identity("elf", slice(value, value + value_size))
            at = value + value_size + -value_size % step


def _in_macho(data: bytes | bytearray) -> Iterator[Identity]:
    at = 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        command, size = struct.unpack_from("<II", data, at)
        if command == _LC_UUID:
            yield Identity("macho", slice(at + 8, at + 24))
        at += max(size, 8)


def _in_pe(data: bytes | bytearray) -> Iterator[Identity]:
    (header,) = struct.unpack_from("<I", data, 0x3C)
    signature, sections, optional_size, magic = struct.unpack_from("<4s2xH12xH2xH", data, header)
    if signature != b"PE\0\0" or magic not in _DEBUG_DIRECTORY:
        return
    address, size = struct.unpack_from("<II", data, header + 24 + _DEBUG_DIRECTORY[magic])
    for number in range(sections):
        start, length, offset = struct.unpack_from("<12xIII", data, header + 24 + optional_size + 40 * number)
        if start <= address < start + length:
            entries = range(offset + address - start, offset + address - start + min(size, length), 28)
            for entry in entries:
                kind, record = struct.unpack_from("<12xI8xI", data, entry)
                if kind == _CODEVIEW and data[record : record + 4] == b"RSDS":
                    path = data[record + 24 : data.index(0, record + 24)].decode(errors="surrogateescape")
                    yield Identity(
                        "pe",
                        slice(record + 4, record + 20),
                        stamps=(header + 8, *(each + 4 for each in entries)),
                        age=struct.unpack_from("<I", data, record + 20)[0],
                        pdb=path.replace("\\", "/").rpartition("/")[2],
                    )
