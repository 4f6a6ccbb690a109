"""What an ELF file says of the machine that it was built for. No loader reads it, so what makes no sense is ignored."""

from __future__ import annotations

import struct
from contextlib import suppress

from wheelyard.binary.cursor import Cursor
from wheelyard.binary.elf.image import ElfImage
from wheelyard.binary.facts import CorruptBinaryError

_MAX_BYTES = 2**12
_ARM_ATTRIBUTES, _SECTION_HEADER = 0x70000003, "<4xL8x2L16x"
# After the format's letter and a length: the vendor, and the tag of attributes that cover the whole file.
_PUBLIC_FILE_ATTRIBUTES = b"aeabi\0\1"
_CPU_RAW_NAME, _CPU_NAME, _CPU_ARCH, _COMPATIBILITY = 4, 5, 6, 32
_ANDROID_NOTE = struct.pack("<L", 1) + b"Android\0"


def arm_architecture(image: ElfImage) -> int | None:
    """Tag_CPU_arch, of Arm's "Addenda to the ABI": 10 is Armv7, and 14 is Armv8."""
    with suppress(CorruptBinaryError):
        headers = image.file.array(_SECTION_HEADER, image.header.e_shoff, image.header.e_shnum, "the sections")
        for kind, offset, size in headers:
            data = image.file.peek(offset, min(size, _MAX_BYTES)) if kind == _ARM_ATTRIBUTES else b""
            if data[5:].startswith(_PUBLIC_FILE_ATTRIBUTES):
                return _cpu_arch(Cursor(data[5 + len(_PUBLIC_FILE_ATTRIBUTES) + 4 :], "the attributes"))
    return None


def _cpu_arch(attributes: Cursor) -> int:
    while (tag := attributes.number()) != _CPU_ARCH:
        is_text = tag in (_CPU_RAW_NAME, _CPU_NAME) or (tag > _COMPATIBILITY and tag % 2)
        if not is_text:
            attributes.number()
        if is_text or tag == _COMPATIBILITY:
            attributes.string()
    return attributes.number()


def android_api(image: ElfImage) -> int | None:
    """The API level that the NDK linked it for."""
    for header in image.headers_of("PT_NOTE"):
        notes = image.file.peek(header.p_offset, min(header.p_filesz, _MAX_BYTES))
        if len(level := notes.partition(_ANDROID_NOTE)[2][:4]) == 4:
            return int.from_bytes(level, "little")
    return None
