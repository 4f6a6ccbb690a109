"""Running a target's Python on the build machine, in a clean environment with packages installed."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from wheelyard.cache import OfflineError, gather_lacking
from wheelyard.errors import CannotRunError
from wheelyard.files import write_script
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, CommandFailedError, quote_command
from wheelyard.report import Evidence
from wheelyard.resolver.clients.uv import JobUv, describe_requirements
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.host import neutral_environment
from wheelyard.toolchain.pythons.debian import provision_on_debian
from wheelyard.toolchain.pythons.provision import precompile, provision_python, pythons_of
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.toolchain.runners.environment import TargetEnvironment, install_wheels
from wheelyard.toolchain.runners.qemu import Qemu, describe_emulation, provision_qemu
from wheelyard.toolchain.runners.wine import WineRunner, find_wine
from wheelyard.workspace import Workspace


class Runner(Protocol):
    evidence: Evidence
    description: str
    target: Target
    python: PythonSource
    # Names and versions, for the report.
    tools: Mapping[str, str]

    def install(self, requirements: Sequence[str]) -> TargetEnvironment:
        """A new environment that holds these requirements and nothing else."""

    def emulator(self, libraries: Sequence[Path] = ()) -> Path | None:
        """A script that runs the target's program given as its first argument, where one is needed."""


class NativeRunner:
    evidence: Evidence = "native"
    description = "this machine"

    def __init__(self, workspace: Workspace, target: Target, python: PythonSource) -> None:
        self.workspace = workspace
        self.target = target
        self.python = python
        self.tools = python.tools

    def install(self, requirements: Sequence[str]) -> TargetEnvironment:
        root = self.workspace.folder("environment")
        site_packages = self.workspace.folder(f"environment/lib/python{self.python.interpreter}/site-packages")
        executable = self.workspace.folder("environment/bin") / "python"
        (root / "pyvenv.cfg").write_text(
            f"home = {self.python.executable.parent}\ninclude-system-site-packages = false\n"
        )
        self._write_interpreter(executable)
        for alias in ("python3", f"python{self.python.interpreter}"):
            executable.with_name(alias).symlink_to(executable.name)
        install_wheels(self.workspace, executable, requirements)
        if self.evidence == "emulated":
            precompile(self.workspace, site_packages, self.python.interpreter)
        variables = neutral_environment()
        # A library that the wheel fails to carry must not be found by luck.
        variables.pop("LD_LIBRARY_PATH", None)
        variables["PATH"] = os.pathsep.join([str(executable.parent), variables.get("PATH", os.defpath)])
        return TargetEnvironment(
            python=(executable,),
            variables={**variables, "VIRTUAL_ENV": str(root)},
            root=root,
            site_packages=site_packages,
        )

    def emulator(self, libraries: Sequence[Path] = ()) -> Path | None:
        return None

    def _write_interpreter(self, path: Path) -> None:
        path.symlink_to(self.python.executable)


class QemuRunner(NativeRunner):
    evidence: Evidence = "emulated"

    def __init__(self, workspace: Workspace, target: Target, python: PythonSource, qemu: Qemu) -> None:
        super().__init__(workspace, target, python)
        self.description = describe_emulation(target.cpu)
        self.tools = {**python.tools, **qemu.tools}
        self._qemu: Command = [qemu.program, "-L", str(python.sysroot)]
        self._baseline_cpu = target.cpu.baseline

    def emulator(self, libraries: Sequence[Path] = ()) -> Path | None:
        path = self.workspace.root / "emulator"
        # conda-forge has libstdc++ beside Python, and not in the sysroot.
        last = shlex.quote(os.pathsep.join(map(str, [*libraries, self.python.prefix / "lib"])))
        self._write_script(path, '"$@"', f'export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{last}\n')
        return path

    def _write_interpreter(self, path: Path) -> None:
        # With the script's own name as argv[0], Python finds pyvenv.cfg and can start itself again: no binfmt needed.
        self._write_script(path, f'-0 "$0" {shlex.quote(str(self.python.executable))} "$@"')

    def _write_script(self, path: Path, arguments: str, preamble: str = "") -> None:
        cpu = f'-cpu "${{QEMU_CPU:-{self._baseline_cpu}}}"'
        write_script(path, f"{preamble}ulimit -c 0\nexec {quote_command(self._qemu)} {cpu} {arguments}")


def require_cached_requirements(workspace: Workspace, requirements: Sequence[str]) -> None:
    """Offline, raise OfflineError if the cache knows nothing of these packages."""
    # Any other failure is about the build machine, and may not hold for the target.
    with suppress(CommandFailedError):
        JobUv(workspace, describe_requirements(requirements)).resolve(Path(sys.executable), requirements)


def require_runner(target: Target) -> None:
    if target.runs_by is None:
        raise CannotRunError(
            f"Code for {target.name} cannot run on Linux.",
            "To test it on a real machine: wheelyard test WHEEL --export DIR",
        )


def only_loads(target: Target) -> bool:
    """Whether its Python has no more than an old glibc here: enough to load binaries, but not to run tests."""
    return not pythons_of(target).whole and not debian.is_available()


def lacking_python_libraries(target: Target) -> CannotRunError:
    return CannotRunError(
        f"Python's libraries for {target.name} come from Debian's apt sources, which this machine lacks.",
        "Run wheelyard on Debian, or pass --builder docker.",
    )


def provision_runner(
    workspace: Workspace, target: Target, pythons: Sequence[Interpreter], *, loading_will_do: bool = False
) -> Runner:
    """Raises CannotRunError, which names what is missing, if this machine cannot run the target."""
    require_runner(target)
    if target.runs_by == "wine":
        return WineRunner(workspace, target, find_wine(), provision_python(workspace, target, pythons))
    if target.runs_by == "native":
        return NativeRunner(workspace, target, provision_python(workspace, target, pythons))
    if only_loads(target):
        return _provision_to_load(workspace, target, pythons, loading_will_do)
    provision = provision_python if pythons_of(target).whole else provision_on_debian
    with gather_lacking() as attempt:
        with attempt():
            qemu = provision_qemu(workspace, target.cpu)
        with attempt():
            python = provision(workspace, target, pythons)
    return QemuRunner(workspace, target, python, qemu)


def _provision_to_load(workspace: Workspace, target: Target, pythons: Sequence[Interpreter], will_do: bool) -> Runner:
    if not will_do:
        raise lacking_python_libraries(target)
    qemu = provision_qemu(workspace, target.cpu)
    try:
        return QemuRunner(workspace, target, provision_python(workspace, target, pythons), qemu)
    except OfflineError as error:
        # A wheel with no extension module is built without that Python.
        raise CannotRunError(error.cause, error.mend) from error
