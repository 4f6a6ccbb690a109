"""MSVC's flags. A build script that sees Windows takes the compiler to be Microsoft's."""

import os

from wheelyard.toolchain.compilers.wrapper.arguments import exists
from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError

_MSVC = {
    "o1": ["-Os"],
    "o2": ["-O2"],
    "ox": ["-O2"],
    "od": ["-O0"],
    "fp:fast": ["-ffast-math"],
    "gr-": ["-fno-rtti"],
    "arch:avx": ["-mavx"],
    "arch:avx2": ["-mavx2", "-mfma"],
    "arch:sse2": [],
    "j": ["-funsigned-char"],
    "std:c++latest": ["-std=c++23"],
    "tp": ["-xc++"],
    "tc": ["-xc"],
    "fp:precise": [],
    "oy-": ["-fno-omit-frame-pointer"],
    "openmp-": ["-fno-openmp"],
    "dll": ["-shared"],
    "dynamicbase": [],
}
_MSVC_DROPPED = (
    *("eh", "md", "mt", "mp", "w", "ob", "oi", "ot", "oy", "gl", "gs", "gy", "gf", "gw", "zc:", "zi", "z7", "bigobj"),
    *("utf-8", "nologo", "permissive", "ltcg", "opt:", "debug", "incremental", "manifest", "nodefaultlib", "d2"),
    "ignore:",
)
_MSVC_RUNTIMES = ("ucrt.lib", "vcruntime.lib", "msvcrt.lib", "libcmt.lib", "libucrt.lib", "libvcruntime.lib")
# What link.exe's options with a value become. Some begin as /D and /I do.
_WITH_VALUE = {"libpath": "-L{}", "def": "{}", "implib": "-Wl,--out-implib,{}", "std": "-std={}"}
_NOT_TO_BE_HAD = ("/include:", "/delayload:", "/delay:", "/dependentloadflag", "/dynamicbase:", "/wholearchive")


def from_msvc(argument: str) -> list[str]:
    lower = argument.lower()
    if lower in _MSVC_RUNTIMES:
        return []
    if argument.startswith("-l"):
        return [_library(argument.removeprefix("-l"))]
    if lower.endswith(".lib") and not argument.startswith("-") and "/" not in argument and not exists(argument):
        return [_library(argument[: -len(".lib")])]
    if lower.startswith("-openmp"):
        lower = f"/{lower[1:]}"
    elif not argument.startswith("/") or exists(argument):
        return [argument]
    option, colon, value = argument[1:].partition(":")
    if lower[1:] in _MSVC:
        return _MSVC[lower[1:]]
    if option.lower() == "openmp":
        return ["-fopenmp"]
    if colon and option.lower() == "defaultlib":
        return from_msvc(value if value.lower().endswith(".lib") else f"{value}.lib")
    if colon and option.lower() in _WITH_VALUE:
        return [_WITH_VALUE[option.lower()].format(value)]
    if not lower.startswith(_NOT_TO_BE_HAD):
        is_the_linkers = option.lower() in ("debug", "incremental", "ignore")
        if argument.startswith(("/D", "/I", "/U")) and not is_the_linkers:
            return [f"-{argument[1:]}"]
        if "/" in argument[1:]:
            return [argument]
        if lower[1:].startswith(_MSVC_DROPPED):
            return []
    raise RefusedFlagError(f"{argument} is refused: only MSVC has it.", "msvc")


def _library(name: str) -> str:
    """Windows ignores letter case, and MinGW's own libraries are in lower case."""
    folder, lower = os.environ.get("WHEELYARD_WINDOWS_LIBRARIES", ""), name.lower()
    definitions = (
        f"{folder}/{kind}/{lower}.def{end}" for kind in ("lib-common", "lib64", "lib32") for end in ("", ".in")
    )
    return f"-l{lower if any(map(exists, definitions)) else name}"
