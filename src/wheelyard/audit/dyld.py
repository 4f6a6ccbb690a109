"""What dyld would find for each Mach-O slice, once the wheel is installed."""

from __future__ import annotations

import posixpath
from collections import deque
from collections.abc import Mapping

from wheelyard.audit.loader import ENVIRONMENT, Links, Unresolved, location, normalize
from wheelyard.binary import BinaryFacts, MachOSlice

_RPATH = "@rpath/"


def resolve_dylibs(binaries: Mapping[str, BinaryFacts], slices: Mapping[str, MachOSlice]) -> Links:
    """Load every entry point, then whatever no entry point reached: a library inherits its loaders' run paths."""
    dyld = _Dyld(binaries, slices)
    wanted = {posixpath.basename(dylib.name) for each in slices.values() for dylib in each.dylibs}
    for member, each in slices.items():
        if each.python_modules or binaries[member].kind == "executable" or posixpath.basename(member) not in wanted:
            dyld.load(member)
    for member in sorted(slices, key=lambda member: -len(slices[member].dylibs)):
        if member not in dyld.reached:
            dyld.load(member)
    return dyld.links


class _Dyld:
    def __init__(self, binaries: Mapping[str, BinaryFacts], slices: Mapping[str, MachOSlice]) -> None:
        self.links = Links()
        self.reached: set[str] = set()
        self._binaries, self._slices = binaries, slices
        self._libraries = {location(member): member for member in slices if binaries[member].kind == "library"}

    def load(self, root: str) -> None:
        program = root if self._binaries[root].kind == "executable" else None
        loaded = {self._slices[root].install_name: root}
        visited = {root}
        queue: deque[tuple[str, tuple[str, ...]]] = deque([(root, ())])
        while queue:
            member, inherited = queue.popleft()
            own = tuple(_expand(path, member, program) for path in self._slices[member].rpaths)
            folders = tuple(dict.fromkeys(own + inherited))
            for name in (dylib.name for dylib in self._slices[member].dylibs):
                if name.startswith(_RPATH):
                    paths = (normalize(f"{folder}/{name.removeprefix(_RPATH)}") for folder in folders)
                    found = loaded.get(name) or next(filter(None, map(self._libraries.get, paths)), None)
                else:
                    found = self._libraries.get(_expand(name, member, program))
                if found is None:
                    searched = tuple(folder for folder in folders if folder.startswith(ENVIRONMENT))
                    need = Unresolved(member, name, searched if name.startswith(_RPATH) else ())
                    self.links.unresolved.setdefault((member, name), need)
                    continue
                self.links.add(member, name, found)
                if found not in visited:
                    visited.add(found)
                    loaded.setdefault(self._slices[found].install_name, found)
                    queue.append((found, folders))
        self.reached |= visited


def _expand(path: str, member: str, program: str | None) -> str:
    """The interpreter's folder is not known, so only the wheel's own programs have an @executable_path."""
    first, slash, rest = path.partition("/")
    anchor = {"@loader_path": member, "@executable_path": program}.get(first)
    return normalize(posixpath.dirname(location(anchor)) + slash + rest) if anchor else path
