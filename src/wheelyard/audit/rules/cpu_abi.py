"""Code for 32-bit Arm and for RISC-V passes numbers as the tag's systems do, and needs no newer CPU."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.subject import Subject

_ARM_SOFT_FLOAT, _ARM_EABI_SHIFT, _ARM_EABI = 0x200, 24, 5
_RISCV_FLOAT, _RISCV_DOUBLE = 0x6, 0x4
_ARMV8 = 14


def check_float_abi(subject: Subject) -> Iterator[Finding]:
    # A plain linux_ tag says nothing of it.
    for view in (view for view in subject.linux_views if view.oldest.libc):
        for member, elf in view.elf.items():
            if view.binaries[member].kind == "executable" and not elf.interpreter:
                continue
            if view.arch == "armv7l" and (elf.flags & _ARM_SOFT_FLOAT or elf.flags >> _ARM_EABI_SHIFT != _ARM_EABI):
                wanted, flag = "hard-float EABI 5", "-mfloat-abi=hard"
            elif view.arch == "riscv64" and elf.flags & _RISCV_FLOAT != _RISCV_DOUBLE:
                wanted, flag = "double-float ABI", "-mabi=lp64d"
            else:
                continue
            message = f"{member} is not built for the {wanted}, which the systems of {view.oldest.tag} have."
            yield Finding("float-abi", "error", member, message, f"Build it with {flag}.")


def check_arm_level(subject: Subject) -> Iterator[Finding]:
    for view in (view for view in subject.linux_views if view.oldest.tag.endswith("armv7l")):
        for member, elf in view.elf.items():
            if (elf.arm_architecture or 0) >= _ARMV8:
                # A linker records the newest of its inputs, which may be code that is chosen at run time.
                message = f"{member} is marked as having Armv8 code, but {view.oldest.tag} is installed on Armv7 CPUs."
                yield Finding("cpu-level", subject.doubt, member, message, "Build it with -march=armv7-a.")
