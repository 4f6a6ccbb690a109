"""Names for a wheel's members that stay the same across platforms, repair tools and versions."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from wheelyard.audit.policy.libraries import has_hash, vendor_runtime

OPENMP = "openmp"

_EXTENSION = re.compile(r"\.(?:(?:cpython-|cp\d|pypy|graalpy|abi3)[\w-]*\.so|(?:[\w-]+\.)?pyd)$")
_LIBRARY = re.compile(r"\.(?:so(?:\.\d\w*)*|dylib|dll)$", re.IGNORECASE)
# Repair tools' hashes, versions, and the word size that Windows builds add.
_LIBRARY_NOISE = re.compile(r"(?:-[0-9a-f]{8,}|[-_]\d+|[-_](?:x64|x86|arm64))+$")
# mypyc names its shared module by a hash of the others' names.
_MYPYC_HASH = re.compile(r"[0-9a-f]{16,}(?=__mypyc)")
# Each compiler has its own, and vendors it, links it statically or takes it from the system.
_COMPILER_RUNTIMES = {
    "c++": re.compile(r"stdc\+\+|c\+\+(abi|_shared)?|(msvcp|concrt|vccorlib)\d\w*"),
    "fortran": re.compile(r"gfortran|quadmath|flang(rti|_rt\w*)?"),
    "compiler": re.compile(r"gcc_s\w*(-\w+)?|unwind|atomic|ssp|winpthread|vcruntime\w*|ucrtbase|api-ms-win-.*"),
}
COMPILER_RUNTIMES = frozenset(f"{name}-runtime" for name in _COMPILER_RUNTIMES)
# One library, as its builds name it.
_SYNONYMS = {"z": re.compile(r"zlib1?"), "openblas": re.compile(r"(\w+_)?openblas.*")}


def module_name(path: str) -> str:
    """`path` is from site-packages."""
    member = PurePosixPath(path)
    parts = [*member.parent.parts, member.name.partition(".")[0]]
    return without_build_hash(".".join(parts[:-1] if parts[-1] == "__init__" and parts[:-1] else parts))


def without_build_hash(name: str) -> str:
    return _MYPYC_HASH.sub("", name)


def is_named_as_extension(path: str) -> bool:
    return bool(_EXTENSION.search(path))


def is_named_as_library(path: str) -> bool:
    return bool(_LIBRARY.search(path))


def is_in_repair_folder(path: str) -> bool:
    return any(folder.endswith((".libs", ".dylibs")) for folder in PurePosixPath(path).parent.parts)


def is_vendored(path: str) -> bool:
    name = library_name(path)
    is_runtime = name == OPENMP or name in COMPILER_RUNTIMES
    return is_runtime or is_in_repair_folder(path) or has_hash(PurePosixPath(path).name)


def library_name(path: str) -> str:
    """`geos` for libgeos-3ef06f11.so.3.13.1, libgeos.3.14.1.dylib and geos.dll; a runtime is named for its job."""
    stem = _LIBRARY_NOISE.sub("", PurePosixPath(path).name.lower().partition(".")[0])
    name = re.sub(r"^lib(?=[^-_])", "", stem) or PurePosixPath(path).name
    if vendor_runtime(name) == "OpenMP":
        return OPENMP
    if runtime := next((job for job, pattern in _COMPILER_RUNTIMES.items() if pattern.fullmatch(name)), None):
        return f"{runtime}-runtime"
    return next((usual for usual, pattern in _SYNONYMS.items() if pattern.fullmatch(name)), name)


def library_label(path: str) -> str:
    """The file's name without a repair tool's hash."""
    return re.sub(r"-[0-9a-f]{8,}(?=[-.])", "", PurePosixPath(path).name)
