"""The platforms that wheelyard builds for. A new one is a row here, and steps ask it for what they need."""

from __future__ import annotations

import difflib
import platform
import re
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal

from wheelyard.errors import BadInputError
from wheelyard.platforms.cpus import AARCH64, ARMV7L, I686, PPC64LE, RISCV64, S390X, UNIVERSAL2, X86_64, Cpu
from wheelyard.platforms.floors import FIRST_APPLE_SILICON, Floor
from wheelyard.platforms.systems import GLIBC, LIBSYSTEM, LINUX, MACOS, MUSL, UCRT, WINDOWS, Libc, System


@dataclass(frozen=True)
class Target:
    cpu: Cpu
    system: System
    libc: Libc
    # The oldest version of its C library, which is the system's on macOS and Windows, that its wheels run on.
    # A job may have another, and its target is still the same one: what is kept for a target must also go by this.
    floor: Floor = field(compare=False)
    # Where conda-forge has its Pythons.
    conda_subdir: str | None
    # Other spellings than its name and its tags, with spaces between.
    aliases: str = ""

    @property
    def name(self) -> str:
        return self._spell(self.libc.target_name)

    @property
    def machine(self) -> str:
        """What its `platform.machine()` says."""
        return dict(self.system.machines).get(self.cpu, self.cpu.name)

    @property
    def platform_tag(self) -> str:
        return self._spell(self.libc.platform_tag)

    @property
    def default_floor(self) -> Floor:
        return find_target(self.name).floor

    @property
    def platform_tags(self) -> tuple[str, ...]:
        """Those in a wheel's name. Scripts that look for the default's tag find it beside an older glibc's."""
        if self.libc != GLIBC or self.floor >= self.default_floor:
            return (self.platform_tag,)
        legacy = [f"manylinux2014_{self.machine}"] if self.floor == (2, 17) else []
        return (*legacy, self.platform_tag, find_target(self.name).platform_tag)

    @property
    def family_tag(self) -> str:
        return self._spell(self.libc.family_tag)

    @property
    def sysconfig_platform(self) -> str:
        return self._spell(self.system.sysconfig_platform)

    @property
    def zig_triple(self) -> str:
        return self._spell(self.libc.zig_triple)

    @property
    def gnu_triple(self) -> str:
        return f"{self.cpu.triple}-{self._spell(self.libc.gnu_system)}"

    @property
    def rust_triple(self) -> str:
        return f"{self.cpu.rust or self.cpu.triple}-{self._spell(self.libc.rust_system)}"

    @property
    def slices(self) -> tuple[Target, ...]:
        """The targets that a universal one's wheel is made of, each with its floor. Any other is its own."""
        found = (each for cpu in self.cpu.slices for each in TARGETS if (each.cpu, each.libc) == (cpu, self.libc))
        lowest = {AARCH64: FIRST_APPLE_SILICON}
        return tuple(replace(each, floor=max(self.floor, lowest.get(each.cpu, (0, 0)))) for each in found) or (self,)

    @property
    def uv_platform(self) -> str | None:
        """For what only tests a wheel, so at the default floor: many packages have no wheel for an older one."""
        is_known = self.cpu.known_to_uv or self.system == WINDOWS
        return find_target(self.name)._spell(self.libc.uv_platform) if is_known else None

    @property
    def conan_settings(self) -> tuple[str, ...]:
        settings = (*self.system.conan_settings, ("arch", self.cpu.conan))
        return tuple(f"{name}={self._spell(value)}" for name, value in settings)

    @property
    def build_variables(self) -> dict[str, str]:
        return {name: self._spell(value) for name, value in self.system.build_variables}

    @property
    def markers(self) -> dict[str, str]:
        """PEP 508's, on the oldest system that its wheels run on."""
        return {
            "os_name": self.system.os_name,
            "platform_machine": self.machine,
            # Markers compare it as a version; elsewhere it is not known.
            "platform_release": f"{_darwin_of(self.floor)}.0.0" if self.system == MACOS else "",
            "platform_system": self.system.name,
            "platform_version": "",
            "sys_platform": self.system.sys_platform,
        }

    @property
    def runs_by(self) -> Literal["native", "loader", "qemu", "wine"] | None:
        """How the build machine runs its code. With another C library's `loader`, it needs no emulator."""
        if self.system == WINDOWS and self.cpu == I686:
            # No Python for it is to be had.
            return None
        if (self.cpu, self.libc) == (BUILD_MACHINE.cpu, MUSL):
            return "loader"
        return "native" if self == BUILD_MACHINE else self.system.emulator

    @property
    def no_cuda_because(self) -> str | None:
        if (self.system, self.cpu) == (WINDOWS, AARCH64):
            return "wheelyard has no toolkit for Windows on Arm"
        return self.system.no_cuda_because or self.libc.no_cuda_because or self.cpu.no_cuda_because

    def _spell(self, template: str) -> str:
        cpu = {"cpu": self.cpu.name, "triple": self.cpu.triple, "machine": self.machine, "lower": self.machine.lower()}
        cpu |= {"zig": self.cpu.zig or self.cpu.triple, "abi": self.cpu.abi}
        regular = template.format(**cpu, major=self.floor[0], minor=self.floor[1])
        return dict(self.system.irregular).get(regular, regular)


def _darwin_of(macos: Floor) -> int:
    major, minor = macos
    return minor + 4 if major == 10 else major + 9 if major < 26 else major - 1


