"""Where each target's Pythons come from, and fetching them."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import CannotRunError
from wheelyard.platforms.interpreter import PYTHONS, RUNNING_PYTHON, Interpreter, listed
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, TARGETS, Target
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace


@dataclass(frozen=True)
class CondaPythons:
    """Every version that is pinned."""

    target: Target
    subdir: str
    # Where conda-forge lacks the libraries that Python needs, its package is taken alone.
    whole: bool

    def environment_name(self, python: Interpreter) -> str:
        return f"python-{python}-{self.subdir}"

    def wanted(self, python: Interpreter) -> list[conda.Wanted]:
        if not self.whole:
            return [conda.Wanted(self.subdir, (f"python {python}.*",), alone=True)]
        sysroot = [f"sysroot_{self.subdir} 2.28.*"] if self.target.runs_by == "qemu" else []
        return [conda.Wanted(self.subdir, (f"python {python}.*", *sysroot))]

    def provision(self, workspace: Workspace, acceptable: Sequence[Interpreter]) -> PythonSource:
        target, python = self.target, self.choose(acceptable)
        full_version = conda.pinned_version(self.environment_name(python), "python")

        def at(prefix: Path) -> PythonSource:
            return PythonSource(
                interpreter=python,
                full_version=full_version,
                prefix=prefix,
                sysroot=next(prefix.glob("*-conda-linux-gnu/sysroot"), None),
                windows=target.system == WINDOWS,
                whole=self.whole,
                tools={f"python ({target.name})": full_version},
            )

        def finish(prefix: Path) -> None:
            if target.runs_by in ("qemu", "wine"):
                precompile(workspace, at(prefix).standard_library, python)

        # Of one that cannot run, only headers and settings are read. Installed for macOS, it would need codesign.
        subdir = self.subdir if target.runs_by else "linux-64"
        name, what = self.environment_name(python), f"Python {full_version} for {target.name}"
        return at(conda.provision_environment(workspace, name, subdir=subdir, what=what, finish=finish))

    def choose(self, acceptable: Sequence[Interpreter]) -> Interpreter:
        pinned = [python for python in PYTHONS if self.environment_name(python) in conda.pinned_environments()]
        if python := next((python for python in acceptable if python in pinned), None):
            return python
        raise CannotRunError(
            f"{self.target.name} has no Python {listed(acceptable, ' or ') or 'that fits'}; it has {listed(pinned)}.",
            f"Build with --python {pinned[-1]}.",
        )


def pythons_of(target: Target) -> CondaPythons:
    return CondaPythons(target, target.conda_subdir or f"linux-{target.cpu.name}", whole=bool(target.conda_subdir))


CONDA_ENVIRONMENTS = {
    pythons.environment_name(python): pythons.wanted(python)
    for pythons in map(pythons_of, TARGETS)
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
