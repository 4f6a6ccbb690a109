"""Fortran for macOS and Windows: gfortran compiles, and zig links."""

import os

from wheelyard.toolchain.compilers.wrapper.arguments import exists, flat, grouped, is_fortran_source
from wheelyard.toolchain.compilers.wrapper.common import adapt_for_any, is_question
from wheelyard.toolchain.compilers.wrapper.zig.offers import require

LIBRARIES = ("-lgfortran", "-lquadmath")


def gfortran_call(triple: str, arguments: list[str]) -> list[str]:
    """For a call that does not link."""
    gfortran = [f"{_folder()}/gfortran"]
    if is_question(arguments):
        return [*gfortran, *arguments]
    if "-macos" in triple:
        gfortran.append(f"-mmacosx-version-min={triple.partition('-macos.')[2]}")
    # zig's linkers cannot read GCC's intermediate code.
    groups = [group for group in grouped(arguments) if not group[0].startswith("-flto")]
    # Messages for run time hold the source's path, whatever -ffile-prefix-map says.
    groups = [[os.path.relpath(group[0])] if _is_absolute_source(group[0]) else group for group in groups]
    return [*gfortran, *adapt_for_any(flat(groups))]


def runtimes(triple: str, *names: str) -> list[str]:
    return [f"{_folder()}/link/lib{name}{'.dll.a' if '-windows' in triple else '.dylib'}" for name in names]


def _is_absolute_source(word: str) -> bool:
    return word.startswith("/") and is_fortran_source(word) and exists(word)


def _folder() -> str:
    return require("fortran", "This cross compiler has no Fortran.")
