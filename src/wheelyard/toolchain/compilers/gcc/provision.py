"""GCC, as the compiler of a toolchain."""

from __future__ import annotations

import shutil
from pathlib import Path

from wheelyard.files import sha256_of
from wheelyard.platforms.cpus import AARCH64, PPC64LE
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.gcc.fortran import offer_fortran
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.toolchain.compilers.gcc.runtimes import own_runtimes
from wheelyard.toolchain.compilers.gcc.system_cpp import provision_system_cpp
from wheelyard.toolchain.compilers.model import Compiler, Identity, exports
from wheelyard.workspace import Workspace

# The libstdc++ of older systems has no locales for C++11's strings, so manylinux2014 keeps the old ones.
_FIRST_GLIBC_WITH_NEW_STRINGS = (2, 24)
_OLDER_GLIBC = (
    "This CPU's GCC has only glibc {}, so a build that looks for a newer function, like getrandom, does not find it. "
    "--toolchain zig has those of glibc {}."
)
_BINUTILS = ("as", "ld", "nm", "objcopy", "objdump", "readelf", "strip")


def provision_gcc(workspace: Workspace, target: Target) -> Compiler:
    gcc = install_gcc(workspace, target)
    system_cpp = provision_system_cpp(workspace, gcc, target.floor)
    has_new_strings = target.floor >= _FIRST_GLIBC_WITH_NEW_STRINGS
    flags = [f"--sysroot={gcc.sysroot}", f"-B{system_cpp}/"]
    # Red Hat's compiler gives these. The last lets a program link a library that needs all of libstdc++.
    link_flags = ["-Wl,--hash-style=gnu,--build-id", f"-L{system_cpp}"]
    link_flags += ["-Xlinker", f"-rpath-link={gcc.library_folder}"]
    settings = {
        "WHEELYARD_GCC_FLAGS": "\n".join(flags),
        "WHEELYARD_GCC_LINK_FLAGS": "\n".join(link_flags),
        "WHEELYARD_GCC_OLD_STRINGS": "" if has_new_strings else "1",
        # Arm's long double has that precision, so there is no such library; Fortran projects name it by habit.
        "WHEELYARD_GCC_NEEDLESS": "-lquadmath" if target.cpu == AARCH64 else "",
        "WHEELYARD_GCC_HEADER": str(_power_features(workspace)) if target.cpu == PPC64LE else "",
    }
    # These two give the archiver the plug-in that reads LTO objects.
    archivers = {f"{start}{job}": [gcc.program(f"gcc-{job}")] for job in ("ar", "ranlib") for start in ("", "gcc-")}
    return Compiler(
        name="gcc",
        wrapped={"cc": ["gcc", gcc.program("gcc")], "c++": ["gcc", gcc.program("g++")], "fc": ["gfortran"]},
        plain={**archivers, **{job: [gcc.program(job)] for job in _BINUTILS}},
        identity=Identity(
            family="gcc", version=gcc.version, cxx_library="libstdc++11" if has_new_strings else "libstdc++"
        ),
        tools={"gcc": gcc.version, "glibc": gcc.glibc},
        preamble=exports(settings),
        runtimes=own_runtimes(workspace, gcc),
        offers={"fortran": offer_fortran(gcc)},
        notes=() if gcc.glibc == dotted(target.floor) else (_OLDER_GLIBC.format(gcc.glibc, dotted(target.floor)),),
        cache_identity=gcc.root.name,
    )


def _power_features(workspace: Workspace) -> Path:
    """A copy, as the cache may outlive this install of wheelyard."""
    header = Path(__file__).with_name("power_features.h")

    def fill(folder: Path) -> None:
        shutil.copyfile(header, folder / header.name)

    return workspace.cached(f"tools/power-features-{sha256_of(header)[:16]}", fill) / header.name
