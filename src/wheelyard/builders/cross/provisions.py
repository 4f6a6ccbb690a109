"""The tools that a cross build needs, fetched."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from wheelyard.builders.backend.environment import BuildEnvironment, provision_build_environment
from wheelyard.builders.backend.markers import for_target
from wheelyard.builders.backend.target_copies import nvidia_folders
from wheelyard.builders.cross.python import extension_environment
from wheelyard.builders.interface import BuildOptions
from wheelyard.builders.repair.run import REPAIR_TOOLS
from wheelyard.builders.symbols.keeper import SymbolKeeper
from wheelyard.cache import gather_lacking
from wheelyard.deps.conan.install import require_cached_dependencies
from wheelyard.deps.conda import install_libraries
from wheelyard.errors import CannotRunError
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.resolver.requirements import name_required_by
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.cuda.provision import InstalledToolkit, fetch_toolkit, lay_out_toolkit, nvrtc_toolkit
from wheelyard.toolchain.host import running_python
from wheelyard.toolchain.pythons.derived.provision import provision_headers
from wheelyard.toolchain.pythons.provision import provision_host_python
from wheelyard.toolchain.runners.provision import Runner, provision_runner, require_cached_requirements
from wheelyard.toolchain.rust.provision import Rust, provision_rust
from wheelyard.workspace import Workspace

_RUST_BUILDERS = {"maturin", "setuptools-rust"}


@dataclass(frozen=True, kw_only=True)
class Provisions:
    toolchain: Toolchain
    backend_python: Path
    environment: BuildEnvironment
    python_variables: dict[str, str]
    # What the headers were made from, if they are no real Python's.
    derived_from: str | None
    toolkit: InstalledToolkit
    rust: Rust | None
    # For the programs that Cargo compiles and runs.
    native_toolchain: Toolchain | None
    symbols: SymbolKeeper | None
    runner: Runner | None
    not_run_because: str | None
    tools: dict[str, str]


def provision(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Provisions:
    """Fetch everything first, so that a job fails before its long steps, and names all that it lacks."""
    runner: Runner | None = None
    not_run_because: str | None = None if options.test else "Tests were turned off."
    backend_python = running_python()
    toolkit, fetched = InstalledToolkit(), None
    rust = native = None
    with gather_lacking() as attempt:
        with attempt():
            try:
                if options.test:
                    runner = provision_runner(
                        workspace, job.target, job.test_pythons, loading_will_do=options.loading_will_do(job)
                    )
            except CannotRunError as error:
                if options.require_run:
                    raise
                not_run_because = f"{error.cause} {error.mend}"
                workspace.say(f"the wheel will be inspected, not run: {not_run_because}")
        with attempt():
            toolchain = provision_toolchain(
                workspace, job.target, job.config.toolchain, job.config.compiler_for(job.target)
            )
        with attempt():
            REPAIR_TOOLS[job.target.system.repair_tool].provision(workspace)
        if variant := job.variant:
            with attempt():
                if variant.settings.compiler == "nvrtc":
                    toolkit = nvrtc_toolkit(workspace, variant.toolkit)
                else:
                    has_gcc = job.config.toolchain == "gcc"
                    libraries = variant.settings.libraries
                    fetched = fetch_toolkit(workspace, variant.toolkit, job.target, libraries, has_gcc=has_gcc)
        if uses_rust(project, job):
            with attempt():
                rust = provision_rust(workspace, job.target, job.config.rust)
            if job.target != BUILD_MACHINE:
                with attempt():
                    native = provision_toolchain(workspace, BUILD_MACHINE, "gcc")
        if job.python:
            with attempt():
                python = provision_headers(workspace, job.target, job.python)
            with attempt():
                # Unlike the running interpreter, this one is sure to have headers, which backends look for.
                host = provision_host_python(workspace, job.python)
                backend_python = host.executable
        with attempt():
            symbols = SymbolKeeper(workspace) if options.debug_symbols else None
        with attempt():
            requirements = job.config.over_build_requirements(project.build_requirements)
            environment = for_target(job, provision_build_environment)(workspace, backend_python, requirements)
        if workspace.cache.offline:
            # Later steps fetch these, and would name them one run at a time.
            with attempt():
                require_cached_dependencies(workspace, job.target, job.config.conan)
            with attempt():
                install_libraries(workspace, job.target, job.config.libraries, anew=False)
            with attempt():
                if not not_run_because:
                    require_cached_requirements(workspace, job.config.test_requires)
    if fetched:
        others = nvidia_folders(workspace, environment.interpreter, job.target, fetched.major)
        toolkit = lay_out_toolkit(workspace, fetched, toolchain, others)
    tools = {**(runner.tools if runner else {}), **toolchain.tools, **toolkit.tools, **environment.tools}
    tools |= symbols.tools if symbols else {}
    tools |= {"rust": rust.version} if rust else {}
    return Provisions(
        toolchain=toolchain,
        backend_python=backend_python,
        environment=environment,
        python_variables=extension_environment(workspace, toolchain, host=host, python=python) if job.python else {},
        derived_from=python.derived_from if job.python else None,
        toolkit=toolkit,
        rust=rust,
        native_toolchain=(native or toolchain) if rust else None,
        symbols=symbols,
        runner=runner,
        not_run_because=not_run_because,
        tools={**tools, **python.tools, **host.tools} if job.python else tools,
    )


def uses_rust(project: Project, job: Job) -> bool:
    requirements = job.config.over_build_requirements(project.build_requirements)
    return bool(job.config.rust) or not _RUST_BUILDERS.isdisjoint(map(name_required_by, requirements))
