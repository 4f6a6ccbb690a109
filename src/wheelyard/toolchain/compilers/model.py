"""What a build is told of its compiler, whichever that is."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.config import ToolchainName
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.process import Command
from wheelyard.toolchain.compilers.on_demand import Offer, OnDemand
from wheelyard.toolchain.host import neutral_environment, running_python
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace

_VARIABLES = {"CC": "cc", "CXX": "c++", "FC": "fc", "AR": "ar", "RANLIB": "ranlib", "STRIP": "strip"}
# Build scripts choose their flags by the compiler's name.
_GCC_NAMES = {"cc": "gcc", "c++": "g++", "fc": "gfortran"}
NO_FORTRAN = ("refuse", "fortran", "This cross compiler has no Fortran.")


@dataclass(frozen=True, kw_only=True)
class Identity:
    # These two in Conan's words.
    family: str
    cxx_library: str
    version: str

    @property
    def banner(self) -> str:
        """As in `platform.python_compiler()`."""
        major, minor, patch, *_ = (*self.version.split("."), "0", "0")
        return f"{'GCC' if self.family == 'gcc' else 'Clang'} {major}.{minor}.{patch}"


@dataclass(frozen=True, kw_only=True)
class Compiler:
    # None for the user's own.
    name: ToolchainName | None
    # By their jobs: `cc`, `c++`, `fc`, `ar`, `ranlib`, `rc` and `strip`. The first are the wrapper's arguments.
    wrapped: Mapping[str, Command]
    plain: Mapping[str, Command]
    identity: Identity
    # Names and versions, for the report and the SBOM.
    tools: Mapping[str, str]
    # Shell lines that come before each program.
    preamble: str = ""
    # Libraries like libgomp, which repair copies into the wheels that need them.
    runtimes: tuple[NativePackage, ...] = ()
    # Where the user's own compiler keeps those.
    runtime_folders: tuple[Path, ...] = ()
    # The parts that are fetched when the wrapper asks for them by name.
    offers: Mapping[str, Offer] = field(default_factory=dict)
    # How it differs from the platform's own, for the report.
    notes: tuple[str, ...] = ()
    # What names its exact build for the compile cache. Without it, no file goes through that.
    cache_identity: str | None = None


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """A compiler behind the usual program names, with CMake and Ninja."""

    target: Target
    compiler: Compiler
    folder: Path
    search_path: tuple[Path, ...]
    tools: Mapping[str, str]
    on_demand: OnDemand

    @property
    def runtime_folders(self) -> list[Path]:
        return [self.on_demand.libraries, *self.compiler.runtime_folders]

    @property
    def cmake_toolchain_file(self) -> Path:
        return self.folder / "toolchain.cmake"

    @property
    def wrapper(self) -> Command:
        return [running_python(), "-I", "-S", self.folder / "wrapper/main.py"]

    def program(self, job: str) -> str:
        """A bare name, found on PATH: build systems split a path with spaces into words."""
        names = _GCC_NAMES if self.compiler.identity.family == "gcc" else {}
        return f"wheelyard-{self.target.name}-{names.get(job, job)}"

    def environment(self, workspace: Workspace) -> dict[str, str]:
        """The caller's environment, with this toolchain in place of the machine's."""
        env = neutral_environment()
        if self.target == BUILD_MACHINE:
            # The build runs its own programs, and the machine may lack their runtimes.
            env["LD_LIBRARY_PATH"] = os.pathsep.join(
                filter(None, [str(self.on_demand.libraries), env.get("LD_LIBRARY_PATH")])
            )
        return {
            **env,
            **{variable: self.program(job) for variable, job in _VARIABLES.items()},
            "PATH": os.pathsep.join([*map(str, self.search_path), env.get("PATH", os.defpath)]),
            "CMAKE_TOOLCHAIN_FILE": str(self.cmake_toolchain_file),
            "PKG_CONFIG_LIBDIR": str(self.folder / "no-packages"),
            # The cache may lie in a repository that the sources have nothing to do with.
            "GIT_CEILING_DIRECTORIES": str(workspace.root),
            "TMPDIR": str(workspace.folder("tmp")),
            "WHEELYARD_REFUSALS": str(refusals_file(workspace)),
            "WHEELYARD_SCRATCH": str(workspace.folder("compiler")),
            "WHEELYARD_RUNTIME_FOLDERS": "\n".join(map(str, self.runtime_folders)),
            "WHEELYARD_HIDE_FOLDERS": folder_pairs({workspace.cache.root: "cache", workspace.root: "build"}),
        }


def exports(variables: Mapping[str, str]) -> str:
    """For a compiler's `preamble`."""
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def refusals_file(workspace: Workspace) -> Path:
    """Where the toolchain notes what it was asked for and lacks."""
    return workspace.root / "refusals.txt"


def folder_pairs(replacements: Mapping[Path, Path | str]) -> str:
    """Folders and their replacements, as the compiler wrapper reads them."""
    return "".join(f"{old}\n{new}\n" for old, new in replacements.items())
