"""Calling the project's PEP 517 backend, in an isolated environment, with the cross toolchain."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.builders.backend.before_build import provision_own_environment, run_before_build
from wheelyard.builders.backend.environment import BuildEnvironment, provision_build_environment
from wheelyard.builders.backend.markers import Provision, for_target
from wheelyard.builders.backend.meson import with_cross_file
from wheelyard.builders.backend.target_copies import target_copies
from wheelyard.errors import BadInputError, CheckFailedError, WheelyardError
from wheelyard.gpu.arch import Arch, cmake_spelling, pytorch_spelling
from wheelyard.platforms.targets import Target
from wheelyard.process import Command
from wheelyard.project.job import Job, JobConfig
from wheelyard.project.model import Project
from wheelyard.toolchain.compilers.model import Toolchain, folder_pairs
from wheelyard.toolchain.namespace import run_behind
from wheelyard.workspace import Workspace

_SWAPS = "WHEELYARD_SWAP_FOLDERS"


def backend_environment(workspace: Workspace, toolchain: Toolchain, epoch: int) -> dict[str, str]:
    return {
        **toolchain.environment(workspace),
        **toolchain.target.build_variables,
        "_PYTHON_HOST_PLATFORM": toolchain.target.sysconfig_platform,
        # Projects key on this to stop falling back to pure Python.
        "CIBUILDWHEEL": "1",
        "SOURCE_DATE_EPOCH": str(epoch),
        "PYTHONHASHSEED": "0",
    }


def with_cmake_arguments(env: Mapping[str, str], arguments: str) -> dict[str, str]:
    joined = f"{env.get('CMAKE_ARGS', '')} {arguments}".strip()
    return {"CMAKE_ARGS": joined} if joined else {}


def architecture_variables(env: Mapping[str, str], archs: Sequence[Arch]) -> dict[str, str]:
    listed = cmake_spelling(archs)
    return {
        "CUDAARCHS": listed,
        "CMAKE_CUDA_ARCHITECTURES": listed,
        "TORCH_CUDA_ARCH_LIST": pytorch_spelling(archs),
        # A project's own default would win over the variable.
        **with_cmake_arguments(env, f"-DCMAKE_CUDA_ARCHITECTURES={listed}"),
    }


def project_variables(
    workspace: Workspace, config: JobConfig, env: Mapping[str, str], interpreter: Path, source: Path
) -> dict[str, str]:
    """`env` with the interpreter first on PATH, and then the project's own variables."""
    env = {**env, "PATH": f"{interpreter.parent}{os.pathsep}{env['PATH']}"}
    assigned = config.assigned(workspace, env, source)
    # A cross build needs its own part of these.
    for name, separator in {"CMAKE_ARGS": " ", "PYTHONPATH": os.pathsep}.items():
        if name in assigned and env.get(name, "") not in assigned[name]:
            assigned[name] = f"{env[name]}{separator}{assigned[name]}"
    env |= assigned
    return env | dict(config.environment) | with_cmake_arguments(env, config.environment.get("CMAKE_ARGS", ""))


def variables_of_backend(
    workspace: Workspace,
    project: Project,
    config: JobConfig,
    env: Mapping[str, str],
    interpreter: Path,
    source: Path,
    target: Target | None,
) -> tuple[dict[str, str], dict[Path, Path | str]]:
    """And the `target`'s copies of the build requirements, to which they lead the compiler."""
    requirements = config.over_build_requirements(project.build_requirements)
    copies = target_copies(workspace, interpreter, target, requirements) if target else {}
    configured = project_variables(workspace, config, env, interpreter, source)
    return configured | {_SWAPS: env.get(_SWAPS, "") + folder_pairs(copies)}, copies


@dataclass(frozen=True, kw_only=True)
class CrossBuild:
    """What the cross builder adds to a call of the backend."""

    job: Job
    toolchain: Toolchain
    # With the requirements in [build-system].
    environment: BuildEnvironment
    # What goes before each command.
    launcher: Command = ()


@dataclass(frozen=True, kw_only=True)
class BackendResult:
    wheel: Path
    # With what more the backend asked for.
    environment: BuildEnvironment
    # Each holds the target's copies of some build requirements.
    target_folders: tuple[Path, ...] = ()


