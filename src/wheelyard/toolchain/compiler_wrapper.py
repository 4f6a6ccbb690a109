"""The `cc` and `c++` of a cross build: it adapts the arguments, then becomes zig.

`python -I -S compiler_wrapper.py ZIG cc|c++ TRIPLE ARGUMENT...` runs for each compiler call, so it imports little.
"""

import os
import sys

_STOPS_BEFORE_LINKING = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only")
_QUESTIONS = ("--version", "-dumpversion", "-dumpmachine", "--help", "-print-", "--print-")


class RefusedFlagError(Exception):
    pass


def folders(variable: str) -> list[str]:
    return os.environ.get(variable, "").splitlines()


def pairs(variable: str) -> list[tuple[str, str]]:
    """Old and new folders, on alternate lines."""
    lines = folders(variable)
    return list(zip(lines[::2], lines[1::2], strict=True))


def adapt(arguments: list[str], triple: str) -> list[str]:
    for argument in arguments:
        if argument in ("-march=native", "-mcpu=native", "-mtune=native"):
            raise RefusedFlagError(
                f"{argument} is refused: the wheel would run only on CPUs like this machine's. "
                "Remove the flag, and choose newer instructions at run time."
            )
    for old, new in pairs("WHEELYARD_SWAP_FOLDERS"):
        arguments = [argument.replace(old, new) for argument in arguments]
    if arguments == ["-v"] or any(argument.startswith(_QUESTIONS) for argument in arguments):
        return ["-target", triple, *arguments]

    # zig differs from GCC and Clang: it defines NDEBUG when it optimises, and else adds a sanitizer.
    adapted = ["-target", triple, "-UNDEBUG", "-fno-sanitize=undefined"]
    for old, new in [*pairs("WHEELYARD_HIDE_FOLDERS"), (os.getcwd(), ".")]:  # noqa: PTH109
        adapted.append(f"-ffile-prefix-map={old}={new}")
    arguments = [*arguments, *(f"-isystem{folder}" for folder in folders("WHEELYARD_INCLUDE_FOLDERS"))]
    if any(argument in _STOPS_BEFORE_LINKING for argument in arguments):
        return adapted + arguments
    # zig compiles its runtime again for each mix of optimisation and stripping, so every link gets the same.
    # Stripping here also comes before repair, and makes the output the same in every folder.
    linking = [argument for argument in arguments if argument not in ("-O0", "-Og", "-Os", "-Oz", "-g", "-Wl,-s")]
    libraries = [f"-L{folder}" for folder in folders("WHEELYARD_LIBRARY_FOLDERS")]
    return [*adapted, "-O2", *linking, *libraries, "-s"]


def main() -> None:
    zig, language, triple, *arguments = sys.argv[1:]
    try:
        os.execv(zig, [zig, language, *adapt(arguments, triple)])
    except RefusedFlagError as error:
        sys.exit(f"wheelyard: error: {error}")


if __name__ == "__main__":
    main()
