"""Symbols that a Python process may have without any library of the wheel."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files

# A name with a leading underscore belongs to the compiler or its runtimes, unless it is C++ outside of them.
_OWN_CXX_NAME = re.compile(r"_Z(NK?)?\d+[A-Za-z]")
_INTERPRETER_PREFIXES = ("Py", "HPy", "GraalPy")
_ZLIB_PREFIXES = (
    "adler32",
    "compress",
    "crc32",
    "deflate",
    "get_crc_",
    "gz",
    "inflate",
    "uncompress",
    "zError",
    "zlib",
)
# The libraries whose every export is covered here.
_RUNTIME = re.compile(
    r"lib(c|m|z|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+)\.so\.\d|ld-linux[\w-]*\.so\.\d|ld64\.so\.\d"
)


def process_may_have(name: str) -> bool:
    if name.startswith("_"):
        return not _OWN_CXX_NAME.match(name)
    return name.startswith(_INTERPRETER_PREFIXES + _ZLIB_PREFIXES) or name in c_library_names()


def has_known_symbols(library: str) -> bool:
    return bool(_RUNTIME.fullmatch(library))


@cache
def c_library_names() -> frozenset[str]:
    lines = files("wheelyard.audit.policy").joinpath("glibc_symbols.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())
