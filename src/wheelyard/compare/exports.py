"""The symbols that a binary offers on purpose, spelled the same in every format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wheelyard.binary import BinaryFacts, Import, MachOSlice
from wheelyard.compare.names import without_build_hash

# C keeps names with a leading underscore for compilers, and projects use them for what is private.
_PUBLIC_C = re.compile(r"[A-Za-z]\w*")
# What linkers, start-up files and statically linked runtimes export.
_TOOLCHAINS = re.compile(
    r"(main|end|edata|etext|data_start|environ|atexit|at_quick_exit|DllMain\w*|dyld_stub_binder|pthread_atfork)$"
    r"|(GOMP|GOACC|omp[cdt]?|kmpc?|unw|CFI)_|rust_(eh_personality|begin_unwind|panic|metadata_)"
)
_ITANIUM_START = re.compile(r"_Z(N[VK]*[RO]?)?(?=\d)")
_ITANIUM_NAME = re.compile(r"\d+")
_MSVC = re.compile(r"\?(\w+(?:@\w+)*)@@")


@dataclass(frozen=True)
class Exported:
    """C++ functions go by their qualified names, as their mangling differs with the compiler and the C++ library."""

    c: frozenset[str] = frozenset()
    cpp: frozenset[str] = frozenset()

    def __or__(self, other: Exported) -> Exported:
        return Exported(self.c | other.c, self.cpp | other.cpp)


def exports_of(facts: BinaryFacts, cpu: str) -> Exported:
    names = list(_exported_names(facts, cpu))
    return Exported(
        frozenset(
            without_build_hash(name) for name in names if _PUBLIC_C.fullmatch(name) and not _TOOLCHAINS.match(name)
        ),
        frozenset(filter(None, map(_qualified_name, names))),
    )


def imports_of(facts: BinaryFacts, cpu: str) -> list[Import]:
    if others := facts.elf or facts.pe:
        return list(others.imports)
    return [Import(name.removeprefix("_"), library) for each in _slices(facts, cpu) for name, library in each.imports]


def needed_by(facts: BinaryFacts, cpu: str) -> Iterable[str]:
    return [dylib.name for each in _slices(facts, cpu) for dylib in each.dylibs] if facts.slices else facts.needed


def _slices(facts: BinaryFacts, cpu: str) -> list[MachOSlice]:
    return [each for each in facts.slices if each.arch == cpu] or list(facts.slices)


def _exported_names(facts: BinaryFacts, cpu: str) -> Iterator[str]:
    if facts.elf:
        # Each version that it defines is a symbol too.
        yield from facts.elf.exports - facts.elf.versions
    if facts.pe:
        yield from facts.pe.exports
    for each in _slices(facts, cpu):
        yield from (name[1:] for name in each.exports.with_prefix("_")) if each.exports else ()


def _qualified_name(symbol: str) -> str | None:
    """None for all but a plain function or variable of the project: templates and operators come and go by inlining."""
    if match := _MSVC.match(symbol):
        parts = match[1].split("@")[::-1]
    elif match := _ITANIUM_START.match(symbol):
        parts, rest = [], symbol[match.end() :]
        while (length := _ITANIUM_NAME.match(rest)) and (match[1] or not parts):
            end = length.end() + int(length[0][:6])
            parts.append(rest[length.end() : end])
            rest = rest[end:].removeprefix("B5cxx11")
        if rest.startswith("I") or (match[1] and not rest.startswith("E")):
            return None
    else:
        return None
    return None if parts[0] == "std" or parts[0].startswith("_") else "::".join(parts)
