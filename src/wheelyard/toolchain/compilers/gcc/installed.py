"""The C and C++ compilers for a CPU, fetched and set right."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import gather_lacking
from wheelyard.cache.store import remove_tree
from wheelyard.platforms.cpus import X86_64, Cpu
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.gcc.packages import CONDA_ENVIRONMENTS
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.host import neutral_environment
from wheelyard.workspace import Workspace

# Half of the bytes, and of no use to a wheel.
_UNUSED = (
    *(f"*/sysroot/usr/{folder}" for folder in ("lib64/locale", "share/i18n", "share/locale")),
    *("libexec/gcc/*/*/cc1obj*", "lib/gcc/*/*/plugin", "lib/gcc/*/*/lib*san.*", "lib/lib*san.*", "share/zoneinfo"),
)
# The specs add the compiler's folder to every RPATH. The libraries are for the compiler's own programs.
_HARMFUL = ("lib/gcc/*/*/specs", "lib/libzstd.so", "lib/*.a")
_FOR_THE_BUILD_MACHINE = (
    *("x86_64-*", "bin/x86_64-*", "lib*/gcc/x86_64-*"),
    *(f"lib/lib{name}.so*" for name in ("gomp", "quadmath", "gfortran")),
)
# Since GCC 13 the library starts `cout` itself, and the system's older one does not.
_LIBRARY_STARTS_STREAMS = r"(?m)^#define (_GLIBCXX_USE_INIT_PRIORITY_ATTRIBUTE) 1$"


@dataclass(frozen=True, kw_only=True)
class InstalledGcc:
    cpu: Cpu
    root: Path
    sysroot: Path

    @property
    def library_folder(self) -> Path:
        """With its start files, and its whole libstdc++ and libgcc_s."""
        return self.root / "lib/gcc" / _triple(self.cpu) / self.version

    @property
    def version(self) -> str:
        return version_for(self.cpu)

    @property
    def glibc(self) -> str:
        """The sysroot's. It may be older than the target's floor."""
        return next(self.sysroot.glob("lib64/libc-2.*.so")).stem.removeprefix("libc-")

    def program(self, name: str) -> Path:
        return self.root / f"bin/{_triple(self.cpu)}-{name}"

    def run(self, workspace: Workspace, name: str, *arguments: str | Path, cwd: Path | None = None) -> str:
        return workspace.run([self.program(name), *arguments], env=neutral_environment() | {"LC_ALL": "C"}, cwd=cwd)


def install_gcc(workspace: Workspace, target: Target) -> InstalledGcc:
    cpu, glibc = target.cpu, dotted(target.floor)

    def finish(root: Path) -> None:
        _remove(root, [*_UNUSED, *_HARMFUL, *(() if cpu == X86_64 else _FOR_THE_BUILD_MACHINE)])
        (header,) = root.glob("lib/gcc/*/*/include/c++/*/bits/c++config.h")
        text = header.read_text(encoding="utf-8")
        header.write_text(re.sub(_LIBRARY_STARTS_STREAMS, r"/* #undef \1 */", text), encoding="utf-8")

    with gather_lacking() as attempt:
        with attempt():
            name, what = environment_of(cpu), f"GCC for {target.name}"
            root = system = conda.provision_environment(workspace, name, subdir="linux-64", what=what, finish=finish)
        if (name := f"sysroot-{glibc}-{cpu.name}") in CONDA_ENVIRONMENTS:
            with attempt():
                system = conda.provision_environment(
                    workspace,
                    name,
                    subdir="linux-64",
                    what=f"glibc {glibc} for {target.name}",
                    finish=lambda folder: _remove(folder, _UNUSED),
                )
    return InstalledGcc(cpu=cpu, root=root, sysroot=system / _triple(cpu) / "sysroot")


def environment_of(cpu: Cpu) -> str:
    return f"gcc-{cpu.name}"


def version_for(cpu: Cpu) -> str:
    """Each environment is asked for by its compiler first."""
    return conda.pinned_version(environment_of(cpu), CONDA_ENVIRONMENTS[environment_of(cpu)][0].specs[0].split()[0])


def has_gcc(cpu: Cpu) -> bool:
    return environment_of(cpu) in CONDA_ENVIRONMENTS


def _triple(cpu: Cpu) -> str:
    return f"{cpu.triple}-conda-linux-gnu"


def _remove(root: Path, patterns: Iterable[str]) -> None:
    for path in [path for pattern in patterns for path in root.glob(pattern)]:
        remove_tree(path)
