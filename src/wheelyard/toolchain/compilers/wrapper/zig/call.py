"""The call of zig that stands for a call of `cc` or `c++`."""

import os

from wheelyard.toolchain.compilers.wrapper.common import (
    adapt_for_any,
    folders,
    is_question,
    refuse_native,
    stops_before_linking,
)
from wheelyard.toolchain.compilers.wrapper.zig.flags import pragma_features, translate
from wheelyard.toolchain.compilers.wrapper.zig.static_cpp import runtime_additions

_SOURCES = (".c", ".cc", ".cpp", ".cxx")


def zig_call(zig: str, language: str, triple: str, arguments: list[str]) -> list[str]:
    adapted = adapt(arguments, triple)
    additions = [] if stops_before_linking(adapted) else runtime_additions(zig, language, triple, adapted)
    return [zig, language, *adapted, *additions, *folders("WHEELYARD_ZIG_FLAGS")]


def adapt(arguments: list[str], triple: str) -> list[str]:
    refuse_native(arguments)
    arguments = translate(arguments, triple)
    if is_question(arguments):
        return ["-target", triple, *arguments]
    # zig differs from GCC and Clang: it defines NDEBUG when it optimises, and else adds a sanitizer.
    # It also refuses __DATE__, which SOURCE_DATE_EPOCH makes reproducible.
    adapted = ["-target", triple, "-UNDEBUG", "-fno-sanitize=undefined", "-Wno-date-time"]
    if triple.startswith("x86_64"):
        # zig turns it off so that even target("sse4.2") on a function lacks it. No compiler emits it unasked.
        adapted += ["-Xclang", "-target-feature", "-Xclang", "+crc32", "-U__CRC32__"]
    sources = [argument for argument in arguments if argument.endswith(_SOURCES) and os.access(argument, os.R_OK)]
    if len(sources) == 1:
        with open(sources[0], "rb") as source:  # noqa: PTH123
            adapted += pragma_features(source.read(), triple)
    if stops_before_linking(arguments):
        if not any(argument.startswith("-g") for argument in arguments):
            # zig writes debug information unasked, which is slow, and the link strips it.
            adapted.append("-g0")
        if triple.startswith("powerpc"):
            # As GCC and Clang do. Code that switches stacks counts on it.
            adapted.append("-fomit-frame-pointer")
        return adapted + adapt_for_any(arguments)
    # zig compiles its runtime again for each mix of optimisation and stripping, so every link gets the same.
    linking = [argument for argument in arguments if argument not in ("-O0", "-Og", "-Os", "-Oz", "-g", "-Wl,-s")]
    if "-macos" in triple:
        # Repair needs room for longer install names.
        linking.append("-Wl,-headerpad_max_install_names")
    return [*adapted, "-O2", *adapt_for_any(linking)]
