"""What a build is told of its compiler, whichever that is."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.config import ToolchainName
from wheelyard.platforms.targets import Target
from wheelyard.process import Command
from wheelyard.toolchain.compilers.on_demand import Offer, OnDemand
from wheelyard.toolchain.host import neutral_environment
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace

_VARIABLES = {"CC": "cc", "CXX": "c++", "FC": "fc", "AR": "ar", "RANLIB": "ranlib", "STRIP": "strip"}


@dataclass(frozen=True, kw_only=True)
class Identity:
    """In Conan's words."""

    family: str
    version: str
    cxx_library: str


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

    def program(self, job: str) -> str:
        """A bare name, found on PATH: build systems split a path with spaces into words."""
        return f"wheelyard-{self.target.name}-{job}"

    def environment(self, workspace: Workspace) -> dict[str, str]:
        """The caller's environment, with this toolchain in place of the machine's."""
        env = neutral_environment()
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


def refusals_file(workspace: Workspace) -> Path:
    """Where the toolchain notes what it was asked for and lacks."""
    return workspace.root / "refusals.txt"


def folder_pairs(replacements: Mapping[Path, Path | str]) -> str:
    """Folders and their replacements, as the compiler wrapper reads them."""
    return "".join(f"{old}\n{new}\n" for old, new in replacements.items())
