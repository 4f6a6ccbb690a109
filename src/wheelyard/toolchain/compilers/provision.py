"""The cross toolchain of one target: zig behind the usual program names, CMake and Ninja."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint, gather_lacking
from wheelyard.config import CompilerConfig
from wheelyard.installation import PACKAGE
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, quote_command
from wheelyard.toolchain.compilers.own import find_own_compiler, runtime_folders
from wheelyard.toolchain.fetch.pypi import CMAKE, NINJA, ZIG, provision_wheel
from wheelyard.toolchain.host import neutral_environment, running_python
from wheelyard.toolchain.scripts import write_script
from wheelyard.workspace import Workspace

PINNED_TOOLS = (ZIG, CMAKE, NINJA)

_WRAPPER_FILES = sorted(Path(__file__).with_name("wrapper").glob("*.py"))
# Running the folder itself would import runpy, and double the wrapper's time.
_WRAPPER_MAIN = """\
import sys
sys.path.insert(0, __file__.rpartition("/")[0])
from wheelyard.toolchain.compilers.wrapper.main import main
main()
"""
_CMAKE_BY_SYSTEM = {
    # CMake insists on an install_name_tool, though it has no use for one when it links with the install's names.
    "Darwin": 'set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")\nset(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)',
    "Windows": 'set(CMAKE_RC_COMPILER "{programs}rc")\n'
    'set(CMAKE_USER_MAKE_RULES_OVERRIDE "${{CMAKE_CURRENT_LIST_DIR}}/rules.cmake")',
}
# Python code loads a DLL by the name that MSVC would give it.
_CMAKE_WINDOWS_RULES = 'set(CMAKE_SHARED_LIBRARY_PREFIX "")\nset(CMAKE_SHARED_MODULE_PREFIX "")\n'


@dataclass(frozen=True, kw_only=True)
class CrossToolchain:
    target: Target
    folder: Path
    search_path: tuple[Path, ...]
    # Where the user's own compiler keeps its runtimes, like libgomp, for repair.
    library_folders: tuple[Path, ...] = ()

    @property
    def cmake_toolchain_file(self) -> Path:
        return self.folder / "toolchain.cmake"

    def program(self, name: str) -> Path:
        """`cc`, `c++`, `fc`, `ar`, `ranlib`, `rc` or `strip`."""
        return self.folder / "bin" / _program_name(self.target, name)

    def environment(self, workspace: Workspace) -> dict[str, str]:
        """The caller's environment, with this toolchain in place of the machine's."""
        env = neutral_environment()
        # Bare names, found on PATH: build systems split a path with spaces into words.
        programs = {"CC": "cc", "CXX": "c++", "FC": "fc", "AR": "ar", "RANLIB": "ranlib", "STRIP": "strip"}
        return {
            **env,
            **{variable: self.program(name).name for variable, name in programs.items()},
            "PATH": os.pathsep.join([*map(str, self.search_path), env.get("PATH", os.defpath)]),
            "CMAKE_TOOLCHAIN_FILE": str(self.cmake_toolchain_file),
            "PKG_CONFIG_LIBDIR": str(self.folder / "no-packages"),
            "WHEELYARD_REFUSALS": str(refusals_file(workspace)),
            # The cache may lie in a repository that the sources have nothing to do with.
            "GIT_CEILING_DIRECTORIES": str(workspace.root),
            "TMPDIR": str(workspace.folder("tmp")),
            "ZIG_LOCAL_CACHE_DIR": str(workspace.folder("zig")),
            "WHEELYARD_HIDE_FOLDERS": folder_pairs({workspace.cache.root: "cache", workspace.root: "build"}),
        }


def refusals_file(workspace: Workspace) -> Path:
    """Where the toolchain notes what it was asked for and lacks."""
    return workspace.root / "refusals.txt"


def folder_pairs(replacements: Mapping[Path, Path | str]) -> str:
    """Folders and their replacements, as the compiler wrapper reads them."""
    return "".join(f"{old}\n{new}\n" for old, new in replacements.items())


def provision_toolchain(workspace: Workspace, target: Target, own: CompilerConfig | None = None) -> CrossToolchain:
    """With `own`, the user's compiler stands in zig's place."""
    folders = []
    with gather_lacking() as attempt:
        for pin in PINNED_TOOLS:
            with attempt():
                folders.append(provision_wheel(workspace, pin))
    zig_folder, cmake_folder, ninja_folder = folders
    zig = zig_folder / "zig"
    python = running_python()
    own_commands = find_own_compiler(workspace, target, own) if own else {}
    sources = [path.read_text() for path in (*_WRAPPER_FILES, Path(__file__))]
    compiler = (own_commands, workspace.tools["cc"]) if own else None
    name = f"toolchains/{target.name}-{fingerprint(target, zig, python, sources, compiler)}"
    folder = workspace.cache.root / name
    zig_cache = workspace.cache.folder(f"zig/{ZIG.version}")
    toolchain = CrossToolchain(
        target=target,
        folder=folder,
        search_path=(folder / "bin", cmake_folder, ninja_folder),
        library_folders=runtime_folders(workspace, own_commands["cc"]) if own else (),
    )

    def fill(partial: Path) -> None:
        _copy_wrapper(partial / "wrapper")
        wrapper: Command = [python, "-I", "-S", folder / "wrapper/main.py"]
        commands: dict[str, Command] = {
            "cc": [*wrapper, "zig", zig, "cc", target.zig_triple],
            "c++": [*wrapper, "zig", zig, "c++", target.zig_triple],
            "fc": [*wrapper, "refuse", "fortran", "This cross compiler has no Fortran."],
            "ar": [zig, "ar"],
            "ranlib": [zig, "ranlib"],
            "rc": [zig, "rc"],
            # The linker has stripped already, and the machine's strip cannot read foreign code.
            "strip": ["true"],
            **{program: [*wrapper, "own", str(len(words)), *words] for program, words in own_commands.items()},
        }
        scripts = {_program_name(target, program): command for program, command in commands.items()}
        # The machine's own would make code for the machine.
        scripts |= dict.fromkeys(("gfortran", "flang", "f95"), commands["fc"])
        scripts |= dict.fromkeys(("cargo", "rustc"), (*wrapper, "refuse", "rust", "This cross compiler has no Rust."))
        settings = {"ZIG_GLOBAL_CACHE_DIR": str(zig_cache)}
        if target.system == "Windows":
            settings |= _ignoring_letter_case(zig_folder, partial, folder)
        exports = "".join(f"export {variable}={shlex.quote(value)}\n" for variable, value in settings.items())
        exports += 'export ZIG_LOCAL_CACHE_DIR="${ZIG_LOCAL_CACHE_DIR:-$ZIG_GLOBAL_CACHE_DIR}"\n'
        for program, command in scripts.items():
            write_script(partial / "bin" / program, f'{exports}exec {quote_command(command)} "$@"')
        (partial / toolchain.cmake_toolchain_file.name).write_text(_cmake_toolchain(target))
        (partial / "rules.cmake").write_text(_CMAKE_WINDOWS_RULES)

    workspace.cached(name, fill)
    return toolchain


def _copy_wrapper(folder: Path) -> None:
    """A copy, as the cache may outlive this install of wheelyard."""
    package = folder / _WRAPPER_FILES[0].parent.relative_to(PACKAGE.parent)
    package.mkdir(parents=True)
    for path in _WRAPPER_FILES:
        shutil.copyfile(path, package / path.name)
    (folder / "main.py").write_text(_WRAPPER_MAIN)


def _ignoring_letter_case(zig_folder: Path, partial: Path, folder: Path) -> dict[str, str]:
    """Sources for Windows write <Windows.h> and PowrProf.lib, and MinGW's files are in lower case."""
    headers = sorted((zig_folder / "lib/libc/include/any-windows-any").glob("*.h"))
    files = [{"name": path.name, "type": "file", "external-contents": str(path)} for path in headers]
    root = {"name": str(folder / "any-case"), "type": "directory", "contents": files}
    overlay = {"version": 0, "case-sensitive": "false", "roots": [root]}
    (partial / "any-case.json").write_text(json.dumps(overlay, ensure_ascii=False), encoding="utf-8")
    flags = ["-ivfsoverlay", str(folder / "any-case.json"), "-idirafter", str(folder / "any-case")]
    return {"WHEELYARD_ZIG_FLAGS": "\n".join(flags), "WHEELYARD_WINDOWS_LIBRARIES": str(zig_folder / "lib/libc/mingw")}


