"""What a platform tag promises."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from wheelyard.binary import Format

TaggedSystem = Literal["any", "linux", "macos", "windows", "android", "ios", "emscripten", "unknown"]
TaggedLibc = Literal["glibc", "musl"]
LibcVersion = tuple[int, int]

LEGACY_MANYLINUX = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}

_FORMATS: dict[TaggedSystem, Format] = {
    "linux": "elf",
    "android": "elf",
    "macos": "macho",
    "ios": "macho",
    "windows": "pe",
    "emscripten": "wasm",
}
_OTHER_TAGS: dict[TaggedSystem, str] = {
    "linux": r"linux_(\w+)",
    "windows": r"win_?(32|amd64|arm64)",
    "emscripten": r"(?:pyodide|pyemscripten|emscripten)(?:_\d+)+_(wasm32)",
}
# Spellings that differ from the names in BinaryFacts.
_CPUS = {
    "32": ("i686",),
    "amd64": ("x86_64",),
    "arm64": ("aarch64",),
    "arm64_v8a": ("aarch64",),
    "armeabi_v7a": ("armv7l",),
    "armv6l": ("armv7l",),
    "armv8l": ("armv7l",),
    "i386": ("i686",),
    "intel": ("i686", "x86_64"),
    "universal": ("i686", "ppc", "ppc64", "x86_64"),
    "universal2": ("aarch64", "x86_64"),
    "x86": ("i686",),
}


@dataclass(frozen=True)
class Platform:
    """`libc` is None for a plain `linux_` tag, which promises nothing about the system."""

    tag: str
    system: TaggedSystem
    architectures: tuple[str, ...] = ()
    libc: TaggedLibc | None = None
    libc_version: LibcVersion = (0, 0)
    macos_version: tuple[int, int] = (0, 0)
    # Of iOS; for Android, the API level and 0.
    system_version: tuple[int, int] = (0, 0)

    @classmethod
    def parse(cls, tag: str) -> Platform:
        tag = tag.lower()
        prefix, _, cpu = tag.partition("_")
        if prefix in LEGACY_MANYLINUX:
            return cls(tag, "linux", _cpus(cpu), "glibc", LEGACY_MANYLINUX[prefix])
        if match := re.fullmatch(r"(many|musl)linux_(\d+)_(\d+)_(\w+)", tag):
            libc: TaggedLibc = "glibc" if match[1] == "many" else "musl"
            return cls(tag, "linux", _cpus(match[4]), libc, (int(match[2]), int(match[3])))
        if match := re.fullmatch(r"macosx_(\d+)_(\d+)_(\w+)", tag):
            return cls(tag, "macos", _cpus(match[3]), macos_version=(int(match[1]), int(match[2])))
        if match := re.fullmatch(r"ios_(\d+)_(\d+)_(\w+)_iphone(os|simulator)", tag):
            return cls(tag, "ios", _cpus(match[3]), system_version=(int(match[1]), int(match[2])))
        if match := re.fullmatch(r"android_(\d+)_(\w+)", tag):
            return cls(tag, "android", _cpus(match[2]), system_version=(int(match[1]), 0))
        for system, pattern in _OTHER_TAGS.items():
            if match := re.fullmatch(pattern, tag):
                return cls(tag, system, _cpus(match[1]))
        return cls(tag, "any" if tag == "any" else "unknown")

    @property
    def format(self) -> Format | None:
        return _FORMATS.get(self.system)


def _cpus(spelling: str) -> tuple[str, ...]:
    return _CPUS.get(spelling, (spelling,))
