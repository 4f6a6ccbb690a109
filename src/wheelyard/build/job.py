"""One job's steps: provision, native dependencies, build, repair, audit, test, deliver."""

from __future__ import annotations

import importlib.metadata
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel
from wheelyard.binary import BinaryFacts
from wheelyard.build.backend import (
    architecture_variables,
    backend_environment,
    provision_build_environment,
    run_backend,
)
from wheelyard.build.built_code import check_built_code
from wheelyard.build.conan import NativeDependencies, install_dependencies, require_cached_dependencies
from wheelyard.build.cross_python import extension_environment
from wheelyard.build.finish import finish_wheel
from wheelyard.build.plan import Job
from wheelyard.build.project import Project
from wheelyard.build.repair import REPAIR_TOOLS, repair
from wheelyard.build.sources import copy_sources
from wheelyard.build.trial import try_wheels
from wheelyard.cache import gather_lacking
from wheelyard.config import Config
from wheelyard.errors import CheckFailedError
from wheelyard.files import replacing, sha256_of
from wheelyard.report import Inputs, Report, ReportedFinding, with_trial, write_report
from wheelyard.targets import BUILD_MACHINE
from wheelyard.toolchain.cross import CrossToolchain, provision_toolchain, running_python
from wheelyard.toolchain.cuda_toolkits import provision_toolkit
from wheelyard.toolchain.pythons import provision_python
from wheelyard.toolchain.qemu import CannotRunError
from wheelyard.toolchain.runners import Runner, provision_runner, require_cached_requirements
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    output: Path
    test: bool
    require_run: bool
    max_size: int | None
    epoch: int


@dataclass(frozen=True, kw_only=True)
class Provisions:
    toolchain: CrossToolchain
    backend_python: Path
    python_variables: dict[str, str]
    toolkit_variables: dict[str, str]
    runner: Runner | None
    not_run_because: str | None


@dataclass(frozen=True, kw_only=True)
class Built:
    """A wheel that has passed its audit, in its job's folder."""

    wheel: Path
    report: Report
    binaries: Mapping[str, BinaryFacts]
    config: Config
    sources: Path
    runner: Runner | None


