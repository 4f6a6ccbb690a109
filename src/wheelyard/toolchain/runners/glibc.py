"""Old releases of glibc from conda-forge's sysroots, to load wheels with."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from pathlib import Path

from wheelyard.cache.store import remove_tree
from wheelyard.platforms.cpus import AARCH64, PPC64LE, X86_64, Cpu
from wheelyard.platforms.floors import Floor, dotted
from wheelyard.platforms.targets import Target
from wheelyard.process import Command
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.fetch.pypi import PATCHELF, provision_wheel
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

# Oldest first. None is where the target's Python comes with that release.
_SYSROOTS: dict[Cpu, dict[Floor, str | None]] = {
    X86_64: {(2, 17): "sysroot_linux-64", (2, 28): "sysroot_linux-64"},
    AARCH64: {(2, 17): "sysroot_linux-aarch64", (2, 28): None},
    PPC64LE: {(2, 17): "sysroot_linux-ppc64le"},
}
# The machine's own needs a newer glibc. aarch64's Python brings one, and so does ppc64le's compiler.
_LIBSTDCXX = "loader-libstdc++-x86_64"

CONDA_ENVIRONMENTS = {
    **{
        f"loader-{dotted(version)}-{cpu.name}": [
            conda.Wanted("linux-64", (f"{package} {dotted(version)}.*",), alone=True)
        ]
        for cpu, packages in _SYSROOTS.items()
        for version, package in packages.items()
        if package
    },
    _LIBSTDCXX: [conda.Wanted("linux-64", ("libstdcxx-ng 8.5.*",), alone=True)],
}


def nearest_glibc(cpu: Cpu, floor: Floor) -> Floor:
    """The oldest to be had that keeps the promise of `floor`, or else the newest."""
    return next((version for version in _SYSROOTS[cpu] if version >= floor), max(_SYSROOTS[cpu]))


def comes_with_python(cpu: Cpu, version: Floor) -> bool:
    return _SYSROOTS[cpu][version] is None


def python_with_glibc(
    workspace: Workspace, python: PythonSource, target: Target, version: Floor, needed: Collection[str]
) -> Command:
    """What runs the Python with that glibc. libstdc++ is fetched only if it is among the `needed`."""
    cpu = target.cpu
    what = f"glibc {dotted(version)} for {cpu.name}"
    glibc = _provision(workspace, f"loader-{dotted(version)}-{cpu.name}", what, "*/sysroot/lib64/*.so.*")
    folders = [glibc]
    if cpu == X86_64 and "libstdc++.so.6" in needed:
        folders.append(_provision(workspace, _LIBSTDCXX, "GCC 8's libstdc++", "lib/libstdc++.so.6"))
    elif cpu == PPC64LE and not {"libstdc++.so.6", "libgcc_s.so.1", "libatomic.so.1"}.isdisjoint(needed):
        folders.append(install_gcc(workspace, target).library_folder)
    (loader,) = glibc.glob("ld*.so.*")
    if (cpu, version) == (X86_64, (2, 17)):
        return [_relinked(workspace, python, loader, folders, needed)]
    return [loader, "--inhibit-cache", "--library-path", ":".join(map(str, folders)), python.executable]


def _relinked(
    workspace: Workspace, python: PythonSource, loader: Path, folders: list[Path], needed: Collection[str]
) -> Path:
    """A copy that names the loader. Run as a command, that one spoils a position-independent program's `stdin`."""
    remove_tree(workspace.root / "relinked")
    copy = workspace.folder("relinked/bin") / "python"
    (copy.parent.parent / "lib").symlink_to(python.prefix / "lib")
    shutil.copy(python.executable, copy)
    patchelf = provision_wheel(workspace, PATCHELF) / "patchelf"
    rpath = ":".join(["$ORIGIN/../lib", *map(str, folders)])
    workspace.run([patchelf, "--set-interpreter", loader, "--force-rpath", "--set-rpath", rpath, copy])
    # A library with a RUNPATH of its own would be given the machine's copies of these.
    early = [path.name for folder in folders for path in folder.glob("lib*") if path.name in needed]
    if early:
        workspace.run([patchelf, *(word for name in sorted(early) for word in ("--add-needed", name)), copy])
    return copy


def _provision(workspace: Workspace, environment: str, what: str, pattern: str) -> Path:
    """A folder of the files that match. The rest of the package is many times their size."""

    def finish(prefix: Path) -> None:
        unpacked, found = [*prefix.iterdir()], [*prefix.glob(pattern)]
        (prefix / "kept").mkdir()
        for path in filter(Path.is_file, found):
            shutil.copy(path, prefix / "kept")
        for path in unpacked:
            remove_tree(path)

    return conda.provision_environment(workspace, environment, subdir="linux-64", what=what, finish=finish) / "kept"
