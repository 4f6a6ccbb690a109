"""What the cross compiler cannot do: how each shows in a build, and which builder can."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import CheckFailedError
from wheelyard.platforms.systems import LINUX, MACOS, WINDOWS, System
from wheelyard.platforms.targets import Target
from wheelyard.process import CommandFailedError
from wheelyard.report import ReportedFinding

_LAST_LINES = 200
_MISSING_HEADER = re.compile(r"fatal error: '?([^':\n]+)(?:' file not found|: No such file)")
_COMPILE_ERROR = re.compile(r":\d+:\d+: error: ")
_OWN_COMPILERS = {WINDOWS: "Microsoft's compiler", MACOS: "Apple's compiler"}
_RUST_BACKENDS = ("maturin", "setuptools-rust", "setuptools_rust")


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    what: str
    # In the end of a failed build's output.
    sign: str = "(?!)"
    systems: tuple[System, ...] = (LINUX, MACOS, WINDOWS)
    own_compiler_helps: bool = False


# The keys are what the compiler wrapper notes when it refuses.
OBSTACLES = {
    "openmp": Obstacle(
        what="OpenMP",
        sign=r"has no OpenMP|'omp\.h' file not found|Could NOT find OpenMP \(|ERROR: Dependency \"openmp\"",
        own_compiler_helps=True,
    ),
    "fortran": Obstacle(
        what="a Fortran compiler", sign=r"has no Fortran|No CMAKE_Fortran_COMPILER", own_compiler_helps=True
    ),
    "rust": Obstacle(what="Rust", sign=r"has no Rust|can't find Rust compiler"),
    "frameworks": Obstacle(
        what="Apple's frameworks",
        sign=r"frameworks are only on a Mac|'([A-Z]\w+|objc|simd)/[\w/]+\.h' file not found|find framework",
        systems=(MACOS,),
    ),
    "sdk": Obstacle(
        what="headers of Apple's SDK", sign=r"'(sys|net\w*|mach|os)/[\w/]+\.h' file not found", systems=(MACOS,)
    ),
    "newer-macos": Obstacle(what="a newer macOS than 11", sign=r"only available on macOS 1[2-9]", systems=(MACOS,)),
    "cudart": Obstacle(
        what="nvcc's host code or the CUDA runtime for this platform",
        sign=r"cudart|cudadevrt|CMakeTestCUDACompiler|CMakeDetermineCUDACompiler|__cudaRegister",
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
    "running": Obstacle(what="the means to run what it has just compiled", sign=r"runs code that it has just compiled"),
}


def refuse_rust(backend: object, requirements: set[str], target: Target) -> None:
    """Known before anything is downloaded. A project may have a C fallback, so only these backends are refused."""
    if str(backend).partition(".")[0] in _RUST_BACKENDS or any(each.startswith("maturin") for each in requirements):
        raise CheckFailedError(_cause(OBSTACLES["rust"]), _mend(OBSTACLES["rust"], target))


@contextmanager
def naming_obstacles(target: Target, refusals: Path) -> Iterator[None]:
    try:
        yield
    except CheckFailedError as error:
        output = error.output if isinstance(error, CommandFailedError) else error.cause
        end = "\n".join(output.splitlines()[-_LAST_LINES:])
        shown = [each for each in OBSTACLES.values() if target.system in each.systems and re.search(each.sign, end)]
        if shown:
            error.mend = f"{_cause(shown[0])} {_mend(shown[0], target)}"
        elif header := _MISSING_HEADER.search(end):
            error.mend = (
                f"If {header[1]} is a library's, the target needs that library: this machine's are never used. "
                "Name it in tool.wheelyard.conan.requires, or install it with before-all and --builder cibuildwheel."
            )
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
        f"The build asked for {each.what}, which the cross builder lacks, and went on without. {_mend(each, target)}"
        for each in _refused(refusals)
    ]
    if "native" in _keys(refusals):
        messages.append("The build asked for this machine's own instructions, was refused, and went on without.")
    return [ReportedFinding(rule="left-out", severity="warning", member=None, message=text) for text in messages]


def _keys(refusals: Path) -> list[str]:
    return list(dict.fromkeys(refusals.read_text(encoding="utf-8").split())) if refusals.exists() else []


def _refused(refusals: Path) -> list[Obstacle]:
    return [OBSTACLES[key] for key in _keys(refusals) if key in OBSTACLES]


def _cause(obstacle: Obstacle) -> str:
    return f"The build needs {obstacle.what}, which the cross builder lacks."


def _mend(obstacle: Obstacle, target: Target) -> str:
    where = {LINUX: "", MACOS: " on a Mac", WINDOWS: " on Windows"}[target.system]
    own = f", or name a compiler that has it in [tool.wheelyard.compilers.{target.name}]"
    return f"Use --builder cibuildwheel{where}{own if obstacle.own_compiler_helps else ''}."
