"""One job's steps: provision, native dependencies, build, repair, audit, test, deliver."""

from __future__ import annotations

import importlib.metadata
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel
from wheelyard.build.backend import backend_environment, provision_build_environment, run_backend
from wheelyard.build.conan import NativeDependencies, install_dependencies, require_cached_dependencies
from wheelyard.build.cross_python import extension_environment
from wheelyard.build.finish import finish_wheel
from wheelyard.build.plan import Job
from wheelyard.build.project import Project
from wheelyard.build.repair import REPAIR_TOOLS, repair
from wheelyard.build.sources import copy_sources
from wheelyard.build.trial import try_wheel
from wheelyard.cache import gather_lacking
from wheelyard.errors import CheckFailedError
from wheelyard.files import replacing, sha256_of
from wheelyard.report import Inputs, Report, ReportedFinding, with_trial, write_report
from wheelyard.targets import BUILD_MACHINE
from wheelyard.toolchain.cross import CrossToolchain, provision_toolchain, running_python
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
    runner: Runner | None
    not_run_because: str | None


def run_job(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> tuple[Path, Report]:
    config = project.config
    with workspace.step("provision"):
        provisions = _provision(workspace, project, job, options)
    with workspace.step("dependencies"):
        dependencies = install_dependencies(workspace, provisions.toolchain, config.conan, project.folder)
    for name in ("wheelyard", "build", "uv", *(["conan"] if dependencies.packages else [])):
        workspace.tools[name] = importlib.metadata.version(name)
    with workspace.step("build"):
        leave_out = (options.output, workspace.cache.root)
        sources = copy_sources(project.folder, workspace.folder("source"), leave_out=leave_out)
        env = backend_environment(workspace, provisions.toolchain, dependencies, options.epoch)
        env |= provisions.python_variables
        built = run_backend(workspace, project, sources.folder, provisions.backend_python, env)
    with workspace.step("repair"):
        repaired = repair(workspace, job.target, built, dependencies.library_folders)
        wheel = finish_wheel(
            repaired,
            workspace.folder("finished"),
            target=job.target,
            packages=dependencies.packages,
            tools=workspace.tools,
            epoch=options.epoch,
        )
    with workspace.step("audit"):
        audit = require_passing(audit_wheel(wheel, max_size=options.max_size, own_build=True))
    report = replace(
        describe_wheel(audit, job.target.name),
        not_run_because=provisions.not_run_because,
        inputs=_inputs(project, job, options, sources.sha256, dependencies),
    )
    if provisions.runner:
        trial = try_wheel(workspace, provisions.runner, wheel, audit.binaries, config=config, project=sources.folder)
        report = with_trial(report, trial)
    report = replace(report, tools=dict(sorted(workspace.tools.items())), steps=tuple(workspace.steps))
    return _deliver(wheel, report, options.output), report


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


def _deliver(wheel: Path, report: Report, output: Path) -> Path:
    """The report is in place before the wheel has its name."""
    delivered = output / wheel.name
    with replacing(delivered) as temporary:
        shutil.copyfile(wheel, temporary)
        write_report(delivered, report)
    return delivered
