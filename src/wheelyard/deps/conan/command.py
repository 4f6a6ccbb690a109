"""Conan's own commands, set up for a target: the way for C and C++ projects to use the cross toolchain."""

from __future__ import annotations

from collections.abc import Sequence

from wheelyard.deps.conan.install import CONAN, bundled_recipes, conan_home
from wheelyard.errors import CannotRunError
from wheelyard.platforms.interpreter import PYTHONS, preferred_first
from wheelyard.platforms.targets import find_target, require_one_cpu
from wheelyard.process import run_attached
from wheelyard.progress import Progress
from wheelyard.toolchain.compilers.choice import find_toolchain
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.host import require_build_support
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.workspace import open_workspace


def run_conan(
    target: str, arguments: Sequence[str], *, toolchain: str | None = None, progress: Progress | None = None
) -> int:
    """Run Conan in wheelyard's private home, with the target as its default profile. Returns its exit status."""
    chosen = find_target(target)
    require_one_cpu(chosen, "its packages are built for each CPU apart")
    asked = None if toolchain is None else find_toolchain(toolchain)
    require_build_support()
    with open_workspace(chosen.name, progress) as workspace:
        emulator = None
        with workspace.step("provision"):
            provisioned = provision_toolchain(workspace, chosen, asked)
            try:
                runner = provision_runner(workspace, chosen, preferred_first(PYTHONS))
                emulator = runner.emulator(provisioned.runtime_folders)
            except CannotRunError as error:
                workspace.say(f"test packages will not be run: {error.cause} {error.mend}")
        with conan_home(workspace, provisioned, bundled_recipes(), emulator=emulator) as env:
            return run_attached([*CONAN, *arguments], env=env)
