"""The binaries that one kind of system would load, and how they link to each other."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from functools import cached_property

from wheelyard.audit.companions import Companions
from wheelyard.audit.dyld import resolve_dylibs
from wheelyard.audit.loader import Links, location, resolve_links
from wheelyard.audit.platforms import Platform
from wheelyard.binary import BinaryFacts, ElfFacts


class LinuxView:
    """One CPU and C library. `platforms` has the oldest system first."""

    def __init__(
        self, platforms: tuple[Platform, ...], binaries: Mapping[str, BinaryFacts], companions: Companions
    ) -> None:
        self._companions = companions
        self.platforms = platforms
        self.oldest = platforms[0]
        self.arch = self.oldest.architectures[0]
        self.binaries = {name: facts for name, facts in binaries.items() if facts.elf and facts.arch == self.arch}
        self.elf: dict[str, ElfFacts] = {name: facts.elf for name, facts in self.binaries.items() if facts.elf}

    @cached_property
    def links(self) -> Links:
        links = resolve_links(self.binaries, self.elf, musl=self.oldest.libc == "musl")
        for member, library in list(links.unresolved):
            if self._is_left_to_companions(member, library):
                del links.unresolved[member, library]
                links.incomplete.add(member)
        return links

    def defines(self, name: str) -> bool:
        """The namespace is flat: whatever is loaded first may define a symbol."""
        return any(name in elf.exports for elf in self.elf.values())

    def _is_left_to_companions(self, member: str, library: str) -> bool:
        if not self._companions.binaries:
            return False
        # A binary of another wheel may load this library, and lend it a search path or what it has loaded.
        is_entry_point = self.binaries[member].python_modules or self.binaries[member].kind == "executable"
        return self._companions.has_elf(library) or (not is_entry_point and library in self._names)

    @cached_property
    def _names(self) -> set[str | None]:
        return {name for member, elf in self.elf.items() for name in (posixpath.basename(member), elf.soname)}


class MacView:
    """The slices for one CPU, and the oldest tag that names it."""

    def __init__(self, arch: str, oldest: Platform, binaries: Mapping[str, BinaryFacts]) -> None:
        self.arch, self.oldest = arch, oldest
        self.apple_arch = "arm64" if arch == "aarch64" else arch
        self.slices = {name: each for name, facts in binaries.items() for each in facts.slices if each.arch == arch}
        self.binaries = {name: binaries[name] for name in self.slices}

    @cached_property
    def links(self) -> Links:
        return resolve_dylibs(self.binaries, self.slices)

    def defines(self, name: str) -> bool:
        return any(self.may_export(member, name) for member in self.slices)

    def may_export(self, member: str, name: str) -> bool:
        pending, seen = [(member, name)], set()
        while pending:
            member, name = step = pending.pop()
            if step in seen:
                continue
            seen.add(step)
            each, found = self.slices[member], self.links.found.get(member, {})
            if each.exports is None:
                return True
            if export := each.exports.find(name):
                if export.library is None:
                    return True
                sources, name = [export.library], export.name
            else:
                sources = [dylib.name for dylib in each.dylibs if dylib.reexported]
            # Nothing is known of a library outside the wheel.
            if any(source not in found for source in sources):
                return True
            pending += ((found[source], name) for source in sources)
        return False


class WindowsView:
    """One CPU. Windows has no search path in a binary, so a DLL is known by its file name, in any case."""

    def __init__(self, platform: Platform, binaries: Mapping[str, BinaryFacts]) -> None:
        self.platform = platform
        self.binaries = {name: facts for name, facts in binaries.items() if facts.arch in platform.architectures}
        self.pe = {name: facts.pe for name, facts in self.binaries.items() if facts.pe}
        self._copies: dict[str, list[str]] = {}
        for member in self.pe:
            self._copies.setdefault(posixpath.basename(member).lower(), []).append(member)

    def candidates(self, member: str, library: str) -> list[str]:
        """The copy beside the member, or else every copy in the wheel."""
        copies = self._copies.get(library.lower(), [])
        return [copy for copy in copies if self.are_neighbours(member, copy)] or copies

    def loads(self, member: str) -> list[str]:
        return [copy for library in self.binaries[member].needed for copy in self.candidates(member, library)]

    @staticmethod
    def are_neighbours(one: str, other: str) -> bool:
        return posixpath.dirname(location(one)).lower() == posixpath.dirname(location(other)).lower()