def _program_name(target: Target, program: str) -> str:
    return f"wheelyard-{target.name}-{program}"


def _cmake_toolchain(target: Target) -> str:
    programs = "${CMAKE_CURRENT_LIST_DIR}/bin/" + _program_name(target, "")
    return f"""\
set(CMAKE_SYSTEM_NAME {target.system})
set(CMAKE_SYSTEM_PROCESSOR {target.machine})
set(CMAKE_C_COMPILER "{programs}cc")
set(CMAKE_CXX_COMPILER "{programs}c++")
set(CMAKE_Fortran_COMPILER "{programs}fc")
set(CMAKE_AR "{programs}ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "{programs}ranlib" CACHE FILEPATH "")
set(CMAKE_STRIP "{programs}strip" CACHE FILEPATH "")
{_CMAKE_BY_SYSTEM.get(target.system, "").format(programs=programs)}
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# A build-tree search path leaves its length in the installed file, which would then differ between folders.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# FindPython asks the interpreter nothing in a cross build, unless it has a way to run it. This one runs as it is.
set(Python_CROSSCOMPILING_EMULATOR /usr/bin/env)
set(Python3_CROSSCOMPILING_EMULATOR /usr/bin/env)
if(DEFINED ENV{{WHEELYARD_EMULATOR}})
  set(CMAKE_CROSSCOMPILING_EMULATOR "$ENV{{WHEELYARD_EMULATOR}}")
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
