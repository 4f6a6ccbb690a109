"""Asking the project's backend for its sdist, on this machine."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.builders.backend.call import project_variables
from wheelyard.builders.backend.environment import BuildEnvironment, provision_build_environment
from wheelyard.errors import BadInputError, CheckFailedError, MissingPrerequisiteError, WheelyardError
from wheelyard.installation import require_build_extra
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.platforms.targets import BUILD_MACHINE, host_target
from wheelyard.project.job import JobConfig
from wheelyard.project.model import Project
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.host import neutral_environment, running_python
from wheelyard.toolchain.rust.cargo import cargo_variables
from wheelyard.toolchain.rust.provision import provision_rust
from wheelyard.workspace import Workspace


def require_sdist_support() -> None:
    if sys.platform == "win32":
        raise MissingPrerequisiteError(
            "wheelyard does not make sdists on Windows.", "Run `python -m build --sdist`, and build from that file."
        )
    require_build_extra()


def sdist_variables(workspace: Workspace, project: Project) -> dict[str, str]:
    """meson-python configures the project, and maturin asks Cargo for its files. Other backends need no compiler."""
    backend = project.setting("build-system", "build-backend")
    if backend not in ("mesonpy", "maturin") or host_target() != BUILD_MACHINE:
        # The cache may lie in a repository that the sources have nothing to do with.
        return neutral_environment() | {"GIT_CEILING_DIRECTORIES": str(workspace.root)}
    toolchain = provision_toolchain(workspace, BUILD_MACHINE, project.config.toolchain or "gcc")
    env = toolchain.environment(workspace)
    if backend == "maturin" or project.config.rust:
        rust = provision_rust(workspace, BUILD_MACHINE, project.config.rust)
        env |= cargo_variables(workspace, rust, toolchain, toolchain, RUNNING_PYTHON, env)
    return env


def call_backend(
    workspace: Workspace, project: Project, source: Path, env: Mapping[str, str]
) -> tuple[Path, BuildEnvironment]:
    """`source` is the job's copy of the project."""
    # Imported here, so that an install without the build extra can still explain itself.
    import build
    import pyproject_hooks

    warnings.filterwarnings("ignore", category=pyproject_hooks.BuildBackendWarning)
    config, requirements = JobConfig(**vars(project.config)), project.build_requirements
    settings = {key: value if isinstance(value, str) else [*value] for key, value in config.config_settings.items()}

    def builder(environment: BuildEnvironment) -> build.ProjectBuilder:
        variables = project_variables(workspace, config, env, environment.interpreter, source)

        def run_hook(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            workspace.run(cmd, env={**variables, **(extra_environ or {})}, cwd=source)

        return build.ProjectBuilder(source, python_executable=str(environment.interpreter), runner=run_hook)

    try:
        environment = provision_build_environment(workspace, running_python(), requirements)
        if more := builder(environment).get_requires_for_build("sdist", settings) - requirements:
            environment = provision_build_environment(workspace, running_python(), requirements | more)
        return Path(builder(environment).build("sdist", workspace.folder("built"), settings)), environment
    except build.BuildBackendException as error:
        if isinstance(error.exception, WheelyardError):
            raise error.exception from None
        raise CheckFailedError(f"The build backend failed: {error}") from error
    except build.BuildException as error:
        raise BadInputError(f"{error}.", "Mend [build-system] in pyproject.toml.") from error
