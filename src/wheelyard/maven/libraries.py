"""Which of a wheel's binaries a JVM can load, and in which order."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from wheelyard.audit.companions import Companions
from wheelyard.audit.platforms import Platform
from wheelyard.audit.policy import libraries as policy
from wheelyard.audit.policy.python import some_python_has
from wheelyard.audit.policy.windows import is_system_dll
from wheelyard.audit.rules.macos import SYSTEM_FOLDERS
from wheelyard.audit.views import LinuxView, MacView, WindowsView
from wheelyard.binary import BinaryFacts


@dataclass(frozen=True, kw_only=True)
class Libraries:
    # Each member that goes in the jar, with all of the others that it loads. A library follows those that it needs.
    needs: Mapping[str, tuple[str, ...]]
    # The other binaries, each with the reason.
    left_out: Mapping[str, str]
    # What they need from neither the wheel, its parts nor the system.
    outside: tuple[str, ...]


def choose_libraries(binaries: Mapping[str, BinaryFacts], platform: Platform, companions: Companions) -> Libraries:
    links = _links(binaries, platform, companions)
    needs: dict[str, tuple[str, ...]] = {}
    left_out = {}
    for member, facts in sorted(binaries.items()):
        closure = _dependencies_first(member, links, set())
        if facts.kind != "library":
            left_out[member] = "it is not a shared library"
        elif member not in links:
            left_out[member] = "it is for another platform"
        elif any(_needs_python(binaries[each]) for each in closure):
            left_out[member] = "it needs Python"
        else:
            needs |= {each: tuple(_dependencies_first(each, links, set())[:-1]) for each in closure}
    inside = {posixpath.basename(member).lower() for member in needs}
    inside |= {elf.soname.lower() for member in needs if (elf := binaries[member].elf) and elf.soname}
    outside = {
        name
        for member in needs
        for name in binaries[member].needed
        if posixpath.basename(name).lower() not in inside and not _is_supplied(name, platform, companions)
    }
    return Libraries(needs=needs, left_out=left_out, outside=tuple(sorted(outside)))


def _links(binaries: Mapping[str, BinaryFacts], platform: Platform, companions: Companions) -> dict[str, list[str]]:
    """For each binary of the platform, the members that the system's loader would take for it."""
    if platform.system == "windows":
        windows = WindowsView(platform, binaries)
        return {member: windows.loads(member) for member in windows.pe}
    view: MacView | LinuxView
    if platform.system == "macos":
        view = MacView(platform.architectures[0], platform, binaries)
    else:
        view = LinuxView((platform,), binaries, companions)
    return {member: list(view.links.found.get(member, {}).values()) for member in view.binaries}


def _dependencies_first(member: str, links: Mapping[str, Iterable[str]], seen: set[str]) -> list[str]:
    seen.add(member)
    ordered = []
    for other in links.get(member, ()):
        if other not in seen:
            ordered += _dependencies_first(other, links, seen)
    return [*ordered, member]


def _needs_python(facts: BinaryFacts) -> bool:
    """A module's entry point is no sign: ctypes libraries that setuptools built have an empty one."""
    imports = [each for part in (facts.elf, facts.pe, *facts.slices) if part for each in part.imports]
    if any(some_python_has(each.name) or some_python_has(each.name.removeprefix("_")) for each in imports):
        return True
    names = (posixpath.basename(name).lower() for name in facts.needed)
    return any(name.startswith(("libpython3", "python3", "libpypy")) for name in names)


def _is_supplied(name: str, platform: Platform, companions: Companions) -> bool:
    if policy.is_driver_library(name):
        return True
    if platform.system == "windows":
        return is_system_dll(name) or companions.has_dll(name)
    if platform.system == "macos":
        return name.startswith(SYSTEM_FOLDERS)
    return policy.is_system_library(name, platform) or companions.has_elf(name)
