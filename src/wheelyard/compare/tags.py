"""Whom a wheel serves, going by its file name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelyard.audit.platforms import Platform
from wheelyard.platforms.floors import Floor, dotted
from wheelyard.wheel import WheelName

_INTERPRETER = re.compile(r"([a-z]+)(\d)(\d*)")
_IMPLEMENTATIONS = {"cp": "", "py": "", "pp": "pypy"}
# As targets are named.
_CPUS = {
    ("macos", "aarch64"): "arm64",
    ("windows", "aarch64"): "arm64",
    ("windows", "x86_64"): "amd64",
    ("windows", "i686"): "x86",
    ("android", "aarch64"): "arm64_v8a",
    ("ios", "aarch64"): "arm64",
}
_PHONES = {"android": "Android", "ios": "iOS"}
_FIRST_MACOS_FOR_ARM = (11, 0)
_FUTURE_MINOR = 99


@dataclass(frozen=True, order=True)
class Python:
    """Any Python that a tag can name, where an `Interpreter` is one that wheelyard builds for."""

    # Empty for CPython.
    implementation: str = ""
    free_threaded: bool = False
    version: tuple[int, int] = (3, _FUTURE_MINOR)

    def __str__(self) -> str:
        return "future" if self == FUTURE else f"{self.implementation}{dotted(self.version)}{'t' * self.free_threaded}"

    def is_allowed_by(self, requires_python: str) -> bool:
        try:
            allowed = SpecifierSet(requires_python)
        except InvalidSpecifier:
            return True
        return any(f"{dotted(self.version)}.{patch}" in allowed for patch in (0, 99))


# Only a wheel for the stable ABI, or for none, serves it.
FUTURE = Python()


@dataclass(frozen=True)
class SystemFloor:
    # glibc, musl, macOS, iOS or Android.
    system: str
    version: Floor

    def __str__(self) -> str:
        return f"{self.system} {dotted(self.version)}"


@dataclass(frozen=True)
class Audience:
    """`platforms` has each one's floor, if its tag promises any. `named` are the Pythons that the tags spell out."""

    platforms: dict[str, SystemFloor | None]
    named: frozenset[Python]
    stable_from: tuple[int, int] | None
    # For a wheel with no ABI: the oldest version that it serves, of each major one.
    any_from: tuple[tuple[int, int], ...]
    # As `stable_from`, for the free-threaded Pythons: the ABI is abi3t.
    free_threaded_from: tuple[int, int] | None = None

    @classmethod
    def of(cls, name: WheelName) -> Audience:
        named, stable, unbound, threaded = set(), [], [], []
        for interpreter, abi in {(tag.interpreter, tag.abi) for tag in name.tags}:
            if not (match := _INTERPRETER.fullmatch(interpreter)):
                continue
            version = (int(match[2]), int(match[3] or 0))
            if match[1] == "py" or not match[3]:
                unbound.append(version)
                continue
            is_free_threaded = match[1] == "cp" and abi.endswith("t")
            named.add(Python(_IMPLEMENTATIONS.get(match[1], match[1]), is_free_threaded, version))
            if abi == "abi3":
                stable.append(version)
            elif abi == "abi3t":
                threaded.append(version)
        platforms = _platforms(name.platform_tags)
        return cls(platforms, frozenset(named), min(stable, default=None), tuple(unbound), min(threaded, default=None))

    def serves(self, python: Python) -> bool:
        if python in self.named or any(old[0] == python.version[0] and old <= python.version for old in self.any_from):
            return True
        oldest = self.free_threaded_from if python.free_threaded else self.stable_from
        return not python.implementation and oldest is not None and oldest <= python.version

    @property
    def python_label(self) -> str:
        if self.stable_from:
            return f"{dotted(self.stable_from)}+"
        return ", ".join(map(str, sorted(self.named))) or "any"


def system_of(platform: str) -> str:
    return platform.partition("-")[0].removeprefix("musl")


def part_label(name: WheelName) -> str | None:
    """Of a wheel variant or a drop-in split, like `sm86`."""
    split = re.search(r"[a-z]\w*sm\d+$|sm\d+$", name.build or "")
    return name.variant or (split[0].replace("_", "-") if split else None)


def _platforms(tags: Iterable[str]) -> dict[str, SystemFloor | None]:
    floors: dict[str, list[SystemFloor]] = {}
    for platform in map(Platform.parse, tags):
        if not platform.architectures:
            floors[platform.tag] = []
        for cpu in platform.architectures:
            system = "musllinux" if platform.libc == "musl" else platform.system.replace("emscripten", "pyodide")
            device = f"_{platform.tag.rpartition('_')[2]}" if system == "ios" else ""
            known = floors.setdefault(f"{system}-{_CPUS.get((system, cpu), cpu)}{device}", [])
            if platform.libc:
                known.append(SystemFloor(platform.libc, platform.libc_version))
            elif system == "macos":
                oldest = _FIRST_MACOS_FOR_ARM if cpu == "aarch64" else (0, 0)
                known.append(SystemFloor("macOS", max(platform.macos_version, oldest)))
            elif system in _PHONES:
                known.append(SystemFloor(_PHONES[system], platform.system_version))
    return {name: min(known, key=lambda floor: floor.version, default=None) for name, known in floors.items()}
