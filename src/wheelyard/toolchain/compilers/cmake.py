"""The files that tell CMake of a toolchain."""

from __future__ import annotations

from wheelyard.platforms.systems import MACOS, WINDOWS
from wheelyard.toolchain.compilers.model import Toolchain

_BY_SYSTEM = {
    # CMake insists on an install_name_tool, though it has no use for one when it links with the install's names.
    MACOS: 'set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")\nset(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)',
    # A project that sees Windows may pass Visual Studio's -T and -A, which Ninja refuses.
    WINDOWS: 'set(CMAKE_GENERATOR_TOOLSET "" CACHE INTERNAL "")\n'
    'set(CMAKE_GENERATOR_PLATFORM "" CACHE INTERNAL "")\n'
    'set(CMAKE_RC_COMPILER "{programs}rc")\n'
    'set(CMAKE_USER_MAKE_RULES_OVERRIDE "${{CMAKE_CURRENT_LIST_DIR}}/rules.cmake")',
}
# Python code loads a DLL by the name that MSVC would give it.
_WINDOWS_RULES = 'set(CMAKE_SHARED_LIBRARY_PREFIX "")\nset(CMAKE_SHARED_MODULE_PREFIX "")\n'


def cmake_files(toolchain: Toolchain) -> dict[str, str]:
    """By their names in the toolchain's folder."""
    return {toolchain.cmake_toolchain_file.name: _toolchain_file(toolchain), "rules.cmake": _WINDOWS_RULES}


def _toolchain_file(toolchain: Toolchain) -> str:
    target = toolchain.target
    folder = "${CMAKE_CURRENT_LIST_DIR}/bin/"
    programs = folder + toolchain.program("")
    return f"""\
set(CMAKE_SYSTEM_NAME {target.system.name})
set(CMAKE_SYSTEM_PROCESSOR {target.machine})
set(CMAKE_C_COMPILER "{folder}{toolchain.program("cc")}")
set(CMAKE_CXX_COMPILER "{folder}{toolchain.program("c++")}")
set(CMAKE_Fortran_COMPILER "{folder}{toolchain.program("fc")}")
set(CMAKE_AR "{programs}ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "{programs}ranlib" CACHE FILEPATH "")
set(CMAKE_STRIP "{programs}strip" CACHE FILEPATH "")
{_BY_SYSTEM.get(target.system, "").format(programs=programs)}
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
