"""The Pythons that conda-forge has for each target, and fetching them."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.platforms.cpus import AARCH64, PPC64LE
from wheelyard.platforms.interpreter import PYTHONS, RUNNING_PYTHON, Interpreter
from wheelyard.platforms.systems import GLIBC, WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, TARGETS, Target
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace


def conda_subdir(target: Target) -> str | None:
    """Also where conda-forge has too little of a target to count as its home."""
    return "linux-ppc64le" if (target.cpu, target.libc) == (PPC64LE, GLIBC) else target.conda_subdir


def comes_whole(target: Target) -> bool:
    """Where conda-forge lacks the libraries that Python needs, its package is taken alone."""
    return bool(target.conda_subdir) and (target.system, target.cpu) != (WINDOWS, AARCH64)


def _environment(target: Target, python: Interpreter) -> str:
    return f"python-{python}-{conda_subdir(target)}"


def _wanted(target: Target, python: Interpreter) -> list[conda.Wanted]:
    subdir = str(conda_subdir(target))
    spec = f"python {python.version}.* *_{python.abi if python.minor >= 13 else 'cpython'}"
    sysroot = [f"sysroot_{subdir} 2.28.*"] if target.runs_by == "qemu" and comes_whole(target) else []
    return [conda.Wanted(subdir, (spec, *sysroot), alone=not comes_whole(target))]


# Those that conda-forge lacks get no pins.
CONDA_ENVIRONMENTS = {
    _environment(target, python): _wanted(target, python)
    for target in filter(conda_subdir, TARGETS)
    for python in PYTHONS
}


def conda_has(target: Target, python: Interpreter) -> bool:
    return _environment(target, python) in conda.pinned_environments()


def provision_python(workspace: Workspace, target: Target, python: Interpreter) -> PythonSource:
    """One that conda-forge has."""
    name = _environment(target, python)
    full_version = conda.pinned_version(name, "python")

    def at(prefix: Path) -> PythonSource:
        return PythonSource(
            interpreter=python,
            full_version=full_version,
            prefix=prefix,
            sysroot=next(prefix.glob("*-conda-linux-gnu/sysroot"), None),
            windows=target.system == WINDOWS,
            whole=comes_whole(target),
            tools={f"python ({target.name})": full_version},
        )

    def finish(prefix: Path) -> None:
        if target.runs_by in ("qemu", "wine"):
            precompile(workspace, at(prefix).standard_library, python)

    # Of one that cannot run, only headers and settings are read. Installed for macOS, it would need codesign.
    subdir = str(conda_subdir(target)) if target.runs_by else "linux-64"
    what = f"Python {full_version}{'t' if python.free_threaded else ''} for {target.name}"
    return at(conda.provision_environment(workspace, name, subdir=subdir, what=what, finish=finish))


def provision_own_machines_python(workspace: Workspace, target: Target, python: Interpreter) -> Path:
    """The program, installed to run on a machine of the target."""
    what = f"Python {python} for {target.name}"
    if not conda_has(target, python):
        raise MissingPrerequisiteError(f"conda-forge has no {what}.", "Install python.org's, or build another version.")
    prefix = conda.provision_environment(
        workspace, _environment(target, python), subdir=str(conda_subdir(target)), what=what
    )
    return prefix / f"bin/python{python}"


def provision_host_python(workspace: Workspace, python: Interpreter) -> PythonSource:
    """The build machine's, to run backends. Where it has no free-threaded one, the ordinary one serves."""
    host = provision_python(workspace, BUILD_MACHINE, python if conda_has(BUILD_MACHINE, python) else python.with_gil)
    # Many of conda-forge's .pyc files are stale, and with PYTHONDONTWRITEBYTECODE they would stay so.
    if not (done := host.prefix / ".compiled").exists():
        _compile_with(workspace, host.executable, host.standard_library)
        done.touch()
    return host


def precompile(workspace: Workspace, folder: Path, python: Interpreter) -> None:
    """Write .pyc files at native speed: compiling pytest alone takes 15 s under emulation."""
    is_running = python.minor == RUNNING_PYTHON.minor
    native = sys.executable if is_running else provision_host_python(workspace, python).executable
    _compile_with(workspace, native, folder)


def _compile_with(workspace: Workspace, native: str | Path, folder: Path) -> None:
    # A file that does not compile is for its importer to report, so the result is ignored.
    program = "import compileall, re, sys; compileall.compile_dir(sys.argv[1], quiet=2, rx=re.compile(sys.argv[2]))"
    rarely_imported = rf"^{re.escape(str(folder))}.*/(tests?|idlelib|lib2to3|pygments/lexers)/(?!python\.py|_)"
    workspace.run([native, "-I", "-Wignore", "-c", program, folder, rarely_imported])
