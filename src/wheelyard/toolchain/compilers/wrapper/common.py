"""What the compiler wrapper does for every compiler."""

import os

from wheelyard.toolchain.compilers.wrapper.arguments import grouped

_STOPS_BEFORE_LINKING = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only")
_QUESTIONS = ("--version", "-dumpversion", "-dumpmachine", "--help", "-print-", "--print-")
_LIBRARIES = (".a", ".so", ".lib")
_MACHINE_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64")
# Set in a build that keeps its debug symbols. symbols/link.py reads its lines.
SYMBOLS = "WHEELYARD_SYMBOLS"
# What a link then needs for its file to have an identity.
SYMBOLS_FLAGS = "WHEELYARD_SYMBOLS_FLAGS"
_STRIPPING = ("-s", "-S", "-x", "-strip-all", "--strip-all", "-strip-debug", "--strip-debug")


class RefusedFlagError(Exception):
    """`obstacle` is the key of an entry in builders/cross/obstacles.py, where there is one."""

    def __init__(self, message: str, obstacle: str = "") -> None:
        super().__init__(message)
        self.obstacle = obstacle


def refuse_native(arguments: list[str]) -> None:
    for argument in arguments:
        flag, _, cpu = argument.partition("=")
        if flag in ("-march", "-mcpu", "-mtune") and cpu.partition("+")[0] == "native":
            raise RefusedFlagError(
                f"{argument} is refused: the wheel would run only on CPUs like this machine's. "
                "Remove the flag, and choose newer instructions at run time.",
                "native",
            )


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


def is_the_machines(folder: str) -> bool:
    """Whether the build machine's own libraries are there."""
    place = os.path.normpath(folder).replace("//", "/")
    if place in ("/usr/local/lib", "/usr/local/lib64"):
        return not os.environ.get("WHEELYARD_OWN_USR_LOCAL")
    return place.partition("/x86_64-linux-gnu")[0] in _MACHINE_LIBRARIES


def without_machine_libraries(arguments: list[str]) -> list[str]:
    """They are for another CPU or a newer glibc, and no wheel could carry them. One that is named by path is sought."""
    kept: list[str] = []
    for words in grouped(arguments):
        folder, _, name = words[0].rpartition("/")
        if words[0].startswith("-Wl,"):
            parts = words[0].replace(",-L,", ",-L").split(",")
            own = [each for each in parts if not (each.startswith("-L") and is_the_machines(each[2:]))]
            kept += words if own == parts else [",".join(own)] * (len(own) > 1)
        elif name.startswith("lib") and (name.endswith(_LIBRARIES) or ".so." in name) and is_the_machines(folder):
            kept.append(f"-l{name[3:].partition('.so.')[0] if '.so.' in name else name[3:].rpartition('.')[0]}")
        elif not words[0].startswith("-L") or not is_the_machines("".join(words).removeprefix("-L")):
            kept += words
    return kept


def adapt_for_any(arguments: list[str]) -> list[str]:
    """What the user's own compiler needs too."""
    refuse_native(arguments)
    arguments = with_target_folders(arguments)
    if is_question(arguments):
        return arguments
    hidden = [*pairs("WHEELYARD_HIDE_FOLDERS"), (os.getcwd(), ".")]  # noqa: PTH109
    adapted = [f"-ffile-prefix-map={old}={new}" for old, new in hidden] + arguments
    if os.environ.get("WHEELYARD_WIN64") and not any(word.startswith("-DMS_WIN64") for word in arguments):
        # Before Python 3.12, pyconfig.h defines it only for Microsoft's compiler.
        adapted.append("-DMS_WIN64=")
    adapted += (f"-isystem{folder}" for folder in folders("WHEELYARD_INCLUDE_FOLDERS"))
    if stops_before_linking(arguments):
        # To zig, a plain -g does not undo -g0.
        return [*adapted, "-g2"] if SYMBOLS in os.environ and "-c" in arguments else adapted
    adapted += [*(f"-L{folder}" for folder in folders("WHEELYARD_LIBRARY_FOLDERS")), *_python(arguments)]
    # Stripping here comes before repair, and makes the output the same in every folder.
    return _keeping_symbols(adapted) if SYMBOLS in os.environ else [*adapted, "-s"]


def _keeping_symbols(arguments: list[str]) -> list[str]:
    kept: list[str] = []
    for argument in arguments:
        if kept[-1:] == ["-Xlinker"] and argument in _STRIPPING:
            kept.pop()
        elif argument.startswith("-Wl,"):
            words = [word for word in argument.split(",") if word not in _STRIPPING]
            kept += [",".join(words)] if words[1:] else []
        elif argument != "-s":
            kept.append(argument)
    return [*kept, "-g2", *folders(SYMBOLS_FLAGS)]


def is_question(arguments: list[str]) -> bool:
    return arguments == ["-v"] or any(argument.startswith(_QUESTIONS) for argument in arguments)


def stops_before_linking(arguments: list[str]) -> bool:
    return any(flag in _STOPS_BEFORE_LINKING for flag, *_ in grouped(arguments))


def _python(arguments: list[str]) -> list[str]:
    """On Windows, Python's import libraries, which pyconfig.h asks only Microsoft's compiler to link."""
    libraries = folders("WHEELYARD_PYTHON_LIBRARIES")
    if not libraries or "-shared" not in arguments:
        return []
    stable, versioned = libraries
    output = arguments[arguments.index("-o") + 1] if "-o" in arguments[:-1] else ""
    # A module with no version in its name may be for the stable ABI.
    return [stable, versioned] if output.endswith(".pyd") and ".cp3" not in output.rpartition("/")[2] else [versioned]


def with_response_files(arguments: list[str]) -> list[str]:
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
