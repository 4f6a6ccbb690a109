"""A job's build site: its tools, its sources, its native dependencies, and the variables that lead to them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from wheelyard.builders.backend.before_build import for_own_command, provision_own_environment
from wheelyard.builders.backend.call import architecture_variables, backend_environment, project_variables
from wheelyard.builders.cross.provisions import Provisions, provision
from wheelyard.builders.cross.python import script_environment
from wheelyard.builders.interface import BuildOptions
from wheelyard.deps.before_all.run import BeforeAll, Script, going_on_without, run_before_all
from wheelyard.deps.conan.install import install_dependencies
from wheelyard.deps.conda import install_libraries
from wheelyard.deps.finding import finding_variables
from wheelyard.deps.package import NativeDependencies
from wheelyard.errors import WheelyardError
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.process import Command
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.sources.copying import SourceCopy, copy_sources
from wheelyard.testing.standalone.commands import fill_placeholders
from wheelyard.toolchain.compilers.autoconf import autoconf_variables
from wheelyard.toolchain.compilers.compile_cache import compile_cache_environment
from wheelyard.toolchain.host import running_python
from wheelyard.toolchain.namespace import USR_LOCAL, has_namespaces, in_namespace
from wheelyard.toolchain.rust.cargo import cargo_variables
from wheelyard.workspace import Workspace

# A project with one of these starts programs from a shell.
_SHELL_BUILDS = {"configure", "configure.ac", "Configure", "build.sh"}


@dataclass(frozen=True, kw_only=True)
class Site:
    provisions: Provisions
    sources: SourceCopy
    dependencies: NativeDependencies
    before_all: BeforeAll
    variables: dict[str, str]
    # What goes before each of the build's commands.
    launcher: Command


def prepare_site(
    workspace: Workspace, project: Project, job: Job, options: BuildOptions, sources: SourceCopy | None = None
) -> Site:
    """In a container, the `sources` are in the job's folder already."""
    # Provisioning mostly waits for the network.
    with workspace.step("provision"), ThreadPoolExecutor(1) as pool:
        copying = pool.submit(lambda: sources or copy_sources(workspace, project.list_sources(options.output)))
        provisions = provision(workspace, project, job, options)
    with workspace.step("dependencies"):
        copy, toolchain = copying.result(), provisions.toolchain
        names = {name for _folder, _folders, files in os.walk(copy.folder) for name in files}
        backend = str(project.setting("build-system", "build-backend") or "setuptools")
        only_setuptools = backend.startswith("setuptools") and "CMakeLists.txt" not in names
        conans = install_dependencies(workspace, toolchain, job.config.conan, project.folder)

        def with_libraries(more: Sequence[str], own: NativeDependencies) -> NativeDependencies:
            wanted = list(dict.fromkeys([*job.config.libraries, *more]))
            return own | conans | install_libraries(workspace, job.target, wanted, anew=not options.cache)

        def for_before_all(more: Sequence[str], own: NativeDependencies) -> dict[str, str]:
            env = _variables(workspace, job, options, provisions, with_libraries(more, own), copy, only_setuptools)
            env = {name: value for name, value in env.items() if name != "PYTHONPATH"}
            env["WHEELYARD_OWN_USR_LOCAL"] = "1" if has_namespaces() else ""
            # Its result serves every Python, and what it gives to pip must not reach a shared environment.
            python = provision_own_environment(workspace, running_python(), (), "before-all-environment").interpreter
            return for_own_command(
                workspace, project_variables(workspace, job.config, env, python, copy.folder), python
            )

        before_all = BeforeAll()
        if job.config.before_all:
            command = fill_placeholders(job.config.before_all, dict.fromkeys(("project", "package"), str(copy.folder)))
            script = Script(command=command, sources=copy, environment=for_before_all)
            before_all = run_before_all(workspace, job, toolchain, script, None if options.cache else options.renewed)
        try:
            dependencies = with_libraries(before_all.libraries, before_all.dependencies)
        except WheelyardError as error:
            if not before_all.libraries or "before-all" not in job.config.inherited:
                raise
            dependencies = with_libraries((), before_all.dependencies)
            finding = going_on_without("A library of cibuildwheel's before-all cannot be had", error)
            before_all = replace(before_all, findings=before_all.findings or (finding,))
        toolchain.on_demand.fetch_for(dependencies.needed_libraries())
        variables = _variables(workspace, job, options, provisions, dependencies, copy, only_setuptools)
    launcher: Command = []
    if before_all.private or (
        job.target.runs_by not in ("native", "loader") and (job.config.before_all or names & _SHELL_BUILDS)
    ):
        launcher = in_namespace(job.target, variables.get("WHEELYARD_EMULATOR"), before_all.private)
        variables["WHEELYARD_OWN_USR_LOCAL"] = "1" if launcher and USR_LOCAL in before_all.private else ""
    return Site(
        provisions=provisions,
        sources=copy,
        dependencies=dependencies,
        before_all=before_all,
        variables=variables,
        launcher=launcher,
    )


def _variables(
    workspace: Workspace,
    job: Job,
    options: BuildOptions,
    provisions: Provisions,
    dependencies: NativeDependencies,
    sources: SourceCopy,
    only_setuptools: bool,
) -> dict[str, str]:
    env = backend_environment(workspace, provisions.toolchain, options.epoch) | autoconf_variables(
        workspace, job.target
    )
    env |= {**provisions.python_variables, **provisions.toolkit.variables}
    env |= script_environment(workspace, job, provisions.toolchain, env.get("SETUPTOOLS_EXT_SUFFIX"))
    # setuptools has the suffix from sysconfig, and some of its projects fail at the sight of the variable.
    if only_setuptools and not provisions.rust:
        env.pop("SETUPTOOLS_EXT_SUFFIX", None)
    env |= finding_variables(workspace, dependencies, env)
    if options.cache and (identity := provisions.toolchain.compiler.cache_identity):
        env |= compile_cache_environment(workspace, identity)
    if job.variant:
        env["PATH"] = os.pathsep.join([f"{env['CUDA_HOME']}/bin", env["PATH"]])
        env |= architecture_variables(env, job.variant.archs)
    if provisions.rust and provisions.native_toolchain:
        python = job.python or RUNNING_PYTHON
        env |= cargo_variables(
            workspace, provisions.rust, provisions.toolchain, provisions.native_toolchain, python, env
        )
    if provisions.symbols:
        env |= provisions.symbols.variables(job.target, sources.sha256)
    return env