def run_backend(
    workspace: Workspace,
    project: Project,
    config: JobConfig,
    source: Path,
    python: Path,
    env: Mapping[str, str],
    cross: CrossBuild | None = None,
) -> BackendResult:
    """Build the wheel as the backend makes it, before repair. `source` is the job's copy of the project."""
    # Imported here, so that an install without the build extra can still explain itself.
    import build
    import pyproject_hooks

    # What a backend warns of is for its project's authors.
    warnings.filterwarnings("ignore", category=pyproject_hooks.BuildBackendWarning)
    requirements = config.over_build_requirements(project.build_requirements)
    settings = _config_settings(workspace, project, config, source, env, cross)
    provision: Provision = provision_own_environment if config.before_build else provision_build_environment
    if cross:
        provision = for_target(cross.job, provision)
    environment = cross.environment if cross and not config.before_build else provision(workspace, python, requirements)
    launcher = cross.launcher if cross else ()
    if config.before_build:
        # The target's answers come by PYTHONPATH, and are for the backend.
        plain = {name: value for name, value in env.items() if name != "PYTHONPATH"}
        variables = project_variables(workspace, config, plain, environment.interpreter, source)
        run_before_build(workspace, config.before_build, source, environment.interpreter, variables, launcher)

    copies: dict[Path, Path | str] = {}

    def builder(interpreter: Path) -> build.ProjectBuilder:
        target = cross.toolchain.target if cross else None
        configured, found = variables_of_backend(workspace, project, config, env, interpreter, source, target)
        copies.clear()
        copies.update(found)

        def run_hook(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            run_behind(workspace, launcher, cmd, {**configured, **(extra_environ or {})}, source)

        return build.ProjectBuilder(source, python_executable=str(interpreter), runner=run_hook)

    try:
        backend = builder(environment.interpreter)
        if more := config.over_build_requirements(backend.get_requires_for_build("wheel", settings)) - requirements:
            environment = provision(workspace, python, requirements | more)
            backend = builder(environment.interpreter)
        wheel = Path(backend.build("wheel", workspace.folder("built"), settings))
        folders = tuple(dict.fromkeys(Path(each).parent for each in copies.values() if each))
        return BackendResult(wheel=wheel, environment=environment, target_folders=folders)
    except build.BuildBackendException as error:
        if isinstance(error.exception, WheelyardError):
            raise error.exception from None
        raise CheckFailedError(f"The build backend failed: {error}") from error
    except build.BuildException as error:
        raise BadInputError(f"{error}.", "Mend [build-system] in pyproject.toml.") from error


def _config_settings(
    workspace: Workspace,
    project: Project,
    config: JobConfig,
    source: Path,
    env: Mapping[str, str],
    cross: CrossBuild | None,
) -> dict[str, str | list[str]]:
    def filled(text: str) -> str:
        """As in cibuildwheel: no shell reads these, so nothing is quoted, and `#{project}` gives `{project}`."""
        return re.sub(r"(#)?(\{(?:project|package)\})", lambda match: match[2] if match[1] else str(source), text)

    given = config.config_settings
    settings = {key: filled(value) if isinstance(value, str) else [*map(filled, value)] for key, value in given.items()}
    if cross and project.setting("build-system", "build-backend") == "mesonpy":
        return with_cross_file(workspace, cross.toolchain, cross.environment.interpreter, env, settings)
    if cross and project.uses_scikit_build and not _names_build_folder(project, config, env):
        # Else the tree is a temporary folder, and gone after a failure too. The setting is a format string.
        settings["build-dir"] = str(workspace.root / "cmake").replace("{", "{{").replace("}", "}}")
    return settings


def _names_build_folder(project: Project, config: JobConfig, env: Mapping[str, str]) -> bool:
    """In any of the places where scikit-build-core looks."""
    table, overrides = project.setting("tool", "scikit-build"), project.setting("tool", "scikit-build", "overrides")
    tables = [table, *(overrides if isinstance(overrides, list) else ())]
    return (
        any(isinstance(each, dict) and "build-dir" in each for each in tables)
        or not {"build-dir", "skbuild.build-dir"}.isdisjoint(config.config_settings)
        or "SKBUILD_BUILD_DIR" in {*env, *config.variable_names}
    )
