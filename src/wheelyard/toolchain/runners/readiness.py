"""What this machine can run, told without downloading anything."""

from __future__ import annotations

from collections.abc import Sequence

from wheelyard.errors import CannotRunError
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.report import Evidence
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.pythons.runnable import choose_runnable, this_suite
from wheelyard.toolchain.runners.glibc import nearest_glibc
from wheelyard.toolchain.runners.provision import only_loads, require_runner
from wheelyard.toolchain.runners.qemu import describe_emulation, qemu_on_path
from wheelyard.toolchain.runners.wine.programs import find_wine


def describe_run(
    target: Target, pythons: Sequence[Interpreter], suite: str | None = "bookworm"
) -> tuple[Evidence, str]:
    """On that Debian release, with all it takes: the evidence, and the Python with its emulator, if it has one."""
    require_runner(target)
    python = choose_runnable(target, pythons, suite).description
    if target.runs_by in ("native", "loader"):
        return "native", python
    if target.runs_by == "wine":
        return "emulated", f"{python} under Wine{'' if target.cpu == BUILD_MACHINE.cpu else ' and QEMU'}"
    return "emulated", f"{python} under {describe_emulation(target.cpu)}"


def check_can_run(target: Target, pythons: Sequence[Interpreter]) -> tuple[Evidence, str]:
    """The evidence that tests will give here, and how they will run. Raises CannotRunError."""
    evidence, how = describe_run(target, pythons, this_suite())
    if target.runs_by == "wine" and target.cpu == BUILD_MACHINE.cpu:
        find_wine()
    elif target.runs_by == "qemu" and not debian.is_available():
        qemu_on_path(target.cpu)
    if only_loads(target):
        how = (
            f"{how} only loads the "
            f"binaries, if they need no more than glibc {dotted(nearest_glibc(target.cpu, target.floor))}; "
            "a test command needs Debian"
        )
    return evidence, f"{how} on this machine" if evidence == "native" else how


def forecast_run(target: Target, pythons: Sequence[Interpreter]) -> tuple[Evidence, str]:
    try:
        return check_can_run(target, pythons)
    except CannotRunError as error:
        return "inspected", f"not run: {error.cause} {error.mend}"
