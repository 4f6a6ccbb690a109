"""The `before-build` command, and the environment that it is free to change."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from wheelyard.builders.backend.environment import BuildEnvironment
from wheelyard.errors import CheckFailedError
from wheelyard.process import Command, CommandFailedError
from wheelyard.resolver.clients.uv import JobUv
from wheelyard.testing.standalone.commands import fill_placeholders
from wheelyard.toolchain.namespace import run_behind
from wheelyard.workspace import Workspace

# With these, pip would fetch the target's wheels, which this machine's Python cannot import.
_TARGET_ANSWERS = ("_PYTHON_HOST_PLATFORM", "_PYTHON_SYSCONFIGDATA_NAME")


def provision_own_environment(
    workspace: Workspace, python: Path, requirements: Collection[str], name: str = "build-environment"
) -> BuildEnvironment:
    """This job's own build environment, which has pip. A second call adds to it."""
    uv = JobUv(workspace, "pip and the build requirements")
    folder = workspace.root / name
    if not folder.exists():
        uv.make_environment(python, folder)
    # Copies, as a change to a linked file would reach the cache.
    uv.install(folder / "bin/python", ["pip", *sorted(requirements)], copy=True)
    return BuildEnvironment(interpreter=folder / "bin/python")


def for_own_command(workspace: Workspace, env: Mapping[str, str], interpreter: Path) -> dict[str, str]:
    variables = {name: value for name, value in env.items() if name not in _TARGET_ANSWERS}
    variables |= {"VIRTUAL_ENV": str(interpreter.parents[1]), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    if workspace.cache.offline:
        variables |= {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
    return variables


def run_before_build(
    workspace: Workspace, command: str, source: Path, interpreter: Path, env: Mapping[str, str], launcher: Command
) -> None:
    variables = for_own_command(workspace, env, interpreter)
    filled = fill_placeholders(command, dict.fromkeys(("project", "package"), str(source)))
    try:
        run_behind(workspace, launcher, ["/bin/sh", "-c", filled], variables, source)
    except CommandFailedError as error:
        raise CheckFailedError(
            f"before-build failed. {error.cause}",
            "It runs in sh on Linux, whatever the target. "
            'before-build in [tool.wheelyard] replaces cibuildwheel\'s, and "" turns it off.',
        ) from error
