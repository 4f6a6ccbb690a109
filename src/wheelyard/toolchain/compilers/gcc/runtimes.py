"""GCC's libraries that no manylinux system promises, as repair copies them into a wheel."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.toolchain.compilers.gcc.installed import InstalledGcc
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace

_QUADMATH = "libquadmath.so.0"


def own_runtimes(workspace: Workspace, gcc: InstalledGcc) -> tuple[NativePackage, ...]:
    # Not every CPU has a libquadmath.
    found = (find_file(gcc.root, name) for name in ("libgomp.so.1", _QUADMATH))
    return tuple(provision_runtime(workspace, gcc, gcc.root, library) for library in found if library)


def find_file(root: Path, name: str) -> Path | None:
    """Each package has them in another place."""
    places = ("lib/gcc/*/*", "*-linux-gnu/lib", "lib")
    return next((path for place in places for path in root.glob(f"{place}/{name}")), None)


def provision_runtime(workspace: Workspace, gcc: InstalledGcc, root: Path, library: Path) -> NativePackage:
    """A `library` of the environment at `root`: stripped, to a fifth of its size, and with its licence's texts."""
    real, stem = library.resolve(), library.name.partition(".")[0]
    package = conda.package_with(root, real)
    is_lesser = library.name == _QUADMATH

    def fill(folder: Path) -> None:
        for name in ("lib", "licenses"):
            (folder / name).mkdir()
        gcc.run(workspace, "strip", "--strip-unneeded", real, "-o", folder / "lib" / real.name)
        (folder / "lib" / library.name).symlink_to(real.name)
        # GCC's packages have only the exception's text. The others come with glibc and binutils.
        if is_lesser:
            shutil.copy(min(gcc.root.glob("*/sysroot/usr/share/*/glibc*/COPYING.LIB")), folder / "licenses")
        else:
            gpl = (path for name in ("COPYING3", "GPL_LICENSE") for path in conda.license_files(gcc.root, name))
            shutil.copy(next(gpl), folder / "licenses/COPYING3")
            shutil.copy(gcc.root / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION", folder / "licenses")

    folder = workspace.cached(f"tools/{stem}-{gcc.cpu.name}-{fingerprint(root.name, gcc.root.name)}", fill)
    return replace(
        package,
        part=stem,
        # conda-forge gives one licence for all of a package's parts.
        licenses=("LGPL-2.1-or-later" if is_lesser else "GPL-3.0-or-later WITH GCC-exception-3.1",),
        prefix=folder,
        library_folders=(folder / "lib",),
    )
