"""The export trie of a Mach-O file. It is searched as dyld does, so a large library's names are never decoded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from wheelyard.binary.cursor import Cursor
from wheelyard.binary.facts import CorruptBinaryError, Export

_NAME = "the export trie"
_REEXPORT_FLAG = 0x8


@dataclass(frozen=True)
class ExportTrie:
    """`libraries` are the file's dependencies, which re-exports count from 1."""

    data: bytes = field(repr=False)
    libraries: tuple[str, ...]

    def find(self, name: str) -> Export | None:
        wanted = name.encode()
        try:
            exports = (self._export(node, name) for node, path in self._walk(wanted.startswith) if path == wanted)
            return next(filter(None, exports), None)
        except CorruptBinaryError:
            # dyld does not find a symbol behind a damaged node either.
            return None

    def with_prefix(self, prefix: str) -> Iterator[str]:
        wanted = prefix.encode()
        for node, path in self._walk(lambda path: wanted.startswith(path) or path.startswith(wanted)):
            if path.startswith(wanted) and self._export(node, ""):
                yield path.decode(errors="replace")

    def _walk(self, follow: Callable[[bytes], bool]) -> Iterator[tuple[int, bytes]]:
        """Each node and its path. More than one edge may fit, since real tries have edges with no label."""
        pending, seen = [(0, b"")] if self.data else [], set()
        while pending:
            node, path = pending.pop()
            if node in seen:
                raise CorruptBinaryError(f"Corrupt: {_NAME} has a loop.")
            seen.add(node)
            yield node, path
            pending += ((child, path + label) for label, child in self._edges(node) if follow(path + label))

    def _edges(self, node: int) -> Iterator[tuple[bytes, int]]:
        cursor = Cursor(self.data, _NAME, node)
        terminal_size = cursor.number()
        cursor.offset += terminal_size
        for _ in range(cursor.byte()):
            yield cursor.raw_string(), cursor.number()

    def _export(self, node: int, name: str) -> Export | None:
        cursor = Cursor(self.data, _NAME, node)
        if not cursor.number():
            return None
        if not cursor.number() & _REEXPORT_FLAG:
            return Export(name)
        ordinal = cursor.number()
        if not 0 < ordinal <= len(self.libraries):
            raise CorruptBinaryError(f"Corrupt: {_NAME} names a library that the file does not load.")
        return Export(cursor.string() or name, self.libraries[ordinal - 1])
