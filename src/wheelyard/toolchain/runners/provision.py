"""Running a target's Python on the build machine, in a clean environment with packages installed."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from wheelyard.cache import OfflineError, gather_lacking
from wheelyard.errors import CannotRunError
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.systems import MUSL
from wheelyard.platforms.targets import Target
from wheelyard.process import CommandFailedError
from wheelyard.report import Evidence
from wheelyard.resolver.clients.uv import JobUv, describe_requirements
from wheelyard.toolchain.pythons.provision import comes_whole, conda_subdir
from wheelyard.toolchain.pythons.runnable import choose_runnable, this_suite
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.toolchain.runners.environment import TargetEnvironment
from wheelyard.toolchain.runners.linux import MuslRunner, NativeRunner, QemuRunner
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.toolchain.runners.wine.runner import provision_wine_runner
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


def require_cached_requirements(workspace: Workspace, requirements: Sequence[str]) -> None:
    """Offline, raise OfflineError if the cache knows nothing of these packages."""
    # Any other failure is about the build machine, and may not hold for the target.
    with suppress(CommandFailedError):
        JobUv(workspace, describe_requirements(requirements)).resolve(Path(sys.executable), requirements)


def require_runner(target: Target) -> None:
    if target.runs_by is None:
        raise CannotRunError(
            f"No Python for {target.name} is to be had."
            if target.system.emulator
            else f"Code for {target.name} cannot run on Linux.",
            "To test it on a real machine: wheelyard test WHEEL --export DIR",
        )


def only_loads(target: Target) -> bool:
    """Whether its Python has no more than an old glibc here: enough to load binaries, but not to run tests."""
    return target.runs_by == "qemu" and bool(conda_subdir(target)) and not comes_whole(target) and not this_suite()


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
    if only_loads(target) and not loading_will_do:
        raise lacking_python_libraries(target)
    runnable = choose_runnable(target, pythons, this_suite())
    if target.runs_by == "wine":
        return provision_wine_runner(workspace, target, runnable)
    if target.runs_by != "qemu":
        return (MuslRunner if target.libc == MUSL else NativeRunner)(workspace, target, runnable.provision(workspace))
    try:
        with gather_lacking() as attempt:
            with attempt():
                qemu = provision_qemu(workspace, target.cpu)
            with attempt():
                python = runnable.provision(workspace)
    except OfflineError as error:
        if not only_loads(target):
            raise
        # A wheel with no extension module is built without that Python.
        raise CannotRunError(error.cause, error.mend) from error
    return QemuRunner(workspace, target, python, qemu)