def build_wheel(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Built:
    if job.variant:
        project = replace(project, config=job.variant.laid_over(project.config))
    with workspace.step("provision"):
        provisions = _provision(workspace, project, job, options)
    with workspace.step("dependencies"):
        dependencies = install_dependencies(workspace, provisions.toolchain, project.config.conan, project.folder)
    for name in ("wheelyard", "build", "uv", *(["conan"] if dependencies.packages else [])):
        workspace.tools[name] = importlib.metadata.version(name)
    with workspace.step("build"):
        leave_out = (options.output, workspace.cache.root)
        sources = copy_sources(project.folder, workspace.folder("source"), leave_out=leave_out)
        env = backend_environment(workspace, provisions.toolchain, dependencies, options.epoch)
        env |= provisions.python_variables | provisions.toolkit_variables
        if job.variant:
            env["PATH"] = os.pathsep.join([f"{env['CUDA_HOME']}/bin", env["PATH"]])
            env |= architecture_variables(env, job.variant.archs)
        built = run_backend(workspace, project, sources.folder, provisions.backend_python, env)
        findings = check_built_code(built, job.variant) if job.variant else []
        for finding in findings:
            workspace.say(finding.message)
    with workspace.step("repair"):
        repaired = repair(workspace, job.target, built, dependencies.library_folders)
        wheel = finish_wheel(
            repaired,
            workspace.folder("finished"),
            target=job.target,
            packages=dependencies.packages,
            tools=workspace.tools,
            epoch=options.epoch,
            offered=() if job.variant else project.variants,
        )
    with workspace.step("audit"):
        # The limit is for final outputs, and a variant's are its parts.
        audit = require_passing(audit_wheel(wheel, max_size=None if job.variant else options.max_size, own_build=True))
    report = describe_wheel(audit, job.target.name)
    report = replace(
        report,
        findings=(*report.findings, *findings),
        not_run_because=provisions.not_run_because,
        inputs=_inputs(project, job, options, sources.sha256, dependencies),
    )
    return Built(
        wheel=wheel,
        report=report,
        binaries=audit.binaries,
        config=project.config,
        sources=sources.folder,
        runner=provisions.runner,
    )


def finish_whole(workspace: Workspace, built: Built, options: BuildOptions) -> tuple[Path, Report]:
    report = built.report
    if built.runner:
        trial = try_wheels(
            workspace, built.runner, [built.wheel], built.binaries, config=built.config, project=built.sources
        )
        report = with_trial(report, trial)
    return deliver(built.wheel, with_progress(report, workspace), options.output)


def with_progress(report: Report, workspace: Workspace) -> Report:
    return replace(report, tools=dict(sorted(workspace.tools.items())), steps=tuple(workspace.steps))


def require_passing(audit: AuditResult) -> AuditResult:
    if errors := [finding for finding in audit.findings if finding.severity == "error"]:
        lines = [f"  {finding.message} {finding.mend or ''}".rstrip() for finding in errors]
        raise CheckFailedError("\n".join([f"{audit.path.name} fails its audit:", *lines]))
    return audit


def with_audit(stored: Report | None, audit: AuditResult, target: str) -> Report:
    fresh = describe_wheel(audit, target)
    return replace(stored, audited=True, findings=fresh.findings) if stored else fresh


def describe_wheel(audit: AuditResult, target: str) -> Report:
    """The report of a wheel that has been audited, and no more."""
    return Report(
        wheel=audit.path.name,
        sha256=sha256_of(audit.path),
        size=audit.path.stat().st_size,
        target=target,
        findings=tuple(
            ReportedFinding(rule=found.rule, severity=found.severity, member=found.member, message=found.message)
            for found in audit.findings
        ),
    )


def _provision(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Provisions:
    """Fetch everything first, so that a job fails before its long steps, and names all that it lacks."""
    runner: Runner | None = None
    not_run_because: str | None = None if options.test else "Tests were turned off."
    backend_python = running_python()
    toolkit: dict[str, str] = {}
    with gather_lacking() as attempt:
        with attempt():
            try:
                if options.test:
                    runner = provision_runner(workspace, job.target, job.test_pythons)
            except CannotRunError as error:
                if options.require_run:
                    raise
                not_run_because = f"{error.cause} {error.mend}"
                workspace.say(f"the wheel will be inspected, not run: {not_run_because}")
        with attempt():
            toolchain = provision_toolchain(workspace, job.target)
        with attempt():
            REPAIR_TOOLS[job.target.repair_tool].provision(workspace)
        if job.variant:
            with attempt():
                toolkit = provision_toolkit(workspace, job.variant.toolkit, job.variant.settings.compiler)
        if job.python:
            with attempt():
                python = provision_python(workspace, job.target, [job.python])
            with attempt():
                # Unlike the running interpreter, this one is sure to have headers, which backends look for.
                host = provision_python(workspace, BUILD_MACHINE, [job.python])
                backend_python = host.executable
        with attempt():
            provision_build_environment(workspace, backend_python, project.build_requirements)
        if workspace.cache.offline:
            # Later steps fetch these, and would name them one run at a time.
            with attempt():
                require_cached_dependencies(workspace, job.target, project.config.conan)
            with attempt():
                if not not_run_because:
                    require_cached_requirements(workspace, project.config.test_requires)
    return Provisions(
        toolchain=toolchain,
        backend_python=backend_python,
        python_variables=extension_environment(workspace, toolchain, host=host, python=python) if job.python else {},
        toolkit_variables=toolkit,
        runner=runner,
        not_run_because=not_run_because,
    )


def _inputs(
    project: Project, job: Job, options: BuildOptions, source_sha256: str, dependencies: NativeDependencies
) -> Inputs:
    return Inputs(
        source=str(project.source),
        source_sha256=source_sha256,
        python=job.python,
        source_date_epoch=options.epoch,
        config_settings=project.config.config_settings,
        environment=tuple(sorted(project.config.environment)),
        conan_packages=tuple(package.reference for package in dependencies.packages),
    )


def deliver(wheel: Path, report: Report, output: Path) -> tuple[Path, Report]:
    """The report is in place before the wheel has its name."""
    delivered = output / wheel.name
    with replacing(delivered) as temporary:
        shutil.copyfile(wheel, temporary)
        write_report(delivered, report)
    return delivered, report
