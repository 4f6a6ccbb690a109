"""LLVM's OpenMP header and runtime, which zig lacks."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path

from wheelyard.platforms.systems import MACOS, WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.on_demand import Addition, Offer
from wheelyard.toolchain.compilers.zig.runtimes import llvm_strip, runtime_package, set_apart
from wheelyard.toolchain.fetch import conda
from wheelyard.workspace import Workspace

_PACKAGE = "llvm-openmp"
# Clang 22 calls functions that older runtimes lack.
CONDA_ENVIRONMENTS = {
    f"{_PACKAGE}-{subdir}": [conda.Wanted(subdir, (f"{_PACKAGE} 22.*",), alone=True)]
    for subdir in ("linux-64", "osx-64", "osx-arm64", "win-64")
}
# The oldest macOS that the pinned runtimes load on.
OLDEST_MACOS = (11, 0)


def openmp_offer(target: Target) -> Offer | None:
    is_too_old = target.system == MACOS and target.floor < OLDEST_MACOS
    if is_too_old or f"{_PACKAGE}-{target.conda_subdir}" not in CONDA_ENVIRONMENTS:
        return None
    library = {WINDOWS: "libomp.dll", MACOS: "libomp.dylib"}.get(target.system, "libomp.so")
    return Offer(fetch=partial(_fetch, target=target, library=library), libraries=(library,))


def _fetch(workspace: Workspace, target: Target, library: str) -> Addition:
    subdir = str(target.conda_subdir)
    environment = f"{_PACKAGE}-{subdir}"
    version = conda.pinned_version(environment, _PACKAGE)

    def finish(prefix: Path) -> None:
        (prefix / "link").mkdir()
        if target.system == WINDOWS:
            # Its symbols are not in the DLL.
            set_apart(workspace, prefix, _PACKAGE, [prefix / "Library/bin" / library], strip=None)
            (prefix / "Library/include").rename(prefix / "include")
            (prefix / "Library/lib/libomp.lib").rename(prefix / "link/libomp.lib")
            shutil.rmtree(prefix / "Library")
        else:
            (kept,) = set_apart(workspace, prefix, _PACKAGE, [prefix / "lib" / library], llvm_strip(workspace, target))
            shutil.copyfile(kept, prefix / "link" / library)
            shutil.rmtree(prefix / "lib")

    prefix = conda.provision_environment(workspace, environment, subdir=subdir, what=f"OpenMP {version}", finish=finish)
    return Addition(folder=prefix, tools={_PACKAGE: version}, runtimes=(runtime_package(prefix, _PACKAGE),))
