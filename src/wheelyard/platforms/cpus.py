"""The CPUs that targets have, as each tool spells them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Cpu:
    # As Linux reports it.
    name: str
    bits: Literal[32, 64] = 64
    byte_order: Literal["little", "big"] = "little"
    # At the start of a compiler's triple.
    triple: str
    # The spellings of those that differ from the triple's or from Linux's.
    zig: str | None = None
    rust: str | None = None
    qemu: str | None = None
    # In Debian's multiarch folders, the names of extension modules, and musl's loader.
    multiarch: str | None = None
    # What follows `gnu` or `musl` in a triple.
    abi: str = ""
    conan: str
    meson_family: str
    debian: str
    docker: str
    elf_machine: int
    # For QEMU: the oldest model that a Linux tag promises, so that newer instructions fail here and not for users.
    baseline: str | None = None
    # The name and the model of a level that some projects ask for on purpose.
    next_level: tuple[str, str] | None = None
    # Whether common Linux kernels for it have 64 KiB pages.
    has_large_pages: bool = False
    # Whether QEMU must play that model in a container too.
    baseline_in_containers: bool = False
    known_to_uv: bool = True
    no_cuda_because: str | None = None
    # The CPUs that one of Apple's universal binaries has code for.
    slices: tuple[Cpu, ...] = ()


X86_64 = Cpu(
    name="x86_64",
    triple="x86_64",
    conan="x86_64",
    meson_family="x86_64",
    debian="amd64",
    docker="amd64",
    elf_machine=62,
    # It has SSE3 too, which conda-forge's Python needs.
    baseline="qemu64,-cx16,-lahf-lm",
    next_level=("x86-64-v2", "Nehalem"),
)
AARCH64 = Cpu(
    name="aarch64",
    triple="aarch64",
    conan="armv8",
    meson_family="aarch64",
    debian="arm64",
    docker="arm64",
    elf_machine=183,
    baseline="cortex-a53",
    has_large_pages=True,
    # On QEMU 7.2's default CPU, OpenBLAS picks SME code and gets wrong answers.
    baseline_in_containers=True,
)
PPC64LE = Cpu(
    name="ppc64le",
    triple="powerpc64le",
    conan="ppc64le",
    meson_family="ppc64",
    debian="ppc64el",
    docker="ppc64le",
    elf_machine=21,
    # Newer container images need more than this.
    baseline="power8",
    has_large_pages=True,
    known_to_uv=False,
    no_cuda_because="NVIDIA dropped POWER in CUDA 12.5",
)
_NO_32_BIT_CUDA = "NVIDIA has no toolkit for 32-bit systems"
_NEVER_CUDA = "NVIDIA has no toolkit for this CPU"
ARMV7L = Cpu(
    name="armv7l",
    bits=32,
    triple="armv7l",
    zig="arm",
    rust="armv7",
    qemu="arm",
    multiarch="arm",
    abi="eabihf",
    conan="armv7hf",
    meson_family="arm",
    debian="armhf",
    docker="arm/v7",
    elf_machine=40,
    # A Raspberry Pi 2's. The tag does not promise NEON.
    baseline="cortex-a7,neon=off",
    known_to_uv=False,
    no_cuda_because=_NO_32_BIT_CUDA,
)
I686 = Cpu(
    name="i686",
    bits=32,
    triple="i686",
    zig="x86",
    qemu="i386",
    multiarch="i386",
    conan="x86",
    meson_family="x86",
    debian="i386",
    docker="386",
    elf_machine=3,
    # It has SSE2, which the manylinux images take for granted.
    baseline="qemu32",
    known_to_uv=False,
    no_cuda_because=_NO_32_BIT_CUDA,
)
S390X = Cpu(
    name="s390x",
    byte_order="big",
    triple="s390x",
    conan="s390x",
    meson_family="s390x",
    debian="s390x",
    docker="s390x",
    elf_machine=22,
    # QEMU plays no real model in full.
    baseline="qemu",
    known_to_uv=False,
    no_cuda_because=_NEVER_CUDA,
)
RISCV64 = Cpu(
    name="riscv64",
    triple="riscv64",
    rust="riscv64gc",
    conan="riscv64",
    meson_family="riscv64",
    debian="riscv64",
    docker="riscv64",
    elf_machine=243,
    # RV64GC, with no later extension.
    baseline="sifive-u54",
    known_to_uv=False,
    no_cuda_because=_NEVER_CUDA,
)
# No compiler is given this one: each slice is built by itself.
UNIVERSAL2 = replace(X86_64, name="universal2", conan="armv8|x86_64", known_to_uv=False, slices=(X86_64, AARCH64))
