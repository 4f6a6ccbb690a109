"""What every job does with its builder's wheel: audit, test, report, deliver."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel
from wheelyard.audit.reporting import describe_wheel, require_passing
from wheelyard.builders.backend.environment import BuildEnvironment
from wheelyard.builders.choice import load_builder
from wheelyard.builders.finish.vendored import is_copy
from wheelyard.builders.interface import BuildOptions, Product
from wheelyard.builders.symbols.folder import deliver_symbols
from wheelyard.deps.conda import THROUGH_CONAN
from wheelyard.errors import CannotRunError, CheckFailedError
from wheelyard.files import replacing
from wheelyard.gpu.split.drop_in import folder_of
from wheelyard.pipeline.built_code import check_built_code
from wheelyard.pipeline.left_out import extensions_left_out
from wheelyard.platforms.targets import find_target
from wheelyard.project.cibw.not_honoured import not_honoured_findings
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.report import Report, with_trial, write_report
from wheelyard.testing.least.promises import not_tried_at_all
from wheelyard.workspace import Workspace

_NEEDS_A_NEWER_SYSTEM = ("symbol-version", "macos-version")
# A job's delivered wheels.
Outputs = list[tuple[Path, Report]]


@dataclass(frozen=True, kw_only=True)
class Built:
    """A wheel that has passed its audit, in its job's folder."""

    product: Product
    audit: AuditResult
    report: Report


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A job that has passed, and what it installed."""

    outputs: Outputs
    build_environment: BuildEnvironment | None = None
    # NAME==VERSION; None if no test ran.
    test_packages: tuple[str, ...] | None = None
    symbols: Path | None = None


def build_wheel(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Built:
    product = load_builder(job.builder).build(workspace, project, job, options)
    with workspace.step("audit"):
        findings = [*product.findings, *(check_built_code(product.wheel, job.variant) if job.variant else [])]
        findings += extensions_left_out(product.wheel, workspace.log)
        for finding in findings:
            workspace.say(finding.message)
        # The limit is for final outputs, and a variant's are its splits.
        max_size = None if job.variant else options.max_size
        audit = audit_wheel(product.wheel, max_size=max_size, own_build=True)
        _refuse_untrue_libraries(audit, job)
        require_passing(audit)
    findings += not_honoured_findings(job.config.not_honoured)
    report = describe_wheel(audit, job.target.name)
    report = replace(
        report,
        tools=dict(sorted(product.tools.items())),
        findings=(*report.findings, *findings),
        not_run_because=product.not_run_because,
        inputs=product.inputs,
    )
    return Built(product=product, audit=audit, report=report)


def _refuse_untrue_libraries(audit: AuditResult, job: Job) -> None:
    """Only the link shows which of a package's libraries matter."""
    for each in audit.findings if job.config.libraries else ():
        if each.severity == "error" and each.rule in _NEEDS_A_NEWER_SYSTEM and is_copy(each.member or ""):
            cause = (
                f"conda-forge's build of a library would make the tag {job.target.platform_tag} untrue. {each.message}"
            )
            raise CheckFailedError(cause, f"Name an older version in `libraries`, or leave it out. Or: {THROUGH_CONAN}")


def finish_whole(workspace: Workspace, built: Built, options: BuildOptions) -> Finished:
    product, report, tried = built.product, built.report, None
    try:
        tried = product.try_wheels([built.audit]) if product.try_wheels else None
    except CannotRunError as error:
        if options.require_run:
            raise
        report = replace(report, not_run_because=f"{error.cause} {error.mend}")
        workspace.say(f"the wheel is inspected, not run: {report.not_run_because}")
    if tried:
        report = with_trial(report, tried.trial, tried.findings)
    elif product.passed:
        why = "cibuildwheel ran the tests; `wheelyard test` tries what it can of these."
        untried = not_tried_at_all(product.wheel, find_target(report.target), why)
        report = with_trial(report, product.passed, [untried] if built.audit.binaries else [])
    deliver_symbols(product.symbols, options.debug_symbols)
    return Finished(
        outputs=[deliver(product.wheel, replace(report, steps=tuple(workspace.steps)), options.output)],
        build_environment=product.build_environment,
        test_packages=tried.packages if tried else None,
        symbols=product.symbols,
    )


def deliver(wheel: Path, report: Report, output: Path) -> tuple[Path, Report]:
    """The report is in place before the wheel has its name."""
    delivered = output / folder_of(wheel) / wheel.name
    delivered.parent.mkdir(exist_ok=True)
    with replacing(delivered) as temporary:
        shutil.copyfile(wheel, temporary)
        write_report(delivered, report)
    return delivered, report
