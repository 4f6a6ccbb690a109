"""The cross toolchain of one target: zig behind the usual program names, CMake and Ninja."""

from __future__ import annotations

import os
import platform
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint, gather_lacking
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.process import Command, quote_command
from wheelyard.targets import BUILD_MACHINE, Target
from wheelyard.toolchain.pypi import CMAKE, NINJA, ZIG, provision_wheel
from wheelyard.toolchain.scripts import write_script
from wheelyard.workspace import Workspace

PINNED_TOOLS = (ZIG, CMAKE, NINJA)

_WRAPPER = Path(__file__).with_name("compiler_wrapper.py")
# Settings for the machine's own compiler and Python: in a cross build they would bring in host code.
_HOST_VARIABLES = frozenset({
    "ARCHFLAGS", "ASFLAGS", "CFLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "CPP", "CPPFLAGS", "CXXFLAGS", "C_INCLUDE_PATH",
    "CONDA_PREFIX", "LD", "LDCXXSHARED", "LDFLAGS", "LDSHARED", "LIBRARY_PATH", "VIRTUAL_ENV",
    "PYTHONHOME", "PYTHONPATH", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTEST_ADDOPTS", "PYTEST_CURRENT_TEST",
})  # fmt: skip
_HOST_PREFIXES = ("CMAKE_", "PKG_CONFIG_", "_PYTHON_", "ZIG_", "QEMU_", "AUDITWHEEL_", "DYLD_", "WINE")
_CMAKE_BY_SYSTEM = {
    # CMake insists on an install_name_tool, though it has no use for one when it links with the install's names.
    "Darwin": 'set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")\nset(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)',
    "Windows": 'set(CMAKE_RC_COMPILER "{programs}rc")',
}


@dataclass(frozen=True, kw_only=True)
class CrossToolchain:
    target: Target
    folder: Path
    search_path: tuple[Path, ...]

    @property
    def cmake_toolchain_file(self) -> Path:
        return self.folder / "toolchain.cmake"

    def program(self, name: str) -> Path:
        """`cc`, `c++`, `ar`, `ranlib`, `rc` or `strip`."""
        return self.folder / "bin" / _program_name(self.target, name)

    def environment(self, workspace: Workspace) -> dict[str, str]:
        """The caller's environment, with this toolchain in place of the machine's."""
        env = neutral_environment()
        # Bare names, found on PATH: build systems split a path with spaces into words.
        programs = {"CC": "cc", "CXX": "c++", "AR": "ar", "RANLIB": "ranlib", "STRIP": "strip"}
        return {
            **env,
            **{variable: self.program(name).name for variable, name in programs.items()},
            "PATH": os.pathsep.join([*map(str, self.search_path), env.get("PATH", os.defpath)]),
            "CMAKE_TOOLCHAIN_FILE": str(self.cmake_toolchain_file),
            "PKG_CONFIG_LIBDIR": str(self.folder / "no-packages"),
            "TMPDIR": str(workspace.folder("tmp")),
            "ZIG_LOCAL_CACHE_DIR": str(workspace.folder("zig")),
            "WHEELYARD_HIDE_FOLDERS": folder_pairs({workspace.cache.root: "cache", workspace.root: "build"}),
        }


def neutral_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _HOST_VARIABLES and not name.startswith(_HOST_PREFIXES)
    }


def folder_pairs(replacements: Mapping[Path, Path | str]) -> str:
    """Folders and their replacements, as the compiler wrapper reads them."""
    return "\n".join(f"{old}\n{new}" for old, new in replacements.items())


