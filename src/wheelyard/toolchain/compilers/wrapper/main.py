"""The `cc` and `c++` of a cross build: it adapts the arguments, then becomes the compiler.

It runs for each compiler call, so it imports little. Its arguments are `gcc DRIVER`, `gfortran`,
`zig ZIG cc|c++|fc TRIPLE`, `own WORDS COMMAND...`, `cuda nvcc|clang`, `link.exe COMPILER` or
`refuse OBSTACLE MESSAGE`, and then the compiler's.
"""

import os
import sys

from wheelyard.toolchain.compilers.wrapper.ccache import through_ccache
from wheelyard.toolchain.compilers.wrapper.common import (
    SYMBOLS,
    RefusedFlagError,
    adapt_for_any,
    pairs,
    stops_before_linking,
    with_response_files,
)
from wheelyard.toolchain.compilers.wrapper.gcc import gcc_call, gfortran_call, show_link_in_quotes
from wheelyard.toolchain.compilers.wrapper.zig.call import zig_call


def command(mode: str, *words: str) -> list[str]:
    if mode == "gfortran":
        return gfortran_call(with_response_files(list(words)))
    first, *rest = words
    if mode == "gcc":
        return gcc_call(first, with_response_files(rest))
    if mode == "cuda":
        from wheelyard.toolchain.compilers.wrapper.cuda import cuda_call

        return cuda_call(first, with_response_files(rest))
    if mode == "link.exe":
        from wheelyard.toolchain.compilers.wrapper.microsoft_link import link_call

        return link_call(first, rest)
    if mode == "refuse":
        # pip asks for rustc's version whatever it installs.
        raise RefusedFlagError(rest[0], "" if (first, *rest[1:]) == ("rust", "--version") else first)
    if mode == "own":
        return [*rest[: int(first)], *adapt_for_any(with_response_files(rest[int(first) :]))]
    language, triple, *arguments = rest
    return zig_call(first, language, triple, with_response_files(arguments))


def main() -> None:
    try:
        words = command(*sys.argv[1:])
    except RefusedFlagError as error:
        # A build system that only probes shows none of this, and goes on without the feature.
        if error.obstacle and (notes := os.environ.get("WHEELYARD_REFUSALS")):
            with open(notes, "a", encoding="utf-8") as file:  # noqa: PTH123
                print(error.obstacle, file=file)
        sys.exit(f"wheelyard: error: {error}")
    if sys.argv[1] in ("gcc", "gfortran"):
        show_link_in_quotes(words)
    words, env = through_ccache(sys.argv[1], words, pairs("WHEELYARD_HIDE_FOLDERS"))
    if SYMBOLS in env and sys.argv[1] not in ("cuda", "link.exe") and not stops_before_linking(words):
        from wheelyard.toolchain.compilers.wrapper.symbols.link import link_and_split

        sys.exit(link_and_split(words, env))
    os.execve(words[0], words, env)
