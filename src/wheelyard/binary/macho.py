"""The headers of a macOS binary, thin or universal: its CPUs and kind."""

from __future__ import annotations

import struct

from wheelyard.binary.facts import BinaryFacts, Kind
from wheelyard.binary.region import Region

BYTE_ORDERS = {
    b"\xcf\xfa\xed\xfe": "<",
    b"\xce\xfa\xed\xfe": "<",
    b"\xfe\xed\xfa\xcf": ">",
    b"\xfe\xed\xfa\xce": ">",
}
# Each layout picks the CPU, offset and size of a slice.
_SLICE_LAYOUTS = {b"\xca\xfe\xba\xbe": ">L4x2L4x", b"\xca\xfe\xba\xbf": ">L4x2Q8x"}
MAGICS = (*BYTE_ORDERS, *_SLICE_LAYOUTS)

_CPUS = {7: "i686", 12: "armv7l", 18: "ppc", 0x1000007: "x86_64", 0x100000C: "aarch64", 0x1000012: "ppc64"}
_KINDS: dict[int, Kind] = {2: "executable", 6: "library", 8: "library"}
# Java classes share the universal magic, and have their version where the count of slices is.
_FIRST_JAVA_VERSION = 45


def read_macho(file: Region) -> BinaryFacts | None:
    magic = file.peek(0, 4)
    if magic in _SLICE_LAYOUTS:
        return _read_universal(file, _SLICE_LAYOUTS[magic])
    cpu, file_type = file.unpack(BYTE_ORDERS[magic] + "4xL4xL", 0, "the Mach-O header")
    return BinaryFacts(format="macho", architectures=(_cpu_name(cpu),), kind=_KINDS.get(file_type, "object"))


def _read_universal(file: Region, layout: str) -> BinaryFacts | None:
    count = int.from_bytes(file.peek(4, 4))
    if not 0 < count < _FIRST_JAVA_VERSION:
        return None
    architectures = set()
    kind: Kind = "object"
    for cpu, offset, size in file.part(8, count * struct.calcsize(layout), "the slice table").records(layout):
        part = file.part(offset, size, "a Mach-O slice")
        architectures.add(_cpu_name(cpu))
        # A slice may be a static library as well.
        if part.peek(0, 4) in BYTE_ORDERS and (thin := read_macho(part)):
            kind = thin.kind
    return BinaryFacts(format="macho", architectures=tuple(sorted(architectures)), kind=kind)


def _cpu_name(cpu: int) -> str:
    return _CPUS.get(cpu, f"CPU {cpu:#x}")
