"""What this machine can run, told without downloading anything."""

from __future__ import annotations

from collections.abc import Sequence

from wheelyard.errors import CannotRunError
from wheelyard.platforms.targets import Target
from wheelyard.report import Evidence
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.pythons.provision import choose_version, pinned_versions, require_debian
from wheelyard.toolchain.runners.provision import require_runner
from wheelyard.toolchain.runners.qemu import describe_emulation, qemu_on_path
from wheelyard.toolchain.runners.wine import find_wine


def check_can_run(target: Target, python_versions: Sequence[str]) -> tuple[Evidence, str]:
    """The evidence that tests will give, and how they will run. Raises CannotRunError."""
    require_runner(target)
    if target.conda_subdir:
        python = f"Python {choose_version(target, python_versions, pinned_versions(target))}"
    else:
        require_debian(target)
        python = "Debian's Python"
    if target.runner == "wine":
        find_wine()
        return "emulated", f"{python} under Wine"
    if target.emulation is None:
        return "native", f"{python} on this machine"
    if not debian.is_available():
        qemu_on_path(target.emulation)
    return "emulated", f"{python} under {describe_emulation(target.emulation)}"


def forecast_run(target: Target, python_versions: Sequence[str]) -> tuple[Evidence, str]:
    try:
        return check_can_run(target, python_versions)
    except CannotRunError as error:
        return "inspected", f"not run: {error.cause} {error.mend}"
