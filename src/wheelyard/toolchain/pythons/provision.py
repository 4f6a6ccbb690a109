"""Where each target's Pythons come from, and fetching them."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from wheelyard.errors import CannotRunError
from wheelyard.platforms.interpreter import PYTHONS, RUNNING_PYTHON, Interpreter, listed
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, TARGETS, Target
from wheelyard.toolchain.fetch import conda, debian
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace


@dataclass(frozen=True)
class CondaPythons:
    """Every version that is pinned."""

    target: Target
    subdir: str
    has_choice: ClassVar[bool] = True

    def environment_name(self, python: Interpreter) -> str:
        return f"python-{python}-{self.subdir}"

    def wanted(self, python: Interpreter) -> list[conda.Wanted]:
        sysroot = [f"sysroot_{self.subdir} 2.28.*"] if self.target.runs_by == "qemu" else []
        return [conda.Wanted(self.subdir, (f"python {python}.*", *sysroot))]

    def describe(self, acceptable: Sequence[Interpreter]) -> str:
        return f"Python {self._choose(acceptable)}"

    def require_here(self) -> None:
        """Any machine can fetch them."""

    def provision(self, workspace: Workspace, acceptable: Sequence[Interpreter]) -> PythonSource:
        target, python = self.target, self._choose(acceptable)
        full_version = conda.pinned_version(self.environment_name(python), "python")

        def at(prefix: Path) -> PythonSource:
            return PythonSource(
                interpreter=python,
                full_version=full_version,
                prefix=prefix,
                sysroot=next(prefix.glob("*-conda-linux-gnu/sysroot"), None),
                windows=target.system == WINDOWS,
                tools={f"python ({target.name})": full_version},
            )

        def finish(prefix: Path) -> None:
            if target.runs_by in ("qemu", "wine"):
                precompile(workspace, at(prefix).standard_library, python)

        # Of one that cannot run, only headers and settings are read. Installed for macOS, it would need codesign.
        subdir = self.subdir if target.runs_by else "linux-64"
        name, what = self.environment_name(python), f"Python {full_version} for {target.name}"
        return at(conda.provision_environment(workspace, name, subdir=subdir, what=what, finish=finish))

    def _choose(self, acceptable: Sequence[Interpreter]) -> Interpreter:
        pinned = [python for python in PYTHONS if self.environment_name(python) in conda.pinned_environments()]
        return _first_available(self.target, acceptable, pinned)


@dataclass(frozen=True)
class DebianPython:
    """The one version in the machine's apt sources, which is known only once it is fetched."""

    target: Target
    has_choice: ClassVar[bool] = False

    def describe(self, acceptable: Sequence[Interpreter]) -> str:
        return "Debian's Python"

    def require_here(self) -> None:
        if not debian.is_available():
            raise CannotRunError(
                f"Python for {self.target.name} comes from Debian's apt sources, which this machine lacks.",
                "Run wheelyard on Debian, or in a Debian container.",
            )

    def provision(self, workspace: Workspace, acceptable: Sequence[Interpreter]) -> PythonSource:
        self.require_here()
        target = self.target

        def finish(root: Path) -> None:
            python = _debians_version(root)
            # Debian's pyconfig.h only includes this one, from a folder that a cross compiler does not search.
            (config,) = root.glob(f"usr/include/*/python{python}/pyconfig.h")
            shutil.copy(config, root / f"usr/include/python{python}")
            for folder in ("lib", "lib64"):
                # Debian 13 keeps everything under /usr, and the links to it are in a package that is not unpacked.
                if not (root / folder).exists():
                    (root / folder).symlink_to(f"usr/{folder}")
            precompile(workspace, root / f"usr/lib/python{python}", python)

        unpacked = debian.provision_packages(
            workspace,
            f"python3-{target.cpu.debian}",
            ["python3", "libpython3-dev", "libstdc++6"],
            architecture=target.cpu.debian,
            what=f"Debian's Python for {target.name}",
            finish=finish,
        )
        python = _first_available(target, acceptable, [_debians_version(unpacked.root)])
        full_version = unpacked.versions[f"python{python}"]
        return PythonSource(
            interpreter=python,
            full_version=full_version,
            prefix=unpacked.root / "usr",
            sysroot=unpacked.root,
            tools={f"python ({target.name})": full_version, f"libc6 ({target.name})": unpacked.versions["libc6"]},
        )


def pythons_of(target: Target) -> CondaPythons | DebianPython:
    return CondaPythons(target, target.conda_subdir) if target.conda_subdir else DebianPython(target)


CONDA_ENVIRONMENTS = {
    pythons.environment_name(python): pythons.wanted(python)
    for pythons in map(pythons_of, TARGETS)
    if isinstance(pythons, CondaPythons)
    for python in PYTHONS
}


def provision_python(workspace: Workspace, target: Target, acceptable: Sequence[Interpreter]) -> PythonSource:
    """The first of the `acceptable` Pythons that the target has."""
    return pythons_of(target).provision(workspace, acceptable)


def precompile(workspace: Workspace, folder: Path, python: Interpreter) -> None:
    """Write .pyc files at native speed: compiling pytest alone takes 15 s under emulation."""
    native = (
        sys.executable if python == RUNNING_PYTHON else provision_python(workspace, BUILD_MACHINE, [python]).executable
    )
    # A file that does not compile is for its importer to report, so the result is ignored.
    program = "import compileall, re, sys; compileall.compile_dir(sys.argv[1], quiet=2, rx=re.compile(sys.argv[2]))"
    rarely_imported = rf"^{re.escape(str(folder))}.*/(tests?|idlelib|lib2to3|pygments/lexers)/(?!python\.py|_)"
    workspace.run([native, "-I", "-Wignore", "-c", program, folder, rarely_imported])


def _first_available(
    target: Target, acceptable: Sequence[Interpreter], available: Sequence[Interpreter]
) -> Interpreter:
    if python := next((python for python in acceptable if python in available), None):
        return python
    raise CannotRunError(
        f"{target.name} has no Python {listed(acceptable, ' or ') or 'that fits'} here; it has {listed(available)}.",
        f"Build with --python {available[-1]}.",
    )


def _debians_version(root: Path) -> Interpreter:
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    if python := next((python for python in PYTHONS if str(python) == version), None):
        return python
    raise CannotRunError(
        f"This Debian release has Python {version}, which wheelyard does not support.",
        "Run wheelyard on Debian 12 or 13.",
    )
