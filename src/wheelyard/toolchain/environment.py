"""A target's Python with packages installed, as the build machine reaches it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.process import Command
from wheelyard.toolchain.installer import run_uv
from wheelyard.wheel.layout import SITE_PACKAGES
from wheelyard.workspace import Workspace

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

    def shell(self, command: str) -> Command:
        return [*self.python, "-c", _CALL_CMD, command] if self.windows else ["/bin/sh", "-c", command]


def install_wheels(workspace: Workspace, requirements: Sequence[str], destination: Command) -> None:
    # Wheels only: an sdist would be built for the build machine.
    install: Command = ["pip", "install", *destination, "--only-binary=:all:", "--link-mode=copy"]
    run_uv(workspace, [*install, "--", *requirements], what=describe_requirements(requirements))


def describe_requirements(requirements: Sequence[str]) -> str:
    names = [f"the dependencies of {text.partition(' @ ')[0]}" if " @ " in text else text for text in requirements]
    return f"packages to test with ({', '.join(names)})"
