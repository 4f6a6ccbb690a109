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
    known_to_uv=False,
    no_cuda_because="NVIDIA dropped POWER in CUDA 12.5",
)
