"""The CPUs that targets have, as each tool spells them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Cpu:
    # As Linux reports it.
    name: str
    bits: Literal[32, 64] = 64
    byte_order: Literal["little", "big"] = "little"
    # At the start of a compiler's triple.
    triple: str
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
