"""Calling the project's PEP 517 backend, in an isolated environment, with the cross toolchain."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from wheelyard.build.before_build import provision_own_environment, run_before_build
from wheelyard.build.cibw_environment import expand_assignments
from wheelyard.build.conan import NativeDependencies
from wheelyard.build.meson import with_cross_file
from wheelyard.build.native_requirements import target_copies
from wheelyard.build.project import Project
from wheelyard.cache import fingerprint
from wheelyard.config import Config
from wheelyard.errors import BadInputError, CheckFailedError, WheelyardError
from wheelyard.gpu.arch import Arch, cmake_spelling, pytorch_spelling
from wheelyard.process import Command
from wheelyard.toolchain.cross import CrossToolchain, folder_pairs
from wheelyard.toolchain.installer import run_uv
from wheelyard.workspace import Workspace

_SWAPS = "WHEELYARD_SWAP_FOLDERS"
_PINNED = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)


def backend_environment(
    workspace: Workspace, toolchain: CrossToolchain, dependencies: NativeDependencies, epoch: int
) -> dict[str, str]:
    env = {
        **toolchain.environment(workspace),
        **dict(toolchain.target.build_variables),
        "_PYTHON_HOST_PLATFORM": toolchain.target.sysconfig_platform,
        # Projects key on this to stop falling back to pure Python.
        "CIBUILDWHEEL": "1",
        "SOURCE_DATE_EPOCH": str(epoch),
        "PYTHONHASHSEED": "0",
        # The copy of the sources shares the user's git folder, and must not refresh its index.
        "GIT_OPTIONAL_LOCKS": "0",
    }
    if dependencies.generators:
        includes = [folder for package in dependencies.packages for folder in package.include_folders]
        env["CMAKE_PREFIX_PATH"] = env["PKG_CONFIG_LIBDIR"] = str(dependencies.generators)
        env["WHEELYARD_INCLUDE_FOLDERS"] = "\n".join(map(str, includes))
        env["WHEELYARD_LIBRARY_FOLDERS"] = "\n".join(map(str, dependencies.library_folders))
    return env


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


def provision_build_environment(workspace: Workspace, python: Path, requirements: Collection[str]) -> Path:
    """The interpreter of an environment with the requirements. Jobs that resolve to the same versions share it."""
    what = f"the build requirements ({', '.join(sorted(requirements))})"
    wanted, pinned = workspace.root / "build-requirements.in", workspace.root / "build-requirements.txt"
    wanted.write_text("\n".join(sorted(requirements)), encoding="utf-8")
    resolve: Command = ["pip", "compile", "--quiet", "--no-header", "--no-annotate", "--python", python]
    run_uv(workspace, [*resolve, "--output-file", pinned.name, wanted.name], what=what)
    versions = pinned.read_text(encoding="utf-8") if pinned.exists() else ""
    workspace.tools.update(_PINNED.findall(versions))

    def fill(folder: Path) -> None:
        run_uv(workspace, ["venv", "--relocatable", "--no-project", "--python", python, folder], what=what)
        install: Command = ["pip", "install", "--compile-bytecode", "--python", folder / "bin/python"]
        run_uv(workspace, [*install, "--requirement", pinned.name], what=what)

    # The name reaches compiler calls, which must match between caches for a shared compile cache.
    key = fingerprint(str(python).removeprefix(str(workspace.cache.root)), versions)
    interpreter = workspace.cached(f"build-environments/{key}", fill) / "bin/python"
    if interpreter.resolve() == python.resolve():
        return interpreter
    # The cache has been moved, and that environment leads to its old place.
    return workspace.cached(f"build-environments/{fingerprint(python, versions)}", fill) / "bin/python"


def _project_variables(
    workspace: Workspace, config: Config, env: Mapping[str, str], interpreter: Path, source: Path
) -> dict[str, str]:
    """`env` with the interpreter first on PATH, and then the project's own variables."""
    env = {**env, "PATH": f"{interpreter.parent}{os.pathsep}{env['PATH']}"}
    assigned = expand_assignments(workspace, config, env, source)
    # A cross build needs its own part of these.
    for name, separator in {"CMAKE_ARGS": " ", "PYTHONPATH": os.pathsep}.items():
        if name in assigned and env.get(name, "") not in assigned[name]:
            assigned[name] = f"{env[name]}{separator}{assigned[name]}"
    env |= assigned
    return env | dict(config.environment) | with_cmake_arguments(env, config.environment.get("CMAKE_ARGS", ""))


def run_backend(
    workspace: Workspace,
    project: Project,
    source: Path,
    python: Path,
    env: Mapping[str, str],
    toolchain: CrossToolchain | None = None,
) -> Path:
    """Build the wheel as the backend makes it, before repair. `source` is the job's copy of the project."""
    # Imported here, so that an install without the build extra can still explain itself.
    import build
    import pyproject_hooks

    # What a backend warns of is for its project's authors.
    warnings.filterwarnings("ignore", category=pyproject_hooks.BuildBackendWarning)
    config, requirements = project.config, project.build_requirements
    settings = {key: value if isinstance(value, str) else list(value) for key, value in config.config_settings.items()}
    if toolchain and project.setting("build-system", "build-backend") == "mesonpy":
        settings = with_cross_file(workspace, toolchain, env, settings)

    provision = provision_own_environment if config.before_build else provision_build_environment
    if config.before_build:
        own = provision(workspace, python, requirements)
        # The target's answers come by PYTHONPATH, and are for the backend.
        plain = {name: value for name, value in env.items() if name != "PYTHONPATH"}
        run_before_build(
            workspace, config.before_build, source, own, _project_variables(workspace, config, plain, own, source)
        )

    def builder(requirements: Collection[str]) -> build.ProjectBuilder:
        interpreter = provision(workspace, python, requirements)
        configured = _project_variables(workspace, config, env, interpreter, source)
        swaps = [
            env.get(_SWAPS),
            folder_pairs(target_copies(workspace, interpreter, toolchain.target)) if toolchain else None,
        ]

        def run_hook(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            variables = {**configured, _SWAPS: "".join(filter(None, swaps)), **(extra_environ or {})}
            workspace.run(cmd, env=variables, cwd=source)

        return build.ProjectBuilder(source, python_executable=str(interpreter), runner=run_hook)

    try:
        backend = builder(requirements)
        if more := backend.get_requires_for_build("wheel", settings) - requirements:
            backend = builder(requirements | more)
        return Path(backend.build("wheel", workspace.folder("built"), settings))
    except build.BuildBackendException as error:
        if isinstance(error.exception, WheelyardError):
            raise error.exception from None
        raise CheckFailedError(f"The build backend failed: {error}") from error
    except build.BuildException as error:
        raise BadInputError(f"{error}.", "Mend [build-system] in pyproject.toml.") from error
