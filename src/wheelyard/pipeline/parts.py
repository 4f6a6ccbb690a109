"""A CUDA job's last steps: its fat wheel is split on the CPU build, and the parts are audited, tested and delivered."""

from __future__ import annotations

import shutil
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
from wheelyard.project.variants import Variant
from wheelyard.report import Report, SplitOrigin, Trial, with_trial
from wheelyard.wheel import WheelName
from wheelyard.workspace import Workspace

_INHERITED_RULES = ("built-code", "left-out", "long-double", "no-symbols")


def finish_parts(workspace: Workspace, fat: Built, variant: Variant, common: Path, options: BuildOptions) -> Finished:
    with workspace.step("split"):
        _keep(workspace, fat.product.wheel)
        paths = _split(workspace, fat.product.wheel, variant, common, options)
    with workspace.step("audit parts"):
        audits = [require_passing(audit_wheel(path, max_size=options.max_size, own_build=True)) for path in paths]
        common_audit = audit_wheel(common)
    reports = {audit.path: _describe(audit, fat) for audit in audits}
    packages = None
    for group in [audits] if variant.settings.part_dir else [[audit] for audit in audits]:
        if try_wheels := fat.product.try_wheels:
            tried = try_wheels([common_audit, *group])
            packages = tried.packages
            for audit in group:
                reports[audit.path] = with_trial(reports[audit.path], own_share(tried.trial, audit), tried.findings)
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


def _split(workspace: Workspace, wheel: Path, variant: Variant, common: Path, options: BuildOptions) -> list[Path]:
    try:
        result = split_wheels(
            [wheel],
            workspace.folder("parts"),
            architectures=map(str, variant.parts),
            layout="named",
            bases=[common],
            variant=variant.name,
            part_dir=variant.settings.part_dir,
        )
    except BadInputError as error:
        raise CheckFailedError(error.cause, error.mend) from error
    for note in result.notes:
        workspace.say(note)
    return [each.path for each in result.wheels if each.role == "part"]


def _describe(audit: AuditResult, fat: Built) -> Report:
    report = describe_wheel(audit, fat.report.target)
    return replace(
        report,
        findings=(*report.findings, *(each for each in fat.report.findings if each.rule in _INHERITED_RULES)),
        not_run_because=fat.report.not_run_because,
        gpu_evidence="inspected",
        inputs=fat.report.inputs,
        tools=fat.report.tools,
        split_from=SplitOrigin(wheel=fat.report.wheel, sha256=fat.report.sha256),
    )


def own_share(trial: Trial, part: AuditResult) -> Trial:
    return replace(
        trial,
        loaded=tuple(member for member in trial.loaded if member in part.binaries),
        not_loaded={member: why for member, why in trial.not_loaded.items() if member in part.binaries},
    )
