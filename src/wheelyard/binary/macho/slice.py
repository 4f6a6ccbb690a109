"""What dyld reads in one loadable Mach-O slice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from wheelyard.binary.facts import MODULE_PREFIXES, CorruptBinaryError, Dylib, MachOSlice
from wheelyard.binary.macho.exports import ExportTrie
from wheelyard.binary.macho.imports import Bind, chained_binds, opcode_binds, required_imports
from wheelyard.binary.macho.signature import signature_fault
from wheelyard.binary.region import Region

# Load commands, without the top bit, which says that dyld must understand them.
_SEGMENT, _SEGMENT_64 = 0x1, 0x19
_LOAD, _ID, _LOAD_WEAK, _REEXPORT, _LOAD_UPWARD = 0xC, 0xD, 0x18, 0x1F, 0x23
_RPATH, _SIGNATURE, _DYLD_INFO, _BUILD_VERSION, _EXPORT_TRIE, _CHAINED_FIXUPS = 0x1C, 0x1D, 0x22, 0x32, 0x33, 0x34
_MINIMUM_VERSIONS = {0x24: "macOS", 0x25: "iOS", 0x2F: "tvOS", 0x30: "watchOS"}
_PLATFORMS = {1: "macOS", 2: "iOS", 3: "tvOS", 4: "watchOS", 6: "Mac Catalyst", 7: "the iOS simulator", 11: "visionOS"}
# From macOS 15 on, this in place of the time stamp says that flags follow the versions.
_FLAGS_MARKER, _WEAK_FLAG, _REEXPORT_FLAG = 0x1A741800, 1, 2
_MAGIC_64 = 0xFEEDFACF
_MAX_COMMANDS = 10_000
_MODULE_PREFIXES = [f"_{prefix}" for prefix in MODULE_PREFIXES]


def read_slice(file: Region, byte_order: str, arch: str) -> MachOSlice:
    commands = _Commands(file, byte_order)
    for offset, size in (*commands.fields(_SEGMENT, "32x2L"), *commands.fields(_SEGMENT_64, "40x2Q")):
        file.part(offset if size else 0, size, "a loaded segment")
    dylibs = tuple(commands.dylibs())
    libraries = tuple(dylib.name for dylib in dylibs)
    tries = commands.fields(_EXPORT_TRIE, "8x2L") + commands.fields(_DYLD_INFO, "40x2L")
    start, size = tries[0] if tries else (0, 0)
    exports = ExportTrie(commands.table(start, size, "the export trie").load(), libraries) if tries else None
    modules = (
        name.removeprefix(prefix) for prefix in _MODULE_PREFIXES if exports for name in exports.with_prefix(prefix)
    )
    signatures = commands.fields(_SIGNATURE, "8x2L")
    return MachOSlice(
        arch=arch,
        install_name=next(iter(commands.names(_ID)), None),
        dylibs=dylibs,
        rpaths=commands.names(_RPATH),
        minimum_versions=tuple(commands.minimum_versions()),
        signed=bool(signatures),
        signature_fault=signature_fault(file, *signatures[0]) if signatures else None,
        python_modules=tuple(sorted(modules)),
        imports=required_imports(commands.binds(), libraries),
        exports=exports,
    )


class _Commands:
    def __init__(self, file: Region, byte_order: str) -> None:
        self._file, self._order = file, byte_order
        magic, count, size = file.unpack(byte_order + "L12x2L", 0, "the Mach-O header")
        table = file.part(32 if magic == _MAGIC_64 else 28, size, "the table of load commands")
        self._all: list[tuple[int, Region]] = []
        offset = 0
        for _ in range(count):
            kind, size = table.unpack(byte_order + "2L", offset, "a load command")
            if size < 8 or count > _MAX_COMMANDS:
                raise CorruptBinaryError("Corrupt: the load commands have an impossible size or count.")
            self._all.append((kind & 0x7FFFFFFF, table.part(offset, size, "a load command")))
            offset += size

    def fields(self, kind: int, layout: str) -> list[tuple[Any, ...]]:
        return [self._unpack(command, layout) for each, command in self._all if each == kind]

    def names(self, kind: int) -> tuple[str, ...]:
        return tuple(self._name(command) for each, command in self._all if each == kind)

    def table(self, offset: int, size: int, name: str) -> Region:
        return self._file.part(offset if size else 0, size, name)

    def dylibs(self) -> Iterator[Dylib]:
        for kind, command in self._all:
            if kind in (_LOAD, _LOAD_WEAK, _REEXPORT, _LOAD_UPWARD):
                has_flags = self._unpack(command, "8x2L") == (28, _FLAGS_MARKER)
                flags = self._unpack(command, "24xL")[0] if has_flags else 0
                yield Dylib(
                    self._name(command),
                    weak=kind == _LOAD_WEAK or bool(flags & _WEAK_FLAG),
                    reexported=kind == _REEXPORT or bool(flags & _REEXPORT_FLAG),
                )

    def minimum_versions(self) -> Iterator[tuple[str, tuple[int, int]]]:
        for number, version in self.fields(_BUILD_VERSION, "8x2L"):
            yield _PLATFORMS.get(number, f"Apple platform {number}"), divmod(version >> 8, 256)
        for kind, platform in _MINIMUM_VERSIONS.items():
            for (version,) in self.fields(kind, "8xL"):
                yield platform, divmod(version >> 8, 256)

    def binds(self) -> Iterator[Bind]:
        for start, size, lazy_start, lazy_size in self.fields(_DYLD_INFO, "16x2L8x2L")[:1]:
            yield from opcode_binds(self.table(start, size, "the table of binds"), lazy=False)
            yield from opcode_binds(self.table(lazy_start, lazy_size, "the table of lazy binds"), lazy=True)
        for start, size in self.fields(_CHAINED_FIXUPS, "8x2L")[:1]:
            if size:
                yield from chained_binds(self.table(start, size, "the table of chained fixups"))

    def _name(self, command: Region) -> str:
        return command.string(self._unpack(command, "8xL")[0])

    def _unpack(self, command: Region, layout: str) -> tuple[Any, ...]:
        return command.unpack(self._order + layout, 0, "a field")
