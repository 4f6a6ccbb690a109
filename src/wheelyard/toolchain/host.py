"""The build machine, and what of its settings must stay out of a build for another."""

from __future__ import annotations

import os
import platform
import sys
from pathlib import Path

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.git import REPOSITORY_VARIABLES
from wheelyard.installation import require_build_extra
from wheelyard.platforms.targets import BUILD_MACHINE, host_target

# Settings for the machine's own compiler and Python: in a cross build they would bring in host code.
_HOST_VARIABLES = REPOSITORY_VARIABLES | {
    "ARCHFLAGS", "ASFLAGS", "CFLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "CPP", "CPPFLAGS", "CXXFLAGS", "C_INCLUDE_PATH",
    "COMPILER_PATH", "F77", "F90", "FCFLAGS", "FFLAGS", "GCC_EXEC_PREFIX", "LD_RUN_PATH",
    "CONDA_PREFIX", "LD", "LDCXXSHARED", "LDFLAGS", "LDSHARED", "LIBRARY_PATH", "VIRTUAL_ENV",
    "PYTHONHOME", "PYTHONPATH", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTEST_ADDOPTS", "PYTEST_CURRENT_TEST",
    # OpenBLAS would use this machine's instructions on an emulated one.
    "OPENBLAS_CORETYPE",
}  # fmt: skip
_HOST_PREFIXES = ("CMAKE_", "PKG_CONFIG_", "_PYTHON_", "ZIG_", "QEMU_", "AUDITWHEEL_", "DYLD_", "WINE")


def neutral_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _HOST_VARIABLES and not name.startswith(_HOST_PREFIXES)
    }


def running_python() -> Path:
    """The interpreter behind any virtual environment, which may be gone while the cache lives on."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def require_build_support() -> None:
    if host_target() != BUILD_MACHINE:
        raise MissingPrerequisiteError(
            f"The cross toolchain runs on x86_64 Linux, and this is {platform.machine()} {platform.system()}.",
            "Run wheelyard on an x86_64 Linux machine, or in such a container.",
        )
    require_build_extra()