def running_python() -> Path:
    """The interpreter behind any virtual environment, which may be gone while the cache lives on."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def require_build_machine() -> None:
    here = (platform.system(), platform.machine())
    if here != (BUILD_MACHINE.system, BUILD_MACHINE.machine):
        raise MissingPrerequisiteError(
            f"The cross toolchain runs on x86_64 Linux, and this is {here[1]} {here[0]}.",
            "Run wheelyard on an x86_64 Linux machine, or in such a container.",
        )


def provision_toolchain(workspace: Workspace, target: Target) -> CrossToolchain:
    folders = []
    with gather_lacking() as attempt:
        for pin in PINNED_TOOLS:
            with attempt():
                folders.append(provision_wheel(workspace, pin))
    zig_folder, cmake_folder, ninja_folder = folders
    zig = zig_folder / "zig"
    python = running_python()
    sources = [path.read_text() for path in (_WRAPPER, Path(__file__))]
    name = f"toolchains/{target.name}-{fingerprint(target, zig, python, sources)}"
    folder = workspace.cache.root / name
    toolchain = CrossToolchain(target=target, folder=folder, search_path=(folder / "bin", cmake_folder, ninja_folder))

    def fill(partial: Path) -> None:
        (partial / _WRAPPER.name).write_bytes(_WRAPPER.read_bytes())
        wrapper: Command = [python, "-I", "-S", folder / _WRAPPER.name, zig]
        zig_cache = shlex.quote(str(workspace.cache.folder(f"zig/{ZIG.version}")))
        commands: dict[str, Command] = {
            "cc": [*wrapper, "cc", target.zig_triple],
            "c++": [*wrapper, "c++", target.zig_triple],
            "ar": [zig, "ar"],
            "ranlib": [zig, "ranlib"],
            "rc": [zig, "rc"],
            # The linker has stripped already, and the machine's strip cannot read foreign code.
            "strip": ["true"],
        }
        for program, command in commands.items():
            write_script(
                partial / "bin" / _program_name(target, program),
                f"export ZIG_GLOBAL_CACHE_DIR={zig_cache}\n"
                'export ZIG_LOCAL_CACHE_DIR="${ZIG_LOCAL_CACHE_DIR:-$ZIG_GLOBAL_CACHE_DIR}"\n'
                f'exec {quote_command(command)} "$@"',
            )
        (partial / toolchain.cmake_toolchain_file.name).write_text(_cmake_toolchain(target))

    workspace.cached(name, fill)
    return toolchain


def _program_name(target: Target, program: str) -> str:
    return f"wheelyard-{target.name}-{program}"


def _cmake_toolchain(target: Target) -> str:
    programs = "${CMAKE_CURRENT_LIST_DIR}/bin/" + _program_name(target, "")
    return f"""\
set(CMAKE_SYSTEM_NAME {target.system})
set(CMAKE_SYSTEM_PROCESSOR {target.machine})
set(CMAKE_C_COMPILER "{programs}cc")
set(CMAKE_CXX_COMPILER "{programs}c++")
set(CMAKE_AR "{programs}ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "{programs}ranlib" CACHE FILEPATH "")
set(CMAKE_STRIP "{programs}strip" CACHE FILEPATH "")
{_CMAKE_BY_SYSTEM.get(target.system, "").format(programs=programs)}
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# A build-tree search path leaves its length in the installed file, which would then differ between folders.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# FindPython asks the interpreter nothing in a cross build, unless it has a way to run it. This one runs as it is.
if(DEFINED ENV{{_PYTHON_SYSCONFIGDATA_NAME}})
  set(Python_CROSSCOMPILING_EMULATOR /usr/bin/env)
  set(Python3_CROSSCOMPILING_EMULATOR /usr/bin/env)
endif()

# Libraries come from the cache, which also holds the build tree, and never from the build machine.
get_filename_component(wheelyard_cache "${{CMAKE_CURRENT_LIST_DIR}}/../.." ABSOLUTE)
file(TO_CMAKE_PATH "$ENV{{CMAKE_PREFIX_PATH}}" wheelyard_prefixes)
list(APPEND CMAKE_FIND_ROOT_PATH "${{wheelyard_cache}}" ${{wheelyard_prefixes}})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
"""
