"""The facts of a macOS binary, thin or universal."""

from __future__ import annotations

from wheelyard.binary.facts import BinaryFacts, CorruptBinaryError, Kind, MachOSlice
from wheelyard.binary.macho.slice import read_slice
from wheelyard.binary.region import Region

BYTE_ORDERS = {
    b"\xcf\xfa\xed\xfe": "<",
    b"\xce\xfa\xed\xfe": "<",
    b"\xfe\xed\xfa\xcf": ">",
    b"\xfe\xed\xfa\xce": ">",
}
# Each layout picks the CPU, its subtype, and the offset and size of a slice.
_SLICE_LAYOUTS = {b"\xca\xfe\xba\xbe": ">4L4x", b"\xca\xfe\xba\xbf": ">2L2Q8x"}
MAGICS = (*BYTE_ORDERS, *_SLICE_LAYOUTS)

_CPUS = {7: "i686", 12: "armv7l", 18: "ppc", 0x1000007: "x86_64", 0x100000C: "aarch64", 0x1000012: "ppc64"}
# Subtypes that an ordinary process, or an older CPU, does not load.
_SPECIAL_CPUS = {(0x100000C, 2): "arm64e", (0x1000007, 8): "x86_64h"}
_KINDS: dict[int, Kind] = {2: "executable", 6: "library", 8: "library"}
# Java classes share the universal magic, and have their version where the count of slices is.
_FIRST_JAVA_VERSION = 45
_STATIC_LIBRARY = b"!<arch>\n"


def read_macho(file: Region) -> BinaryFacts | None:
    magic = file.peek(0, 4)
    if magic in _SLICE_LAYOUTS:
        return _read_universal(file, _SLICE_LAYOUTS[magic])
    cpu, subtype, file_type = file.unpack(BYTE_ORDERS[magic] + "4x3L", 0, "the Mach-O header")
    arch, kind = _cpu_name(cpu, subtype), _KINDS.get(file_type, "object")
    return _facts({arch}, kind, [] if kind == "object" else [read_slice(file, BYTE_ORDERS[magic], arch)])


def _read_universal(file: Region, layout: str) -> BinaryFacts | None:
    count = int.from_bytes(file.peek(4, 4))
    if not 0 < count < _FIRST_JAVA_VERSION:
        return None
    architectures = set()
    slices: list[MachOSlice] = []
    kind: Kind = "object"
    for cpu, subtype, offset, size in file.array(layout, 8, count, "the slice table"):
        part, arch = file.part(offset, size, "a Mach-O slice"), _cpu_name(cpu, subtype)
        architectures.add(arch)
        if part.peek(0, 4) in BYTE_ORDERS and (thin := read_macho(part)):
            if thin.arch != arch:
                raise CorruptBinaryError(f"Corrupt: the slice for {arch} has {thin.arch} code.")
            kind = thin.kind if thin.slices else kind
            slices += thin.slices
        elif part.peek(0, len(_STATIC_LIBRARY)) != _STATIC_LIBRARY:
            raise CorruptBinaryError(f"Corrupt: the slice for {arch} is not Mach-O code.")
    return _facts(architectures, kind, slices)


def _facts(architectures: set[str], kind: Kind, slices: list[MachOSlice]) -> BinaryFacts:
    return BinaryFacts(
        format="macho",
        architectures=tuple(sorted(architectures)),
        kind=kind,
        needed=tuple(dict.fromkeys(dylib.name for each in slices for dylib in each.dylibs)),
        python_modules=tuple(sorted({module for each in slices for module in each.python_modules})),
        slices=tuple(slices),
    )


def _cpu_name(cpu: int, subtype: int) -> str:
    # The subtype's top byte has flags.
    return _SPECIAL_CPUS.get((cpu, subtype & 0xFFFFFF)) or _CPUS.get(cpu, f"CPU {cpu:#x}")
