"""gfortran, which is fetched when a build first calls for it."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.files import write_script
from wheelyard.process import quote_command
from wheelyard.toolchain.compilers.gcc.installed import InstalledGcc
from wheelyard.toolchain.compilers.gcc.packages import CONDA_ENVIRONMENTS
from wheelyard.toolchain.compilers.gcc.runtimes import find_file, provision_runtime
from wheelyard.toolchain.compilers.on_demand import Addition, Offer
from wheelyard.toolchain.fetch import conda
from wheelyard.workspace import Workspace

_RUNTIME = "libgfortran.so.5"


def offer_fortran(gcc: InstalledGcc) -> Offer:
    return Offer(fetch=partial(_fetch, gcc=gcc), libraries=(_RUNTIME,))


def _fetch(workspace: Workspace, gcc: InstalledGcc) -> Addition:
    """Its folder is one to link from, and has the program `gfortran`."""
    name, root = f"gfortran-{gcc.cpu.name}", gcc.root
    if name in CONDA_ENVIRONMENTS:
        root = conda.provision_environment(workspace, name, subdir="linux-64", what=f"Fortran for {gcc.cpu.name}")
    files = (find_file(root, each) for each in (_RUNTIME, "libgfortran.so", "libgfortran.a", "libgfortran.spec"))
    library, *for_linking = filter(None, files)
    (driver,), (own,) = root.glob("bin/*-gfortran"), root.glob("lib/gcc/*/*")
    # The package has only the front end. Its folders come first, as the rest may be of another release.
    folders = [*root.glob("libexec/gcc/*/*"), own, *gcc.root.glob("libexec/gcc/*/*"), gcc.library_folder]
    folders += gcc.root.glob("*-linux-gnu/bin")
    command = [str(driver), *(f"-B{folder}/" for folder in dict.fromkeys(folders))]
    # The driver's own search for these splits a path at its spaces. OpenMP's modules come with the C compiler.
    command += ["-nostdinc", *(f"-fintrinsic-modules-path={folder}/finclude" for folder in (own, gcc.library_folder))]
    command += (f"-fpre-include={path}" for path in gcc.sysroot.glob("usr/include/finclude/math-vector-fortran.h"))
    command += (f"-idirafter{folder}/include" for folder in (gcc.library_folder, gcc.sysroot / "usr"))
    entry = f"tools/gfortran-{fingerprint(command)}"

    def fill(folder: Path) -> None:
        for path in for_linking:
            (folder / path.name).symlink_to(path)
        write_script(
            folder / "gfortran", f'exec {quote_command([*command, f"-B{workspace.cache.root / entry}/"])} "$@"'
        )

    runtime = provision_runtime(workspace, gcc, root, library)
    return Addition(folder=workspace.cached(entry, fill), tools={"gfortran": own.name}, runtimes=(runtime,))
