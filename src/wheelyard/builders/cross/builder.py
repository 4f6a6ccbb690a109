"""The cross builder: GCC or zig on an x86_64 Linux machine, with QEMU and Wine to test."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wheelyard.audit.outside import Outside
from wheelyard.builders.backend.call import (
    BackendResult,
    CrossBuild,
    run_backend,
)
from wheelyard.builders.backend.environment import BuildEnvironment
from wheelyard.builders.cross.obstacles import features_left_out, naming_obstacles
from wheelyard.builders.cross.site import Site, prepare_site
from wheelyard.builders.cross.universal import merge_slices
from wheelyard.builders.finish.run import finish_wheel
from wheelyard.builders.finish.vendored import account_for_copies
from wheelyard.builders.interface import BuildOptions, Product, describe_inputs
from wheelyard.builders.repair.run import ready_repair
from wheelyard.errors import CheckFailedError
from wheelyard.installation import installed_version
from wheelyard.platforms.systems import MUSL
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.sources.copying import SourceCopy
from wheelyard.report import Evidence, ReportedFinding
from wheelyard.testing.musl_loader import resolve_with_loader
from wheelyard.testing.trial import try_wheels
from wheelyard.toolchain.compilers.compile_cache import say_compile_cache_use
from wheelyard.toolchain.compilers.model import refusals_file
from wheelyard.toolchain.host import require_build_support
from wheelyard.toolchain.package import NativePackage
from wheelyard.toolchain.runners.provision import require_runner
from wheelyard.toolchain.runners.readiness import forecast_run
from wheelyard.toolchain.rust.cargo import compiled_crates
from wheelyard.wheel import WheelReader
from wheelyard.workspace import Workspace


def check(project: Project, job: Job) -> None:
    require_build_support()


def forecast(job: Job) -> tuple[Evidence, str]:
    return forecast_run(job.target, job.test_pythons)


@dataclass(frozen=True, kw_only=True)
class _Made:
    """A repaired wheel."""

    wheel: Path
    site: Site
    environment: BuildEnvironment
    # Whose code is in it.
    packages: tuple[NativePackage, ...]
    outside: Outside
    tools: dict[str, str]
    findings: tuple[ReportedFinding, ...]


def build(
    workspace: Workspace, project: Project, job: Job, options: BuildOptions, sources: SourceCopy | None = None
) -> Product:
    """In a container, the `sources` are in the job's folder already."""
    if job.target.cpu.slices:
        made = _make_universal(workspace, project, job, options)
    else:
        made = _make(workspace, project, job, options, sources)
    provisions, dependencies, sources = made.site.provisions, made.site.dependencies, made.site.sources
    with workspace.continuing_step():
        wheel = finish_wheel(
            made.wheel,
            workspace.folder("finished"),
            job=job,
            packages=made.packages,
            tools=made.tools,
            epoch=options.epoch,
            outside=made.outside,
            stored=options.earlier_wheels,
        )
    symbols, without_symbols = provisions.symbols.pack(wheel) if provisions.symbols else (None, [])
    runner, resolved = provisions.runner, []
    if options.test and not runner and job.target.libc == MUSL:
        with workspace.step("load"):
            resolved = resolve_with_loader(workspace, job.target, wheel, made.outside)
    return Product(
        wheel=wheel,
        inputs=describe_inputs(project, job, options, sources.sha256, (*dependencies.packages, *dependencies.indirect)),
        tools=made.tools,
        build_environment=made.environment,
        try_wheels=partial(try_wheels, workspace, runner, config=job.config, project=sources.folder)
        if runner
        else None,
        not_run_because=forecast(job)[1].removeprefix("not run: ")
        if job.target.cpu.slices
        else provisions.not_run_because,
        findings=(*made.findings, *without_symbols, *resolved),
        symbols=symbols,
    )


