"""What the cross compiler cannot do: how each shows in a build, and which builder can."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelyard.builders.cross.excerpt import excerpt
from wheelyard.deps.missing import advice_on_libraries
from wheelyard.errors import CheckFailedError
from wheelyard.platforms.systems import LINUX, MACOS, WINDOWS, System
from wheelyard.platforms.targets import Target
from wheelyard.process import CommandFailedError
from wheelyard.report import ReportedFinding
from wheelyard.toolchain.compilers.choice import choose_toolchain

_LAST_LINES = 200
_COMPILE_ERROR = re.compile(r":\d+:\d+: error: ")
_OWN_COMPILERS = {WINDOWS: "Microsoft's compiler", MACOS: "Apple's compiler"}


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    what: str
    # In the end of a failed build's output.
    sign: str = "(?!)"
    systems: tuple[System, ...] = (LINUX, MACOS, WINDOWS)
    own_compiler_helps: bool = False
    # Whether only zig lacks it, of the compilers for Linux.
    gcc_helps: bool = False
    # What to do, where another builder is not needed.
    mend: str = ""


# The keys are what the compiler wrapper notes when it refuses.
OBSTACLES = {
    "openmp-floor": Obstacle(
        what="OpenMP for a macOS before 11",
        sign=r"OpenMP runtime needs macOS 11",
        systems=(MACOS,),
        mend='Set macos = "11.0" in [tool.wheelyard].',
    ),
    "two-openmp": Obstacle(
        what="one OpenMP runtime for C and Fortran",
        sign=r"OpenMP in both C and Fortran",
        systems=(WINDOWS,),
        own_compiler_helps=True,
    ),
    "openmp": Obstacle(
        what="OpenMP",
        sign=r"has no OpenMP",
        own_compiler_helps=True,
        gcc_helps=True,
    ),
    "openacc": Obstacle(what="OpenACC", sign=r"has no OpenACC", own_compiler_helps=True, gcc_helps=True),
    "fortran": Obstacle(what="a Fortran compiler", sign=r"has no Fortran", own_compiler_helps=True, gcc_helps=True),
    "rust": Obstacle(
        what="Rust", sign=r"has no Rust|can't find Rust compiler", mend='Set rust = "1.93.1" in [tool.wheelyard].'
    ),
    "newer-rust": Obstacle(
        what="a newer Rust",
        sign=r"requires rustc \d|rustc [\d.]+ is not supported|feature `edition\d+` is required"
        r"|Rust [\d.]+ does not match",
        mend='Name that version in [tool.wheelyard], as in rust = "1.94.0"; or rust = "own" for the one on your PATH.',
    ),
    "crates": Obstacle(
        what="crates that the cache has not got",
        sign=r"offline mode|--offline was specified",
        mend="Run the same command once without WHEELYARD_OFFLINE.",
    ),
    "frameworks": Obstacle(
        what="Apple's frameworks",
        sign=r"frameworks are only on a Mac|'([A-Z]\w+|objc|simd)/[\w/]+\.h' file not found|find framework",
        systems=(MACOS,),
    ),
    "sdk": Obstacle(
        what="headers of Apple's SDK", sign=r"'(sys|net\w*|mach|os)/[\w/]+\.h' file not found", systems=(MACOS,)
    ),
    "newer-macos": Obstacle(
        what="a newer macOS",
        sign=r"only available on macOS \d|is unavailable: introduced in macOS \d|tag promises macOS",
        systems=(MACOS,),
        mend="Set macos in [tool.wheelyard] to the version that it needs.",
    ),
    "cuda-library": Obstacle(
        what="one of NVIDIA's libraries",
        sign=r"\b(cu(blas|dnn|rand|sparse)|nccl)\w*\.h(: No such|' file not found)"
        r"|(find -l|find .*library '|CUDA::)(cu(blas|dnn|rand|sparse)|nccl)",
        mend='Name it in the CUDA variant, as in libraries = ["cublas"].',
    ),
    "cuda-msvc": Obstacle(
        what="nvcc itself, with Microsoft's compiler",
        sign=r"Clang cannot link device code|unsupported CUDA gpu architecture|clang\+\+-22: error: un",
        systems=(WINDOWS,),
    ),
    "msvc": Obstacle(
        what="Microsoft's compiler",
        sign=r"only MSVC has it|Microsoft Visual C|Visual Studio \d\d|\bcl\.exe|\bml64\b|vcvarsall|use of '?__try"
        r"|No module named '(winreg|msvcrt|_winapi)'|'(atl|afx)\w+\.h' file not found|undefined symbol: .*__cdecl"
        # Code that takes every other compiler to be on POSIX.
        r"|'(dlfcn|sys/mman|sys/resource)\.h' file not found",
        systems=(WINDOWS,),
    ),
    "windows-sdk": Obstacle(
        what="the Windows SDK's own headers",
        sign=r"any-windows-any/\S+: note: previous de(finition|claration)|'(winrt|wil)/\S+' file not found",
        systems=(WINDOWS,),
    ),
    "microsoft-abi": Obstacle(what="Microsoft's C++ ABI, in which PyTorch's DLLs are", systems=(WINDOWS,)),
    "libstdc++": Obstacle(
        what="the system's libstdc++, which PyTorch uses", systems=(LINUX,), own_compiler_helps=True, gcc_helps=True
    ),
    "running": Obstacle(what="the means to run what it has just compiled", sign=r"runs code that it has just compiled"),
}
# How a wheel that was built differs from the one that its platform's compiler makes: a finding's rule and message.
_DIFFERENCES = {
    "native": ("left-out", "The build asked for this machine's own instructions, was refused, and went on without."),
    "export-list": (
        "left-out",
        "The linker's -exported_symbols_list or -unexported_symbols_list was refused, and the build went on without: "
        "every visible symbol is exported. Compile with -fvisibility=hidden, or use --builder cibuildwheel on a Mac.",
    ),
    "flat-namespace": (
        "left-out",
        "The linker's -flat_namespace was refused, and the build went on without: each import is bound to the library "
        "that it was linked from. If that matters, use --builder cibuildwheel on a Mac.",
    ),
    "clones": (
        "left-out",
        "The sources use target_clones or target_version, which zig ignores for aarch64: every CPU runs the default "
        "version. Use --toolchain gcc for Linux, or --builder cibuildwheel on a Mac.",
    ),
    "cuda-by-clang": (
        "experimental",
        "Clang compiled the CUDA code, as nvcc needs Microsoft's compiler for Windows. This is experimental: no kernel "
        "built so has run on a GPU, so test the wheel on one. --builder cibuildwheel on Windows uses nvcc.",
    ),
    "long-double": (
        "long-double",
        "The sources use long double, which takes 16 bytes here and 8 with Microsoft's compiler. Results differ, and "
        "ctypes, NumPy and other DLLs cannot exchange such values with this wheel. Use double, or --builder "
        "cibuildwheel on Windows.",
    ),
}


@contextmanager
def naming_obstacles(target: Target, refusals: Path) -> Iterator[None]:
    try:
        yield
    except CheckFailedError as error:
        output = error.output if isinstance(error, CommandFailedError) else error.cause
        if isinstance(error, CommandFailedError):
            error.show(excerpt(output))
        end = "\n".join(output.splitlines()[-_LAST_LINES:])
        shown = [each for each in OBSTACLES.values() if target.system in each.systems and re.search(each.sign, end)]
        if shown:
            error.mend = f"{_cause(shown[0])} {_mend(shown[0], target)}"
        elif advice := advice_on_libraries(end):
            error.mend = advice
        # A command whose failure has its own mend is not the compiler's.
        elif (probed := _refused(refusals)) and not (isinstance(error, CommandFailedError) and error.mend):
            error.mend = f"It may be this: {_cause(probed[0])} {_mend(probed[0], target)}"
        elif target.system in _OWN_COMPILERS and _COMPILE_ERROR.search(end):
            compiler = _OWN_COMPILERS[target.system]
            error.mend = f"The code may count on {compiler}. {_mend(Obstacle(what=compiler), target)}"
        raise


def features_left_out(target: Target, refusals: Path) -> list[ReportedFinding]:
    """After a build that passed: what it asked for, was refused, and went on without."""
    messages = [
        f"The build asked for {each.what}, which {_lacker(each)} lacks, and went on without. {_mend(each, target)}"
        for each in _refused(refusals)
    ]
    found = [("left-out", text) for text in messages]
    found += (_DIFFERENCES[key] for key in _keys(refusals) if key in _DIFFERENCES)
    return [ReportedFinding(rule=rule, severity="warning", member=None, message=text) for rule, text in found]


def _keys(refusals: Path) -> list[str]:
    return list(dict.fromkeys(refusals.read_text(encoding="utf-8").split())) if refusals.exists() else []


def _refused(refusals: Path) -> list[Obstacle]:
    return [OBSTACLES[key] for key in _keys(refusals) if key in OBSTACLES]


def refusal(key: str, target: Target) -> CheckFailedError:
    return CheckFailedError(_cause(OBSTACLES[key]), _mend(OBSTACLES[key], target))


def _cause(obstacle: Obstacle) -> str:
    return f"The build needs {obstacle.what}, which {_lacker(obstacle)} lacks."


def _lacker(obstacle: Obstacle) -> str:
    if obstacle.mend:
        return "this target"
    return "this target's cross compiler" if obstacle.own_compiler_helps else "the cross builder"


def _mend(obstacle: Obstacle, target: Target) -> str:
    if obstacle.mend:
        return obstacle.mend
    where = {LINUX: "", MACOS: " on a Mac", WINDOWS: " on Windows"}[target.system]
    own = f", or name a compiler that has it in [tool.wheelyard.compilers.{target.name}]"
    gcc = "--toolchain gcc or " if obstacle.gcc_helps and choose_toolchain(None, target) == "gcc" else ""
    return f"Use {gcc}--builder cibuildwheel{where}{own if obstacle.own_compiler_helps else ''}."
