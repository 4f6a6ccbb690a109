"""A target's Python with packages installed, as the build machine reaches it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.errors import CannotRunError
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.process import Command, CommandFailedError
from wheelyard.resolver.clients.uv import ForeignFolder, JobUv, describe_requirements
from wheelyard.toolchain.host import running_python
from wheelyard.toolchain.pythons.provision import provision_host_python
from wheelyard.wheel.layout import SITE_PACKAGES
from wheelyard.workspace import Workspace

_NO_WHEEL = re.compile(r"([\w.-]+)(?:[<>=!~][^ ]*)? ha(?:s|ve) no (?:usable wheels|wheels with a matching platform)")
# Wine would quote the command as one argument, which cmd.exe does not undo.
_CALL_CMD = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], shell=True))"


@dataclass(frozen=True, kw_only=True)
class TargetEnvironment:
    python: tuple[str | Path, ...]
    variables: dict[str, str]
    root: Path
    site_packages: Path
    windows: bool = False

    def spell(self, path: Path) -> str:
        """A path of the build machine, as the target's programs name it."""
        return "Z:" + str(path).replace("/", "\\") if self.windows else str(path)

    def locate(self, installed_path: str) -> str:
        if installed_path.startswith(SITE_PACKAGES):
            return self.spell(self.site_packages / installed_path.removeprefix(SITE_PACKAGES))
        return self.spell(self.root / installed_path)

    def packages(self) -> tuple[str, ...]:
        """NAME==VERSION of each one that is installed."""
        installed = (path.stem.rpartition("-") for path in self.site_packages.glob("*.dist-info"))
        return tuple(sorted(f"{canonicalize_name(name)}=={version}" for name, _, version in installed))

    def shell(self, command: str) -> Command:
        return [*self.python, "-c", _CALL_CMD, command] if self.windows else ["/bin/sh", "-c", command]


def install_foreign(workspace: Workspace, requirements: Sequence[str], folder: ForeignFolder) -> Path:
    """Returns the Python that uv was shown. Only from that does it learn whether the target's has the GIL."""
    is_like = folder.python.free_threaded == RUNNING_PYTHON.free_threaded
    python = running_python() if is_like else provision_host_python(workspace, folder.python).executable
    install_wheels(workspace, python, requirements, folder)
    return python


def install_wheels(
    workspace: Workspace, python: Path, requirements: Sequence[str], folder: ForeignFolder | None = None
) -> None:
    uv = JobUv(workspace, describe_requirements(requirements))
    try:
        # An sdist would be built for the build machine.
        uv.install(python, requirements, folder=folder, wheels_only=True, copy=True)
    except CommandFailedError as error:
        if not (lacking := _NO_WHEEL.search(" ".join(error.output.split()))):
            raise
        raise CannotRunError(
            f"{lacking[1]} has no wheel for this target, so the tests cannot be installed.",
            "Put a wheel of it on your index, or in pip's find-links.",
        ) from error
