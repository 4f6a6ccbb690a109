"""The facts of an ELF file."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from elftools.elf.enums import ENUM_DT_FLAGS_1

from wheelyard.binary.elf.dynamic import DynamicSection
from wheelyard.binary.elf.image import ElfImage
from wheelyard.binary.elf.notes import android_api, arm_architecture
from wheelyard.binary.facts import BinaryFacts, CorruptBinaryError, ElfFacts, python_modules
from wheelyard.binary.region import Region

_ARCHITECTURES = {
    ("EM_X86_64", 64, "<"): "x86_64",
    ("EM_386", 32, "<"): "i686",
    ("EM_AARCH64", 64, "<"): "aarch64",
    ("EM_ARM", 32, "<"): "armv7l",
    ("EM_PPC64", 64, "<"): "ppc64le",
    ("EM_PPC64", 64, ">"): "ppc64",
    ("EM_S390", 64, ">"): "s390x",
    ("EM_RISCV", 64, "<"): "riscv64",
    ("EM_LOONGARCH", 64, "<"): "loongarch64",
}
# Code that the host hands to a device or to the kernel. In order: no machine, AVR, Xtensa, MSP430,
# Hexagon, CUDA, Intel graphics, AMD graphics, BPF.
_DEVICE_MACHINES = frozenset({0, 83, 94, 105, 164, 190, 205, 224, 247})

_EXECUTE = 1
_PROPERTY_NOTE = (b"GNU\0", 5)
_X86_ISA_NEEDED = 0xC0008002
_MAX_NOTE_BYTES = 2**16


def read_elf(file: Region) -> BinaryFacts | None:
    image = ElfImage(file)
    (machine,) = file.unpack(image.byte_order + "H", 18, "the ELF header")
    if machine in _DEVICE_MACHINES or image.header.e_type == "ET_CORE":
        return None
    architectures = (_architecture(image),)
    if image.header.e_type == "ET_REL" or _is_debug_information(image):
        return BinaryFacts(format="elf", architectures=architectures, kind="object")
    _check_loadable(image)

    dynamic = DynamicSection(image)
    interpreters = [image.content(header, "the loader's name") for header in image.headers_of("PT_INTERP")]
    interpreter = interpreters[0].string(0) if interpreters else None
    imports, exports = dynamic.symbols()
    stacks = image.headers_of("PT_GNU_STACK")
    return BinaryFacts(
        format="elf",
        architectures=architectures,
        kind="executable" if _is_executable(image, dynamic) else "library",
        needed=tuple(dynamic.names("DT_NEEDED")),
        python_modules=python_modules(exports),
        elf=ElfFacts(
            segments=image.segments,
            interpreter=interpreter,
            soname=next(iter(dynamic.names("DT_SONAME")), None),
            rpath=_search_path(dynamic, "DT_RPATH"),
            runpath=_search_path(dynamic, "DT_RUNPATH"),
            version_needs=tuple(dynamic.version_needs()),
            x86_64_level=_x86_64_level(image) if architectures == ("x86_64",) else 1,
            flags=image.header.e_flags,
            arm_architecture=arm_architecture(image) if architectures == ("armv7l",) else None,
            android_api=android_api(image),
            executable_stack=bool(stacks[-1].p_flags & _EXECUTE) if stacks else None,
            versions=frozenset(dynamic.defined_versions()),
            imports=imports,
            exports=exports,
        ),
    )


def _architecture(image: ElfImage) -> str:
    machine = image.header.e_machine
    name = machine.removeprefix("EM_").lower() if isinstance(machine, str) else f"machine {machine}"
    endian = "little" if image.byte_order == "<" else "big"
    other = f"{name} ({image.bits}-bit, {endian}-endian)"
    return _ARCHITECTURES.get((machine, image.bits, image.byte_order), other)


def _is_debug_information(image: ElfImage) -> bool:
    """`objcopy --only-keep-debug` keeps the program headers and empties what they point at."""
    return any(header.p_memsz and not header.p_filesz for header in image.headers_of("PT_DYNAMIC"))


def _check_loadable(image: ElfImage) -> None:
    if image.header.e_type not in ("ET_EXEC", "ET_DYN"):
        raise CorruptBinaryError(f"Corrupt: the ELF header has the unknown file type {image.header.e_type}.")
    if not image.segments:
        raise CorruptBinaryError("Corrupt: the ELF file has no segment to load.")
    for header in image.headers_of("PT_LOAD"):
        image.content(header, "a loaded segment")


def _is_executable(image: ElfImage, dynamic: DynamicSection) -> bool:
    if image.header.e_type == "ET_EXEC":
        return True
    if any(flags & ENUM_DT_FLAGS_1["DF_1_PIE"] for flags in dynamic.values("DT_FLAGS_1")):
        return True
    # Older linkers set no flag. A loader's name alone is not enough: libraries like libc have one too.
    return bool(image.headers_of("PT_INTERP") and dynamic.values("DT_DEBUG"))


def _search_path(dynamic: DynamicSection, tag: str) -> tuple[str, ...]:
    return tuple(folder for path in dynamic.names(tag) for folder in path.split(":"))


def _x86_64_level(image: ElfImage) -> int:
    """The level that the file's notes demand: bit 0 is the baseline, bit 1 is x86-64-v2, and so on."""
    level = 1
    for properties in _property_notes(image):
        offset = 0
        while offset + 12 <= len(properties):
            kind, size, value = struct.unpack_from("<3L", properties, offset)
            if kind == _X86_ISA_NEEDED:
                level = max(level, value.bit_length())
            offset += 8 + _round_up(size, 8)
    return level


def _property_notes(image: ElfImage) -> Iterator[bytes]:
    # Like the loader, pass over notes that make no sense: patchelf leaves stale note headers behind.
    for header in image.headers_of("PT_GNU_PROPERTY") + image.headers_of("PT_NOTE"):
        if header.p_align != 8:
            continue
        notes, offset = image.file.peek(header.p_offset, min(header.p_filesz, _MAX_NOTE_BYTES)), 0
        while offset + 12 <= len(notes):
            name_size, size, kind = struct.unpack_from("<3L", notes, offset)
            start = _round_up(offset + 12 + name_size, 8)
            if (notes[offset + 12 : offset + 12 + name_size], kind) == _PROPERTY_NOTE:
                yield notes[start : start + size]
            offset = _round_up(start + size, 8)


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