# The one platform that the cross toolchain itself runs on.
BUILD_MACHINE = Target(X86_64, LINUX, GLIBC, (2, 28), "linux-64", "x86_64 amd64 x64 linux-amd64")
# What `all` means. Users' workflows hold that word, so no target is ever added to it.
MAIN_TARGETS = (
    BUILD_MACHINE,
    Target(AARCH64, LINUX, GLIBC, (2, 28), "linux-aarch64", "aarch64 linux-arm64"),
    Target(PPC64LE, LINUX, GLIBC, (2, 28), None, "ppc64le ppc64el powerpc64le linux-ppc64el"),
    Target(AARCH64, MACOS, LIBSYSTEM, (11, 0), "osx-arm64", "darwin-arm64 macos-aarch64 apple-silicon"),
    Target(X86_64, MACOS, LIBSYSTEM, (11, 0), "osx-64", "darwin-x86_64 osx-x86_64 macos-amd64 macos-intel"),
    Target(X86_64, WINDOWS, UCRT, (10, 0), "win-64", "windows windows-x86_64 windows-x64 win64"),
)
TARGETS = (
    *MAIN_TARGETS,
    Target(ARMV7L, LINUX, GLIBC, (2, 31), None, "armv7l armv7 armhf linux-armv7 linux-armhf linux-arm-v7"),
    Target(I686, LINUX, GLIBC, (2, 28), None, "i686 i386 linux-i386 linux-386 linux-x86"),
    Target(S390X, LINUX, GLIBC, (2, 28), None, "s390x"),
    Target(RISCV64, LINUX, GLIBC, (2, 39), None, "riscv64"),
    Target(X86_64, LINUX, MUSL, (1, 2), None, "musllinux-amd64"),
    Target(AARCH64, LINUX, MUSL, (1, 2), None, "musllinux-arm64"),
    *(Target(cpu, LINUX, MUSL, (1, 2), None) for cpu in (PPC64LE, ARMV7L, I686, S390X, RISCV64)),
    Target(UNIVERSAL2, MACOS, LIBSYSTEM, (11, 0), None, "universal2 darwin-universal2"),
    Target(AARCH64, WINDOWS, UCRT, (10, 0), "win-arm64", "windows-aarch64"),
    Target(I686, WINDOWS, UCRT, (10, 0), None, "windows-i686 windows-32 win-x86"),
)


def spellings_of(target: Target) -> list[str]:
    """All that name it, in any letter case and with any of `-_/` between words."""
    known = (target.name, target.platform_tag, target.family_tag, target.conda_subdir, *target.aliases.split())
    return list(dict.fromkeys(filter(None, known)))


def _spelling(text: str) -> str:
    return re.sub(r"[-_/ ]+", "-", text.strip().lower())


_BY_SPELLING = {_spelling(spelling): target for target in TARGETS for spelling in spellings_of(target)}


def find_target(text: str) -> Target:
    """The target with this name, or one of its common spellings."""
    if target := _BY_SPELLING.get(_spelling(text)):
        return target
    mend = f"Choose from: {', '.join(target.name for target in TARGETS)}."
    # A high cutoff, as freebsd-amd64 is no typo of linux-amd64.
    if closest := difflib.get_close_matches(_spelling(text), _BY_SPELLING, n=1, cutoff=0.8):
        mend = f"Did you mean {_BY_SPELLING[closest[0]].name!r}? {mend}"
    raise BadInputError(f"Unknown target {text!r}.", mend)


def require_one_cpu(target: Target, why: str) -> None:
    if target.cpu.slices:
        names = " or ".join(each.name for each in target.slices)
        raise BadInputError(f"{target.name} is a kind of wheel: {why}.", f"Name {names}.")


def host_target() -> Target | None:
    """The platform that this Python runs on, if it is a target."""
    here = (platform.system(), platform.machine())
    fitting = [target for target in TARGETS if (target.system.name, target.machine) == here]
    has_musl = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")
    return next((target for target in fitting if (target.libc == MUSL) == has_musl), None)


def find_targets(texts: Iterable[str]) -> tuple[Target, ...]:
    """Each named target once, in order. A text may be `all`, a pattern like `musllinux-*`, or a list with commas."""
    found: list[Target] = []
    for text in texts:
        for word in text.strip(", ").split(","):
            found.extend(MAIN_TARGETS if _spelling(word) == "all" else _matching(word))
    return tuple(dict.fromkeys(found))


def is_pattern(text: str) -> bool:
    return not set(text).isdisjoint("*?")


def _matching(word: str) -> list[Target]:
    if not is_pattern(word):
        return [find_target(word)]
    if found := [target for target in TARGETS if fnmatchcase(_spelling(target.name), _spelling(word))]:
        return found
    raise BadInputError(f"{word!r} matches no target.", f"They are: {', '.join(target.name for target in TARGETS)}.")


def target_of_wheel(platform_tags: Iterable[str]) -> Target | None:
    """The target that can install a wheel with these platform tags."""
    for tag in platform_tags:
        if tag == "any":
            return BUILD_MACHINE
        general = re.sub(r"^manylinux(\d+|_\d+_\d+)_", "linux_", tag)
        general = re.sub(r"^(macos|musllinux)x?_\d+_\d+_", r"\1_", general)
        if target := _BY_SPELLING.get(_spelling(general)):
            return target
    return None
