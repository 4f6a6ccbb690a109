"""Letting Debian's glibc run on the POWER8 that QEMU plays.

glibc reads the floating-point status with POWER9's forms of `mffs`, as a real POWER8 takes each for plain `mffs`.
Debian 12's QEMU raises SIGILL instead, and so could not run even `math.sin`.
"""

from __future__ import annotations

import shutil
from array import array
from pathlib import Path

from elftools.elf.elffile import ELFFile

_OPCODE, _MFFS, _FORM = 0xFC0007FE, 0xFC00048E, 0x001FF800


def use_plain_mffs(root: Path) -> None:
    for name in ("libc.so.6", "libm.so.6"):
        for library in root.glob(f"lib/powerpc64le-*/{name}"):
            # On a newer CPU, the loader looks here first.
            originals = library.parent / "glibc-hwcaps/power9"
            originals.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, originals)
            with library.open("r+b") as file:
                text = ELFFile(file).get_section_by_name(".text")
                assert text
                words = (word & ~_FORM if word & _OPCODE == _MFFS else word for word in array("I", text.data()))
                file.seek(text["sh_offset"])
                file.write(array("I", words))
