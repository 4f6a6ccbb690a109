"""Whether a binary runs loops in parallel, however it comes by its OpenMP runtime."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

from wheelyard.binary import BinaryFacts
from wheelyard.compare.exports import imports_of, needed_by
from wheelyard.compare.names import OPENMP, library_name

# What compilers turn the pragmas into.
_ENTRY_PREFIXES = ("GOMP_", "__kmpc_", "_vcomp_")
# A statically linked runtime has its symbols' names, or once stripped, those of settings that only it reads.
_STATIC_MARKS = (b"__kmpc_fork_call\0", b"GOMP_parallel\0", b"KMP_ALL_THREADPRIVATE\0", b"GOMP_SPINCOUNT\0")
_LONGEST_MARK = max(map(len, _STATIC_MARKS))


class OpenMp(IntEnum):
    NONE = 0
    # The runtime lies in the wheel.
    HELD = 1
    # As when -lomp is given, and -fopenmp is not.
    LINKED = 2
    PARALLEL = 3


def openmp_use(facts: BinaryFacts, cpu: str, content: Iterable[bytes]) -> OpenMp:
    """`content` is read only if the imports do not tell."""
    if use := _dynamic_use(facts, cpu):
        return use
    # The marks would be those of a universal binary's other half.
    if any(_dynamic_use(facts, each.arch) for each in facts.slices):
        return OpenMp.NONE
    text = b""
    for chunk in content:
        text = text[-_LONGEST_MARK:] + chunk
        if any(mark in text for mark in _STATIC_MARKS):
            return OpenMp.PARALLEL
    return OpenMp.NONE


def _dynamic_use(facts: BinaryFacts, cpu: str) -> OpenMp:
    imports = imports_of(facts, cpu)
    for name, library in imports:
        # An ordinal does not say which function it is.
        if name.startswith(_ENTRY_PREFIXES) or (name.startswith("#") and library_name(library or "") == OPENMP):
            return OpenMp.PARALLEL
    is_linked = OPENMP in map(library_name, needed_by(facts, cpu)) or any(n.startswith("omp_") for n, _ in imports)
    return OpenMp.LINKED if is_linked else OpenMp.NONE
