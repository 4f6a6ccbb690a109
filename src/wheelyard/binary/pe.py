"""The header of a Windows binary: its CPU and kind."""

from __future__ import annotations

from wheelyard.binary.facts import BinaryFacts
from wheelyard.binary.region import Region

MAGIC = b"MZ"

_MACHINES = {0x14C: "i686", 0x1C4: "armv7l", 0x8664: "x86_64", 0xAA64: "aarch64"}
_HEADER_POINTER = 0x3C
_DLL_FLAG = 0x2000


def read_pe(file: Region) -> BinaryFacts | None:
    header = int.from_bytes(file.peek(_HEADER_POINTER, 4), "little")
    # Plain text may start with "MZ" too.
    if file.peek(header, 4) != b"PE\0\0":
        return None
    machine, flags = file.unpack("<H16xH", header + 4, "the PE header")
    return BinaryFacts(
        format="pe",
        architectures=(_MACHINES.get(machine, f"machine {machine:#x}"),),
        kind="library" if flags & _DLL_FLAG else "executable",
    )
