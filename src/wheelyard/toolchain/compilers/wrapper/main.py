"""The `cc` and `c++` of a cross build: it adapts the arguments, then becomes the compiler.

It runs for each compiler call, so it imports little. Its arguments are `zig ZIG cc|c++ TRIPLE`, `own WORDS COMMAND...`
or `refuse OBSTACLE MESSAGE`, and then the compiler's.
"""

import os
import sys

from wheelyard.toolchain.compilers.wrapper.ccache import through_ccache
from wheelyard.toolchain.compilers.wrapper.flags import RefusedFlagError, pragma_features, refuse_native, translate
from wheelyard.toolchain.compilers.wrapper.static_cpp import runtime_additions

_STOPS_BEFORE_LINKING = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only")
_QUESTIONS = ("--version", "-dumpversion", "-dumpmachine", "--help", "-print-", "--print-")
_SOURCES = (".c", ".cc", ".cpp", ".cxx")
_LIBRARIES = (".a", ".so", ".lib")


def folders(variable: str) -> list[str]:
    return os.environ.get(variable, "").splitlines()


def pairs(variable: str) -> list[tuple[str, str]]:
    """Old and new folders, on alternate lines."""
    lines = folders(variable)
    return list(zip(lines[::2], lines[1::2], strict=True))


def with_target_folders(arguments: list[str]) -> list[str]:
    """The target's headers and libraries in place of those of the build's Python and packages."""
    swaps = pairs("WHEELYARD_SWAP_FOLDERS")
    swapped: list[str] = []
    for given in arguments:
        argument = _absolute(given) if "../" in given and "site-packages" in given else given
        for old, new in swaps:
            if old not in argument or argument.partition(old)[2][:1] not in ("", "/"):
                continue
            if new:
                argument = argument.replace(old, new)
            elif argument.startswith("-L") or argument.endswith(_LIBRARIES) or swapped[-1:] == ["-L"]:
                name = old.rpartition("/")[2]
                raise RefusedFlagError(f"The build links {name}'s library, and {name} has no wheel for the target.")
        swapped.append(argument)
    return swapped


def _absolute(argument: str) -> str:
    flag = next((flag for flag in ("-isystem", "-I", "-L") if argument.startswith(flag)), "")
    path = argument.removeprefix(flag)
    return argument if path.startswith("-") else flag + os.path.abspath(path)  # noqa: PTH100


def adapt_for_any(arguments: list[str]) -> list[str]:
    """What the user's own compiler needs too."""
    refuse_native(arguments)
    arguments = with_target_folders(arguments)
    if _is_question(arguments):
        return arguments
    hidden = [*pairs("WHEELYARD_HIDE_FOLDERS"), (os.getcwd(), ".")]  # noqa: PTH109
    adapted = [f"-ffile-prefix-map={old}={new}" for old, new in hidden] + arguments
    adapted += (f"-isystem{folder}" for folder in folders("WHEELYARD_INCLUDE_FOLDERS"))
    if _stops_before_linking(arguments):
        return adapted
    # Stripping here comes before repair, and makes the output the same in every folder.
    return [*adapted, *(f"-L{folder}" for folder in folders("WHEELYARD_LIBRARY_FOLDERS")), *_python(arguments), "-s"]


def adapt(arguments: list[str], triple: str) -> list[str]:
    refuse_native(arguments)
    arguments = translate(arguments, triple)
    if _is_question(arguments):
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
    if _stops_before_linking(arguments):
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


def _is_question(arguments: list[str]) -> bool:
    return arguments == ["-v"] or any(argument.startswith(_QUESTIONS) for argument in arguments)


def _stops_before_linking(arguments: list[str]) -> bool:
    return any(argument in _STOPS_BEFORE_LINKING for argument in arguments)


def _python(arguments: list[str]) -> list[str]:
    """On Windows, Python's import libraries, which pyconfig.h asks only Microsoft's compiler to link."""
    libraries = folders("WHEELYARD_PYTHON_LIBRARIES")
    if not libraries or "-shared" not in arguments:
        return []
    stable, versioned = libraries
    output = arguments[arguments.index("-o") + 1] if "-o" in arguments[:-1] else ""
    # A module with no version in its name may be for the stable ABI.
    return [stable, versioned] if output.endswith(".pyd") and ".cp3" not in output.rpartition("/")[2] else [versioned]


def _expanded(arguments: list[str]) -> list[str]:
    """Flags may come in a response file. One that holds none is left for the compiler, as it may be long."""
    expanded = []
    for argument in arguments:
        words = [argument]
        if argument.startswith("@") and os.access(argument[1:], os.R_OK):
            import shlex

            with open(argument[1:], encoding="utf-8", errors="surrogateescape") as file:  # noqa: PTH123
                listed = shlex.split(file.read())
            words = listed if any(word.startswith("-") for word in listed) else words
        expanded += words
    return expanded


def command(mode: str, first: str, *rest: str) -> list[str]:
    if mode == "refuse":
        # pip asks for rustc's version whatever it installs.
        raise RefusedFlagError(rest[0], "" if (first, *rest[1:]) == ("rust", "--version") else first)
    if mode == "own":
        return [*rest[: int(first)], *adapt_for_any(_expanded(list(rest[int(first) :])))]
    language, triple, *arguments = rest
    adapted = adapt(_expanded(arguments), triple)
    additions = [] if _stops_before_linking(adapted) else runtime_additions(first, language, triple, adapted)
    return [first, language, *adapted, *additions, *folders("WHEELYARD_ZIG_FLAGS")]


def main() -> None:
    try:
        words = command(*sys.argv[1:])
    except RefusedFlagError as error:
        # A build system that only probes shows none of this, and goes on without the feature.
        if error.obstacle and (notes := os.environ.get("WHEELYARD_REFUSALS")):
            with open(notes, "a", encoding="utf-8") as file:  # noqa: PTH123
                print(error.obstacle, file=file)
        sys.exit(f"wheelyard: error: {error}")
    words, env = through_ccache(words, pairs("WHEELYARD_HIDE_FOLDERS"))
    os.execve(words[0], words, env)
