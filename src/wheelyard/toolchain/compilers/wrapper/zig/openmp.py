"""OpenMP, by LLVM's header and runtime."""

from wheelyard.toolchain.compilers.wrapper.arguments import exists, flat, grouped, inputs, values
from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError
from wheelyard.toolchain.compilers.wrapper.zig.offers import is_offered, require

_LIBRARIES = ("gomp", "omp", "iomp5", "libomp", "libiomp5md", "vcomp")


def asks_for_openmp(arguments: list[str]) -> bool:
    switches = [word for word, *_ in grouped(arguments) if word in ("-fopenmp", "-fno-openmp")]
    return switches[-1:] == ["-fopenmp"]


def header_flags(triple: str, asker: str) -> list[str]:
    return ["-idirafter", f"{_folder(triple, asker)}/include"]


def runtime(triple: str, asker: str) -> str:
    name = "libomp.lib" if "-windows" in triple else "libomp.dylib" if "-macos" in triple else "libomp.so"
    return f"{_folder(triple, asker)}/link/{name}"


def brings_a_runtime(arguments: list[str]) -> bool:
    """Whether a link has an OpenMP runtime of the project's own."""
    names = [name for name in values(arguments, "-l") if name in _LIBRARIES]
    files = [f"lib{name}{end}" for name in names for end in (".so", ".dylib", ".a", ".dll.a")]
    files += (f"{name}.lib" for name in names)
    given = (word.rpartition("/")[2] for word in inputs(arguments) if not word.endswith((".o", ".obj")))
    in_folders = (f"{folder}/{file}" for folder in values(arguments, "-L") for file in files)
    return any(map(exists, in_folders)) or any(
        file.partition(".")[0].removeprefix("lib") in _LIBRARIES for file in given
    )


def without_runtimes(arguments: list[str]) -> tuple[list[str], str]:
    """A link with no -l for any compiler's OpenMP runtime, and the first that it had."""
    groups = grouped(arguments)
    named = [group for group in groups if group[0].startswith("-l") and group[0][2:] in _LIBRARIES]
    return flat([group for group in groups if group not in named]), named[0][0] if named else ""


def _folder(triple: str, asker: str) -> str:
    if "-macos." in triple and not is_offered("openmp"):
        raise RefusedFlagError(f"{asker} is refused: the OpenMP runtime needs macOS 11.", "openmp-floor")
    return require("openmp", f"{asker} is refused: this cross compiler has no OpenMP.")
