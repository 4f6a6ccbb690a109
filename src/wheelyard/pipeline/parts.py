"""A CUDA job's last steps: its fat wheel is split, and the splits are audited, tested and delivered."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel
from wheelyard.audit.reporting import describe_wheel, require_passing
from wheelyard.builders.interface import BuildOptions
from wheelyard.builders.symbols.folder import deliver_symbols
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import replacing
from wheelyard.gpu.split.run import split_wheels
from wheelyard.pipeline.delivery import Built, Finished, deliver
from wheelyard.project.cibw.not_honoured import NOT_HONOURED_RULE
from wheelyard.project.variants import Variant
from wheelyard.report import Report, SplitOrigin, Trial, with_trial
from wheelyard.testing.trial import TrialResult
from wheelyard.wheel import WheelName
from wheelyard.workspace import Workspace

_INHERITED_RULES = (
    "built-code",
    "left-out",
    "long-double",
    "no-symbols",
    "requirement",
    "experimental",
    "vendored-licence",
)


def finish_parts(
    workspace: Workspace, fat: Built, variant: Variant, common: Path | None, options: BuildOptions
) -> Finished:
    """`common` is the CPU wheel, which only the named layout has."""
    with workspace.step("split"):
        _keep(workspace, fat.product.wheel)
        paths = _split(workspace, fat.product.wheel, variant, common)
    with workspace.step("audit parts"):
        audits = [require_passing(audit_wheel(path, max_size=options.max_size, own_build=True)) for path in paths]
    reports = {audit.path: _describe(audit, fat, has_common=bool(common)) for audit in audits}
    try_wheels = fat.product.try_wheels
    packages = try_each(try_wheels, audits, common, variant, reports) if try_wheels else None
    deliver_symbols(fat.product.symbols, options.debug_symbols)
    steps = tuple(workspace.steps)
    outputs = [deliver(path, replace(report, steps=steps), options.output) for path, report in reports.items()]
    return Finished(
        outputs=outputs,
        build_environment=fat.product.build_environment,
        test_packages=packages,
        symbols=fat.product.symbols,
    )


def _keep(workspace: Workspace, wheel: Path) -> None:
    """The newest of each job, for `inspect` and for other splits."""
    project = WheelName.parse(wheel.name).distribution
    kept = workspace.cache.folder(f"fat-wheels/{project}/{workspace.label.replace(' ', '-')}") / wheel.name
    with replacing(kept) as temporary:
        shutil.copyfile(wheel, temporary)
    workspace.say(f"the wheel with every architecture is {kept}")


def _split(workspace: Workspace, wheel: Path, variant: Variant, common: Path | None) -> list[Path]:
    try:
        result = split_wheels(
            [wheel],
            workspace.folder("parts"),
            architectures=map(str, variant.parts),
            layout=variant.layout,
            bases=[common] if common else [],
            variant=variant.naming.variant,
            part_dir=variant.naming.folder,
        )
    except BadInputError as error:
        raise CheckFailedError(error.cause, error.mend) from error
    for note in result.notes:
        workspace.say(note)
    return [each.path for each in result.wheels if each.role != "common"]


def _describe(audit: AuditResult, fat: Built, *, has_common: bool) -> Report:
    report = describe_wheel(audit, fat.report.target)
    # With no CPU build, no other report has these.
    inherited = (*_INHERITED_RULES, *([] if has_common else [NOT_HONOURED_RULE, "compiler"]))
    origin = SplitOrigin(wheel=fat.report.wheel, sha256=fat.report.sha256)
    return replace(
        report,
        findings=(*report.findings, *(each for each in fat.report.findings if each.rule in inherited)),
        not_run_because=fat.report.not_run_because,
        gpu_evidence="inspected",
        inputs=fat.report.inputs,
        tools=fat.report.tools,
        split_from=None if report.sha256 == origin.sha256 else origin,
    )


def try_each(
    try_wheels: Callable[[Sequence[AuditResult]], TrialResult],
    audits: list[AuditResult],
    common: Path | None,
    variant: Variant | None,
    reports: dict[Path, Report],
) -> tuple[str, ...]:
    """Add a trial to each wheel's report. Returns the packages that were installed for it."""
    first = [audit_wheel(common)] if common else []
    for group in [audits] if variant and variant.naming.folder else [[audit] for audit in audits]:
        tried = try_wheels([*first, *group])
        for audit in group:
            reports[audit.path] = with_trial(reports[audit.path], _own_share(tried.trial, audit), tried.findings)
    return tried.packages


def _own_share(trial: Trial, part: AuditResult) -> Trial:
    return replace(
        trial,
        loaded=tuple(member for member in trial.loaded if member in part.binaries),
        not_loaded={member: why for member, why in trial.not_loaded.items() if member in part.binaries},
    )
