"""The cross builder: GCC or zig on an x86_64 Linux machine, with QEMU and Wine to test."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wheelyard.builders.backend.call import (
    BackendResult,
    CrossBuild,
    architecture_variables,
    backend_environment,
    run_backend,
)
from wheelyard.builders.backend.environment import BuildEnvironment, provision_build_environment
from wheelyard.builders.backend.markers import for_target
from wheelyard.builders.backend.target_copies import nvidia_folders
from wheelyard.builders.cross.obstacles import features_left_out, naming_obstacles
from wheelyard.builders.cross.python import extension_environment, script_environment
from wheelyard.builders.finish.run import finish_wheel
from wheelyard.builders.finish.vendored import account_for_copies
from wheelyard.builders.interface import BuildOptions, Product, describe_inputs
from wheelyard.builders.repair.run import REPAIR_TOOLS, ready_repair
from wheelyard.builders.symbols.keeper import SymbolKeeper
from wheelyard.cache import gather_lacking
from wheelyard.deps.conan.install import install_dependencies, require_cached_dependencies
from wheelyard.deps.package import NativeDependencies
from wheelyard.errors import CannotRunError
from wheelyard.installation import installed_version
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.sources.copying import SourceCopy, copy_sources
from wheelyard.report import Evidence, ReportedFinding
from wheelyard.testing.trial import try_wheels
from wheelyard.toolchain.compilers.compile_cache import compile_cache_environment, say_compile_cache_use
from wheelyard.toolchain.compilers.model import Toolchain, refusals_file
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.cuda.provision import InstalledToolkit, fetch_toolkit, lay_out_toolkit, nvrtc_toolkit
from wheelyard.toolchain.host import require_build_support, running_python
from wheelyard.toolchain.pythons.provision import provision_python
from wheelyard.toolchain.runners.provision import Runner, provision_runner, require_cached_requirements
from wheelyard.toolchain.runners.readiness import forecast_run
from wheelyard.wheel import WheelReader
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Provisions:
    toolchain: Toolchain
    backend_python: Path
    environment: BuildEnvironment
    python_variables: dict[str, str]
    toolkit: InstalledToolkit
    symbols: SymbolKeeper | None
    runner: Runner | None
    not_run_because: str | None
    tools: dict[str, str]


def check(project: Project, job: Job) -> None:
    require_build_support()


def forecast(job: Job) -> tuple[Evidence, str]:
    return forecast_run(job.target, job.test_pythons)


def build(
    workspace: Workspace, project: Project, job: Job, options: BuildOptions, sources: SourceCopy | None = None
) -> Product:
    """In a container, the `sources` are in the job's folder already."""
    # Provisioning mostly waits for the network.
    with workspace.step("provision"), ThreadPoolExecutor(1) as pool:
        copying = pool.submit(lambda: sources or copy_sources(workspace, project.list_sources(options.output)))
        provisions = _provision(workspace, project, job, options)
    with workspace.step("dependencies"):
        dependencies = install_dependencies(workspace, provisions.toolchain, job.config.conan, project.folder)
        on_demand = provisions.toolchain.on_demand
        on_demand.fetch_for(dependencies.needed_libraries())
    own = ("wheelyard", "build", "uv", *(["conan"] if dependencies.packages else []))
    libraries = [*dependencies.library_folders, *provisions.toolchain.runtime_folders]
    with ready_repair(workspace, job, libraries, provisions.toolkit) as repair:
        with workspace.step("build"):
            sources = copying.result()
            built = _compile(workspace, project, job, options, provisions, dependencies, sources)
        say_compile_cache_use(workspace)
        tools = {**provisions.tools, **on_demand.tools, **built.environment.tools, **repair.tools}
        tools |= {name: installed_version(name) for name in own}
        with workspace.step("repair"):
            if provisions.symbols:
                provisions.symbols.strip_the_rest(built.wheel, project.folder)
            with WheelReader(built.wheel) as reader:
                made = set(reader.members)
            with naming_obstacles(job.target, refusals_file(workspace)):
                repaired = repair.run(built)
            runtimes = [*on_demand.runtimes, *filter(None, [provisions.toolkit.runtime])]
            vendored = account_for_copies(repaired.wheel, made, dependencies.packages, runtimes)
            wheel = finish_wheel(
                repaired.wheel,
                workspace.folder("finished"),
                job=job,
                packages=vendored.packages,
                tools=tools,
                epoch=options.epoch,
                outside=repaired.outside,
                stored=options.earlier_wheels,
            )
    symbols, without_symbols = provisions.symbols.pack(wheel) if provisions.symbols else (None, [])
    runner = provisions.runner
    return Product(
        wheel=wheel,
        inputs=describe_inputs(project, job, options, sources.sha256, dependencies.packages),
        tools=tools,
        build_environment=built.environment,
        try_wheels=partial(try_wheels, workspace, runner, config=job.config, project=sources.folder)
        if runner
        else None,
        not_run_because=provisions.not_run_because,
        findings=(
            *features_left_out(job.target, refusals_file(workspace)),
            *built.environment.findings,
            *repaired.findings,
            *vendored.findings,
            *(
                ReportedFinding(rule="compiler", severity="note", member=None, message=note)
                for note in provisions.toolchain.compiler.notes
            ),
            *without_symbols,
        ),
        symbols=symbols,
    )


