"""The export trie of a Mach-O file. It is searched as dyld does, so a large library's names are never decoded."""

from __future__ import annotations

from collections.abc import Iterator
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
        try:
            node, path = self._descend(name.encode()) or (0, None)
            if path != name.encode():
                return None
            # Apple's linker may put a name that starts another one behind an edge with no label.
            ends = [node, *(child for label, child in self._edges(node) if not label)]
            return next(filter(None, (self._export(end, name) for end in ends)), None)
        except CorruptBinaryError:
            # dyld does not find a symbol behind a damaged node either.
            return None

    def with_prefix(self, prefix: str) -> Iterator[str]:
        start = self._descend(prefix.encode())
        pending, seen = [start] if start else [], set()
        while pending:
            node, path = pending.pop()
            if node in seen:
                raise CorruptBinaryError(f"Corrupt: {_NAME} has a loop.")
            seen.add(node)
            if self._export(node, ""):
                yield path.decode(errors="replace")
            pending += ((child, path + label) for label, child in self._edges(node))

    def _descend(self, prefix: bytes) -> tuple[int, bytes] | None:
        """The first node whose path starts with `prefix`, and that path."""
        if not self.data:
            return None
        node, path = 0, b""
        while rest := prefix[len(path) :]:
            for label, child in self._edges(node):
                if label and (rest.startswith(label) or label.startswith(rest)):
                    node, path = child, path + label
                    break
            else:
                return None
        return node, path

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