def _make(workspace: Workspace, project: Project, job: Job, options: BuildOptions, sources: SourceCopy | None) -> _Made:
    site = prepare_site(workspace, project, job, options, sources)
    provisions, dependencies = site.provisions, site.dependencies
    on_demand = provisions.toolchain.on_demand
    own = ("wheelyard", "build", "uv", *(["conan"] if dependencies.generators else []))
    libraries = [*dependencies.library_folders, *provisions.toolchain.runtime_folders]
    with ready_repair(workspace, job, libraries, provisions.toolkit) as repair:
        with workspace.step("build"):
            built = _compile(workspace, project, job, site)
        say_compile_cache_use(workspace)
        tools = {**provisions.tools, **on_demand.tools, **built.environment.tools}
        tools |= {name: installed_version(name) for name in own}
        with workspace.step("repair"):
            if provisions.symbols:
                provisions.symbols.strip_the_rest(built.wheel, project.folder)
            with WheelReader(built.wheel) as reader:
                made = set(reader.members)
            with naming_obstacles(job.target, refusals_file(workspace)):
                repaired = repair(built)
            runtimes = [*on_demand.runtimes, *dependencies.indirect, *filter(None, [provisions.toolkit.runtime])]
            vendored = account_for_copies(repaired.wheel, made, dependencies.packages, runtimes)
    notes = provisions.toolchain.compiler.notes
    return _Made(
        wheel=repaired.wheel,
        site=site,
        environment=built.environment,
        packages=(*vendored.packages, *compiled_crates(workspace)),
        outside=repaired.outside,
        tools={**tools, **repaired.tools},
        findings=(
            *features_left_out(job.target, refusals_file(workspace)),
            *site.before_all.findings,
            *built.environment.findings,
            *repaired.findings,
            *vendored.findings,
            *(ReportedFinding(rule="compiler", severity="note", member=None, message=note) for note in notes),
            *_derivation(job, provisions.derived_from),
        ),
    )


def _make_universal(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> _Made:
    """A whole build for each CPU, as no build system but Apple's makes both at once."""
    if options.require_run:
        with workspace.step("provision"):
            require_runner(job.target)
    slices = []
    for target in job.target.slices:
        with workspace.within(target.machine):
            slices.append(
                _make(
                    workspace,
                    project,
                    replace(job, target=target),
                    replace(options, debug_symbols=None, test=False),
                    None,
                )
            )
    first, last = slices
    with workspace.step("merge"):
        findings = merge_slices(workspace, first.wheel, last.wheel, options.epoch)
    if options.debug_symbols:
        message = "A universal wheel gets no debug symbols. Those of one CPU's target do."
        findings.append(ReportedFinding(rule="no-symbols", severity="warning", member=None, message=message))
    return replace(
        last,
        packages=(*first.packages, *(each for each in last.packages if each not in first.packages)),
        outside={**first.outside, **last.outside},
        tools=first.tools | last.tools,
        findings=tuple(dict.fromkeys([*first.findings, *last.findings, *findings])),
    )


def _derivation(job: Job, derived_from: str | None) -> list[ReportedFinding]:
    message = (
        f"Python {job.python}'s headers and settings for {job.target.name} were derived from those of {derived_from}."
    )
    return (
        [ReportedFinding(rule="derived-python", severity="note", member=None, message=message)] if derived_from else []
    )


def _compile(workspace: Workspace, project: Project, job: Job, site: Site) -> BackendResult:
    provisions = site.provisions
    cross = CrossBuild(
        job=job, toolchain=provisions.toolchain, environment=provisions.environment, launcher=site.launcher
    )
    try:
        with naming_obstacles(job.target, refusals_file(workspace)):
            return run_backend(
                workspace, project, job.config, site.sources.folder, provisions.backend_python, site.variables, cross
            )
    except CheckFailedError:
        # They may be the cause.
        for finding in site.before_all.findings:
            workspace.say(finding.message)
        raise
    finally:
        provisions.toolchain.on_demand.raise_failure()
