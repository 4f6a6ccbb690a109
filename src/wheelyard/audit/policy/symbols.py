"""Symbols that a process may have from its system, without any library of the wheel."""

from __future__ import annotations

import re
from collections.abc import Collection

from wheelyard.audit.platforms import LibcVersion
from wheelyard.audit.policy import musl
from wheelyard.audit.policy.exports import exports_of

LIBSTDCXX = "libstdc++.so.6"

# All of C++ but for a function, a class or a namespace with a name of the user's kind.
_CXX_RUNTIME = re.compile(r"_Z(?!(T[VIST])?(NK?)?\d+[A-Za-z])|__(cxa_|gxx_|once_|dynamic_cast$)")
_LIBGCC = re.compile(
    r"_Unwind_|__(aeabi|emutls|gcc|gnu)_|__(de)?register_frame|__clear_cache|__(fix|float)[a-z]+$|__[a-z]+[2-4]$"
)
_ZLIB = re.compile(
    r"adler32|compress(2|Bound)?$|crc32(_z|_combine\w*)?$|(de|in)flate|get_crc_|gz[a-z]|uncompress|zError|zlib[A-Z]"
)
# Every program has these.
_PROGRAM = frozenset({"main", "_start", "_end", "_edata", "_etext", "__bss_start", "__data_start"})
# CPython loads CoreFoundation, and that loads libobjc, libc++ and libz.
_CORE_FOUNDATION = re.compile(r"_*k?CF[A-Z]|_*objc_|OBJC_|(sel|class|object|method)_(get|set|register|add)[A-Z]")
# Frameworks load one another, and name their symbols like NSApp, CGRectZero or kIOMainPortDefault.
_APPLE_PREFIX = re.compile(r"_*k?([A-Z]{2,}[a-z]|Sec[A-Z])")
# The libraries whose every export is covered here.
_KNOWN = re.compile(
    r"lib(c|m|z|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+)\.so\.\d|ld-linux[\w-]*\.so\.\d|ld64\.so\.\d"
    r"|libc\.so|(libc\.musl|ld-musl)-\w+\.so\.1"
    r"|/usr/lib/lib(System|c\+\+|c\+\+abi|z|gcc_s)(\.\w+)?\.dylib"
)
# libanl had these long before libc did.
_LIBANL = frozenset({"getaddrinfo_a", "gai_cancel", "gai_error", "gai_suspend"})


def has_known_symbols(library: str) -> bool:
    return bool(_KNOWN.fullmatch(library))


def first_glibc_with_symbol(name: str, arch: str) -> LibcVersion | None:
    minors = exports_of("glibc").get(name, {}).get(arch)
    return (2, minors[0]) if minors and name not in _LIBANL else None


def linux_may_have(name: str, arch: str, libraries: Collection[str]) -> bool:
    """Whether some glibc has it, or one of those `libraries` whose symbols are known."""
    glibc = exports_of("glibc")
    # A CPU that the table lacks may have what any other has.
    if name in _PROGRAM or (name in glibc and (arch in glibc[name] or arch not in glibc["malloc"])):
        return True
    if is_cxx_runtime(name):
        return LIBSTDCXX in libraries
    if _LIBGCC.match(name):
        return LIBSTDCXX in libraries or "libgcc_s.so.1" in libraries
    return "libz.so.1" in libraries and bool(_ZLIB.match(name))


def musl_may_have(name: str, arch: str, libraries: Collection[str]) -> bool:
    return name in _PROGRAM or musl.has(name, arch) or ("libz.so.1" in libraries and bool(_ZLIB.match(name)))


def macos_may_have(name: str, libraries: Collection[str]) -> bool:
    """`name` is as C spells it, and `libraries` are loaded with its importer."""
    if _APPLE_PREFIX.match(name) and any(library.startswith("/System/Library/") for library in libraries):
        return True
    is_loaded = is_cxx_runtime(name) or _ZLIB.match(name) or _CORE_FOUNDATION.match(name)
    return bool(is_loaded) or name in _PROGRAM or name in exports_of("libsystem")


def is_compilers(name: str) -> bool:
    """Whether a compiler's runtime has it."""
    return is_cxx_runtime(name) or bool(_LIBGCC.match(name))


def is_cxx_runtime(name: str) -> bool:
    return bool(_CXX_RUNTIME.match(name))
