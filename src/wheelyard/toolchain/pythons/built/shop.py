"""A folder to build in, with the target's compiler."""

from __future__ import annotations

import os
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.errors import CannotRunError
from wheelyard.files import write_script
from wheelyard.gpu.workers import core_count
from wheelyard.platforms.systems import MUSL
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, quote_command
from wheelyard.toolchain.fetch import conda, debian
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.workspace import Workspace

CONDA_ENVIRONMENTS = {"make": [conda.Wanted("linux-64", ("make 4.*",), alone=True)]}
# It is in the names of the cache's entries: raise it when they must be built anew.
_RECIPE = 1


@dataclass(frozen=True)
class Shop:
    workspace: Workspace
    folder: Path
    env: dict[str, str]

    def unpack(self, package: str, suite: str) -> Path:
        with tarfile.open(debian.provision_source(self.workspace, package, suite)) as archive:
            archive.extractall(self.folder / package, filter="data")
        (root,) = (self.folder / package).iterdir()
        return root

    def run(self, folder: Path, *command: str | Path) -> None:
        self.workspace.run(command, env=self.env, cwd=folder)

    def make(self, folder: Path, *goals: str) -> None:
        self.run(folder, "make", f"-j{core_count()}", *goals)


@contextmanager
def open_shop(workspace: Workspace, target: Target, name: str) -> Iterator[Shop]:
    """Without the wrapper, which would double the time of configure's thousand calls."""
    folder, zig = workspace.folder(name), provision_wheel(workspace, ZIG) / "zig"
    cc: list[str | Path] = [zig, "cc", "-target", target.zig_triple, "-Wno-date-time", "-fno-sanitize=undefined"]
    cc += ["-dynamic"] if target.libc == MUSL else []
    # zig would name the build machine's C library, and configure would believe it.
    guard = 'case "$1" in -print-multiarch | --print-multiarch) exit ;; esac\n'
    programs: dict[str, Command] = {"cc": [*cc, "-O1", "-g0"], "ar": [zig, "ar"], "ranlib": [zig, "ranlib"]}
    for program, command in programs.items():
        write_script(folder / "bin" / program, f'{guard}exec {quote_command(command)} "$@"')
    make = conda.provision_environment(workspace, "make", subdir="linux-64", what="make")
    env = {
        "PATH": os.pathsep.join([str(folder / "bin"), str(make / "bin"), os.defpath]),
        "ZIG_GLOBAL_CACHE_DIR": str(workspace.cache.folder(f"zig/{ZIG.version}")),
        "ZIG_LOCAL_CACHE_DIR": str(folder / "cache"),
        "TMPDIR": str(workspace.folder("tmp")),
        "CC": "cc",
        "CXX": "false",
        "AR": "ar",
        "RANLIB": "ranlib",
        "READELF": "true",
        "CFLAGS": "",
    }
    yield Shop(workspace, folder, env)
    shutil.rmtree(folder)


def built_once(workspace: Workspace, name: str, what: str, fill: Callable[[Path], None]) -> Path:
    try:
        return workspace.downloaded(f"debian/built-{name}-{fingerprint(_RECIPE, ZIG.version)[:8]}", what, fill)
    except debian.NotServedError as error:
        raise CannotRunError(error.cause, error.mend) from error
