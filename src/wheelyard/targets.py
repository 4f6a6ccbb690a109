"""The platforms that wheelyard builds for. A target is a row of data; steps read it and do not branch on its name."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from wheelyard.errors import BadInputError


@dataclass(frozen=True, kw_only=True)
class Emulation:
    """How QEMU runs a target's code."""

    qemu: str
    # The oldest CPU that the platform tag promises, so that newer instructions fail here and not for users.
    baseline_cpu: str


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    aliases: tuple[str, ...]
    system: Literal["Linux"]
    machine: str
    platform_tag: str
    sysconfig_platform: str
    zig_triple: str
    binary_format: Literal["elf"]
    repair_tool: Literal["auditwheel"]
    runner: Literal["native", "qemu"]
    emulation: Emulation | None = None
    conan_arch: str
    # The target's Python comes from conda-forge where this is set, else from Debian.
    conda_subdir: str | None = None
    debian_arch: str | None = None


def _linux(
    machine: str,
    *,
    aliases: tuple[str, ...],
    zig_arch: str,
    conan_arch: str,
    emulation: Emulation | None = None,
    conda_subdir: str | None = None,
    debian_arch: str | None = None,
) -> Target:
    return Target(
        name=f"linux-{machine}",
        aliases=(machine, f"manylinux-{machine}", *aliases),
        system="Linux",
        machine=machine,
        platform_tag=f"manylinux_2_28_{machine}",
        sysconfig_platform=f"linux-{machine}",
        zig_triple=f"{zig_arch}-linux-gnu.2.28",
        binary_format="elf",
        repair_tool="auditwheel",
        runner="qemu" if emulation else "native",
        emulation=emulation,
        conan_arch=conan_arch,
        conda_subdir=conda_subdir,
        debian_arch=debian_arch,
    )


# The one platform that the cross toolchain itself runs on.
BUILD_MACHINE = _linux(
    "x86_64",
    aliases=("amd64", "x64", "linux-amd64", "linux-64"),
    zig_arch="x86_64",
    conan_arch="x86_64",
    conda_subdir="linux-64",
)

TARGETS = (
    BUILD_MACHINE,
    _linux(
        "aarch64",
        aliases=("linux-arm64",),
        zig_arch="aarch64",
        conan_arch="armv8",
        emulation=Emulation(qemu="qemu-aarch64", baseline_cpu="cortex-a53"),
        conda_subdir="linux-aarch64",
    ),
    _linux(
        "ppc64le",
        aliases=("ppc64el", "powerpc64le", "linux-ppc64el"),
        zig_arch="powerpc64le",
        conan_arch="ppc64le",
        emulation=Emulation(qemu="qemu-ppc64le", baseline_cpu="power8"),
        debian_arch="ppc64el",
    ),
)


def _spelling(text: str) -> str:
    return re.sub(r"[-_/ ]+", "-", text.strip().lower())


_BY_SPELLING = {
    _spelling(spelling): target
    for target in TARGETS
    for spelling in (target.name, target.platform_tag, *target.aliases)
}


def find_target(text: str) -> Target:
    """The target with this name, or one of its common spellings."""
    if target := _BY_SPELLING.get(_spelling(text)):
        return target
    mend = f"Choose from: {', '.join(target.name for target in TARGETS)}."
    # A high cutoff, as windows-amd64 is no typo of linux-amd64.
    if closest := difflib.get_close_matches(_spelling(text), _BY_SPELLING, n=1, cutoff=0.8):
        mend = f"Did you mean {_BY_SPELLING[closest[0]].name!r}? {mend}"
    raise BadInputError(f"Unknown target {text!r}.", mend)


def find_targets(texts: Iterable[str]) -> tuple[Target, ...]:
    """Each named target once, in order. A text may be `all`, or a list with commas."""
    found: list[Target] = []
    for text in texts:
        for word in text.strip(", ").split(","):
            found.extend(TARGETS if _spelling(word) == "all" else [find_target(word)])
    return tuple(dict.fromkeys(found))


def target_of_wheel(platform_tags: Iterable[str]) -> Target | None:
    """The target that can install a wheel with these platform tags."""
    for tag in platform_tags:
        if tag == "any":
            return BUILD_MACHINE
        if target := _BY_SPELLING.get(_spelling(re.sub(r"^manylinux(\d+|_\d+_\d+)_", "linux_", tag))):
            return target
    return None
