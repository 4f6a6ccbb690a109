"""The platforms that wheelyard builds for. A target is a row of data; steps read it and do not branch on its name."""

from __future__ import annotations

import difflib
import platform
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
    # `system` and `machine` are what the target's `platform` module says; `cpu` is the Linux name.
    system: Literal["Linux", "Darwin", "Windows"]
    machine: str
    cpu: str
    platform_tag: str
    sysconfig_platform: str
    zig_triple: str
    binary_format: Literal["elf", "macho", "pe"]
    repair_tool: Literal["auditwheel", "delocate", "delvewheel"]
    runner: Literal["native", "qemu", "wine"] | None
    emulation: Emulation | None = None
    conan_settings: tuple[str, ...]
    uv_platform: str | None
    # The target's Python comes from conda-forge where this is set, else from Debian.
    conda_subdir: str | None = None
    debian_arch: str | None = None
    # What builds for the target expect to find in their environment.
    build_variables: tuple[tuple[str, str], ...] = ()
    # What makes a shared library an extension module.
    module_link_flags: str = "-shared"
    no_cuda_because: str | None = None

    @property
    def sys_platform(self) -> str:
        return {"Linux": "linux", "Darwin": "darwin", "Windows": "win32"}[self.system]


def _linux(
    machine: str,
    *,
    aliases: tuple[str, ...],
    zig_arch: str,
    conan_arch: str,
    emulation: Emulation | None = None,
    conda_subdir: str | None = None,
    debian_arch: str | None = None,
    known_to_uv: bool = True,
    no_cuda_because: str | None = None,
) -> Target:
    return Target(
        name=f"linux-{machine}",
        aliases=(machine, f"manylinux-{machine}", *aliases),
        system="Linux",
        machine=machine,
        cpu=machine,
        platform_tag=f"manylinux_2_28_{machine}",
        sysconfig_platform=f"linux-{machine}",
        zig_triple=f"{zig_arch}-linux-gnu.2.28",
        binary_format="elf",
        repair_tool="auditwheel",
        runner="qemu" if emulation else "native",
        emulation=emulation,
        conan_settings=("os=Linux", f"arch={conan_arch}"),
        uv_platform=f"{machine}-manylinux_2_28" if known_to_uv else None,
        conda_subdir=conda_subdir,
        debian_arch=debian_arch,
        no_cuda_because=no_cuda_because,
    )


def _macos(machine: str, *, cpu: str, aliases: tuple[str, ...], conan_arch: str, conda_subdir: str) -> Target:
    oldest = "11.0"
    return Target(
        name=f"macos-{machine}",
        aliases=(f"macosx-{machine}", f"darwin-{machine}", f"osx-{machine}", conda_subdir, *aliases),
        system="Darwin",
        machine=machine,
        cpu=cpu,
        platform_tag=f"macosx_{oldest.replace('.', '_')}_{machine}",
        sysconfig_platform=f"macosx-{oldest}-{machine}",
        zig_triple=f"{cpu}-macos.{oldest}",
        binary_format="macho",
        repair_tool="delocate",
        runner=None,
        conan_settings=("os=Macos", f"os.version={oldest}", f"arch={conan_arch}"),
        uv_platform=f"{cpu}-apple-darwin",
        conda_subdir=conda_subdir,
        build_variables=(("MACOSX_DEPLOYMENT_TARGET", oldest),),
        module_link_flags="-shared -undefined dynamic_lookup",
        no_cuda_because="NVIDIA's last toolkit for macOS was 10.2, and macOS 11 has no driver",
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
        known_to_uv=False,
        no_cuda_because="NVIDIA dropped POWER in CUDA 12.5",
    ),
    _macos(
        "arm64", cpu="aarch64", aliases=("macos-aarch64", "apple-silicon"), conan_arch="armv8", conda_subdir="osx-arm64"
    ),
    _macos("x86_64", cpu="x86_64", aliases=("macos-amd64", "macos-intel"), conan_arch="x86_64", conda_subdir="osx-64"),
    Target(
        name="windows-amd64",
        aliases=("windows", "windows-x86_64", "windows-x64", "win64", "win-64"),
        system="Windows",
        machine="AMD64",
        cpu="x86_64",
        platform_tag="win_amd64",
        sysconfig_platform="win-amd64",
        zig_triple="x86_64-windows-gnu",
        binary_format="pe",
        repair_tool="delvewheel",
        runner="wine",
        conan_settings=("os=Windows", "arch=x86_64"),
        uv_platform="x86_64-pc-windows-msvc",
        conda_subdir="win-64",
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
    # A high cutoff, as freebsd-amd64 is no typo of linux-amd64.
    if closest := difflib.get_close_matches(_spelling(text), _BY_SPELLING, n=1, cutoff=0.8):
        mend = f"Did you mean {_BY_SPELLING[closest[0]].name!r}? {mend}"
    raise BadInputError(f"Unknown target {text!r}.", mend)


def host_target() -> Target | None:
    """The platform that this Python runs on, if it is a target."""
    here = (platform.system(), platform.machine())
    return next((target for target in TARGETS if (target.system, target.machine) == here), None)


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
        general = re.sub(r"^manylinux(\d+|_\d+_\d+)_", "linux_", tag)
        general = re.sub(r"^macosx_\d+_\d+_", "macos_", general).replace("universal2", "arm64")
        if target := _BY_SPELLING.get(_spelling(general)):
            return target
    return None
