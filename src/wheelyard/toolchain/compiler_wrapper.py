"""The `cc` and `c++` of a cross build: it adapts the arguments, then becomes zig.

`python -I -S compiler_wrapper.py ZIG cc|c++ TRIPLE ARGUMENT...` runs for each compiler call, so it imports little.
"""

import os
import sys

_STOPS_BEFORE_LINKING = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only")
_QUESTIONS = ("--version", "-dumpversion", "-dumpmachine", "--help", "-print-", "--print-")
# GCC's names that LLVM spells otherwise.
_ARM_FEATURES = {"simd": "neon", "fp": "fp_armv8", "fp16": "fullfp16", "rdma": "rdm", "rng": "rand", "memtag": "mte"}


class RefusedFlagError(Exception):
    pass


def folders(variable: str) -> list[str]:
    return os.environ.get(variable, "").splitlines()


def pairs(variable: str) -> list[tuple[str, str]]:
    """Old and new folders, on alternate lines."""
    lines = folders(variable)
    return list(zip(lines[::2], lines[1::2], strict=True))


def zig_cpu(cpu: str) -> str:
    """zig's spelling of a value of -march or -mcpu. To zig, a dash takes a feature away."""
    name, *features = cpu.split("+")
    if name.startswith("armv") and name.endswith("-a"):
        name = f"generic+{name.removeprefix('arm').removesuffix('-a').replace('.', '_')}a"
    elif name.removeprefix("power").isdecimal():
        name = name.replace("power", "pwr")
    for feature in features:
        bare = feature.removeprefix("no")
        name += ("+" if bare == feature else " ") + _ARM_FEATURES.get(bare, bare)
    return name.replace("-", "_").replace(" ", "-")


def adapt_cpu_flags(arguments: list[str]) -> list[str]:
    adapted = []
    for argument in arguments:
        flag, _, cpu = argument.partition("=")
        if flag not in ("-march", "-mcpu", "-mtune"):
            adapted.append(argument)
        elif cpu.partition("+")[0] == "native":
            raise RefusedFlagError(
                f"{argument} is refused: the wheel would run only on CPUs like this machine's. "
                "Remove the flag, and choose newer instructions at run time."
            )
        # zig would read -mtune as -mcpu, and so use instructions that were not asked for.
        elif flag != "-mtune":
            adapted.append(f"-mcpu={zig_cpu(cpu)}")
    return adapted


def adapt(arguments: list[str], triple: str) -> list[str]:
    arguments = adapt_cpu_flags(arguments)
    for old, new in pairs("WHEELYARD_SWAP_FOLDERS"):
        arguments = [argument.replace(old, new) for argument in arguments]
    if arguments == ["-v"] or any(argument.startswith(_QUESTIONS) for argument in arguments):
        return ["-target", triple, *arguments]

    # zig differs from GCC and Clang: it defines NDEBUG when it optimises, and else adds a sanitizer.
    # It also refuses __DATE__, which SOURCE_DATE_EPOCH makes reproducible.
    adapted = ["-target", triple, "-UNDEBUG", "-fno-sanitize=undefined", "-Wno-date-time"]
    for old, new in [*pairs("WHEELYARD_HIDE_FOLDERS"), (os.getcwd(), ".")]:  # noqa: PTH109
        adapted.append(f"-ffile-prefix-map={old}={new}")
    arguments = [*arguments, *(f"-isystem{folder}" for folder in folders("WHEELYARD_INCLUDE_FOLDERS"))]
    if any(argument in _STOPS_BEFORE_LINKING for argument in arguments):
        return adapted + arguments
    # zig compiles its runtime again for each mix of optimisation and stripping, so every link gets the same.
    # Stripping here also comes before repair, and makes the output the same in every folder.
    linking = [argument for argument in arguments if argument not in ("-O0", "-Og", "-Os", "-Oz", "-g", "-Wl,-s")]
    libraries = [f"-L{folder}" for folder in folders("WHEELYARD_LIBRARY_FOLDERS")]
    if "-macos" in triple:
        # zig has no bundles, and dyld loads a dylib just as well. Repair needs room for longer install names.
        linking = ["-shared" if argument == "-bundle" else argument for argument in linking]
        linking.append("-Wl,-headerpad_max_install_names")
    return [*adapted, "-O2", *linking, *libraries, "-s"]


def main() -> None:
    zig, language, triple, *arguments = sys.argv[1:]
    try:
        os.execv(zig, [zig, language, *adapt(arguments, triple)])
    except RefusedFlagError as error:
        sys.exit(f"wheelyard: error: {error}")


if __name__ == "__main__":
    main()
