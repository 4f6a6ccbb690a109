"""What ld.so would find for each binary, once the wheel is installed."""

from __future__ import annotations

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from wheelyard.binary import BinaryFacts, ElfFacts
from wheelyard.wheel import installed_path

# No real path starts so, which keeps absolute search paths from matching a member.
ENVIRONMENT = "/\0/environment/"

_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")
_VERSIONED_LIBRARY_FOLDER = re.compile(r"/lib(64)?/python3\.\d+t?(?=/site-packages)")


@dataclass(frozen=True)
class Unresolved:
    """`member` needs `library`, which is in none of the environment's `folders` that were searched."""

    member: str
    library: str
    folders: tuple[str, ...]


@dataclass
class Links:
    """`unresolved` is left for the system to supply. `linked` has the members that another one loads.

    `found` maps a member, and then a name that it needs, to the member that answers to it.
    `incomplete` has the members with a need that only the other wheels of a named split can settle.
    """

    unresolved: dict[tuple[str, str], Unresolved] = field(default_factory=dict)
    linked: set[str] = field(default_factory=set)
    found: dict[str, dict[str, str]] = field(default_factory=dict)
    incomplete: set[str] = field(default_factory=set)

    def add(self, member: str, library: str, answer: str) -> None:
        self.linked.add(answer)
        self.found.setdefault(member, {}).setdefault(library, answer)

    def closure(self, member: str) -> set[str]:
        """The member and all that it loads from the wheel."""
        group, pending = {member}, [member]
        while pending:
            new = set(self.found.get(pending.pop(), {}).values()) - group
            group |= new
            pending += new
        return group

    def outside(self, member: str) -> set[str]:
        """The libraries from outside the wheel that may be loaded with the member, also by what loads it."""
        return self._outside.get(member, set())

    @cached_property
    def _outside(self) -> dict[str, set[str]]:
        own: dict[str, set[str]] = {}
        for member, library in self.unresolved:
            own.setdefault(member, set()).add(library)
        outside: dict[str, set[str]] = {}
        for group in map(self.closure, own.keys() | self.found.keys()):
            libraries = {library for member in group for library in own.get(member, ())}
            for member in group:
                outside.setdefault(member, set()).update(libraries)
        return outside


def resolve_links(binaries: Mapping[str, BinaryFacts], elf: Mapping[str, ElfFacts], *, musl: bool) -> Links:
    """Load every entry point, then whatever no entry point reached.

    A library is judged as its dependents load it, because it may rely on their search paths.
    """
    loader = _Loader(binaries, elf, musl)
    wanted = {posixpath.basename(library) for facts in binaries.values() for library in facts.needed}
    for member, facts in binaries.items():
        if facts.python_modules or facts.kind == "executable" or posixpath.basename(member) not in wanted:
            loader.load(member)
    # Those that need more go first, as they are the likelier to load the others.
    for member in sorted(binaries, key=lambda member: -len(binaries[member].needed)):
        if member not in loader.reached:
            loader.load(member)
    return loader.links


def location(member: str) -> str:
    """Where the member is installed, in the form that search folders have."""
    return normalize(ENVIRONMENT + (installed_path(member) or member))


def way_between(member: str, other: str) -> str:
    """The relative path from one member's installed folder to the other's."""
    return posixpath.relpath(posixpath.dirname(location(other)), posixpath.dirname(location(member)))


def normalize(path: str) -> str:
    return _VERSIONED_LIBRARY_FOLDER.sub("/lib/python", posixpath.normpath(path))


def _expand(path: str, member: str) -> str:
    origin = posixpath.dirname(location(member))
    return normalize(_ORIGIN.sub(lambda _: origin, path))


class _Loader:
    def __init__(self, binaries: Mapping[str, BinaryFacts], elf: Mapping[str, ElfFacts], musl: bool) -> None:
        self.links = Links()
        self.reached: set[str] = set()
        self._binaries, self._elf, self._musl = binaries, elf, musl
        self._libraries = {location(member): member for member, facts in binaries.items() if facts.kind == "library"}
        self._folders = {member: tuple(self._own_folders(member)) for member in binaries}

    def load(self, root: str) -> None:
        """Breadth first, as ld.so goes. A name that is loaded already is not searched for again."""
        loaded: dict[str, str] = {}
        self._register(root, loaded)
        visited = {root}
        queue: deque[tuple[str, tuple[str, ...]]] = deque([(root, ())])
        while queue:
            member, inherited = queue.popleft()
            folders, passed_on = self._search_order(member, inherited)
            for library in self._binaries[member].needed:
                found = loaded.get(library) or self._find(library, member, folders)
                if found is None:
                    self.links.unresolved.setdefault((member, library), Unresolved(member, library, folders))
                    continue
                self.links.add(member, library, found)
                if "/" not in library:
                    loaded[library] = found
                if found not in visited:
                    visited.add(found)
                    self._register(found, loaded)
                    queue.append((found, passed_on))
        self.reached |= visited

    def _register(self, member: str, loaded: dict[str, str]) -> None:
        # musl does not read SONAME.
        if (soname := self._elf[member].soname) and not self._musl:
            loaded.setdefault(soname, member)

    def _own_folders(self, member: str) -> Iterator[str]:
        for path in self._elf[member].runpath or self._elf[member].rpath:
            if (folder := _expand(path, member)).startswith(ENVIRONMENT.rstrip("/")):
                yield folder

    def _search_order(self, member: str, inherited: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The folders for the member's own needs, and those that its dependencies inherit."""
        own = self._folders[member]
        # glibc's RUNPATH is private to its file and hides every RPATH. musl treats the two alike.
        if self._elf[member].runpath and not self._musl:
            return own, inherited
        folders = tuple(dict.fromkeys(own + inherited))
        return folders, folders

    def _find(self, library: str, member: str, folders: tuple[str, ...]) -> str | None:
        if "/" in library:
            return self._libraries.get(_expand(library, member))
        paths = (f"{folder}/{library}" for folder in folders)
        return next((self._libraries[path] for path in paths if path in self._libraries), None)