def _compile(
    workspace: Workspace,
    project: Project,
    job: Job,
    options: BuildOptions,
    provisions: Provisions,
    dependencies: NativeDependencies,
    sources: SourceCopy,
) -> BackendResult:
    env = backend_environment(workspace, provisions.toolchain, dependencies, options.epoch)
    env |= {**provisions.python_variables, **provisions.toolkit.variables}
    env |= script_environment(workspace, job, provisions.toolchain, env.get("SETUPTOOLS_EXT_SUFFIX"))
    if options.cache and (identity := provisions.toolchain.compiler.cache_identity):
        env |= compile_cache_environment(workspace, identity)
    if job.variant:
        env["PATH"] = os.pathsep.join([f"{env['CUDA_HOME']}/bin", env["PATH"]])
        env |= architecture_variables(env, job.variant.archs)
    if provisions.symbols:
        env |= provisions.symbols.variables(job.target, sources.sha256)
    cross = CrossBuild(job=job, toolchain=provisions.toolchain, environment=provisions.environment)
    try:
        with naming_obstacles(job.target, refusals_file(workspace)):
            return run_backend(workspace, project, job.config, sources.folder, provisions.backend_python, env, cross)
    finally:
        provisions.toolchain.on_demand.raise_failure()


def _provision(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Provisions:
    """Fetch everything first, so that a job fails before its long steps, and names all that it lacks."""
    runner: Runner | None = None
    not_run_because: str | None = None if options.test else "Tests were turned off."
    backend_python = running_python()
    toolkit, fetched = InstalledToolkit(), None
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
        if job.python:
            with attempt():
                python = provision_python(workspace, job.target, [job.python])
            with attempt():
                # Unlike the running interpreter, this one is sure to have headers, which backends look for.
                host = provision_python(workspace, BUILD_MACHINE, [job.python])
                backend_python = host.executable
        with attempt():
            symbols = SymbolKeeper(workspace) if options.debug_symbols else None
        with attempt():
            provision = for_target(job, provision_build_environment)
            requirements = job.config.over_build_requirements(project.build_requirements)
            environment = provision(workspace, backend_python, requirements)
        if workspace.cache.offline:
            # Later steps fetch these, and would name them one run at a time.
            with attempt():
                require_cached_dependencies(workspace, job.target, job.config.conan)
            with attempt():
                if not not_run_because:
                    require_cached_requirements(workspace, job.config.test_requires)
    if fetched:
        others = nvidia_folders(workspace, environment.interpreter, job.target, fetched.major)
        toolkit = lay_out_toolkit(workspace, fetched, toolchain, others)
    tools = {**(runner.tools if runner else {}), **toolchain.tools, **toolkit.tools, **environment.tools}
    tools |= symbols.tools if symbols else {}
    return Provisions(
        toolchain=toolchain,
        backend_python=backend_python,
        environment=environment,
        python_variables=extension_environment(workspace, toolchain, host=host, python=python) if job.python else {},
        toolkit=toolkit,
        symbols=symbols,
        runner=runner,
        not_run_because=not_run_because,
        tools={**tools, **python.tools, **host.tools} if job.python else tools,
    )
