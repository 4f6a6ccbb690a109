"""Testing and running a wheel that has been built already, by anyone."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel
from wheelyard.audit.reporting import describe_wheel, require_passing
from wheelyard.errors import BadInputError
from wheelyard.gpu.manifest import read_manifest
from wheelyard.gpu.split.named.metadata import platform_marker
from wheelyard.gpu.split.variants import without_label
from wheelyard.platforms.interpreter import (
    Interpreter,
    find_python,
    find_pythons,
    listed,
    preferred_first,
    supported_pythons,
)
from wheelyard.platforms.targets import TARGETS, Target, target_of_wheel
from wheelyard.process import run_attached
from wheelyard.progress import Progress
from wheelyard.project.cibw.config import inherit_config
from wheelyard.project.cibw.not_honoured import NOT_HONOURED_RULE
from wheelyard.project.job import JobConfig
from wheelyard.project.model import open_project
from wheelyard.project.sources.copying import copy_sources
from wheelyard.project.sources.listing import list_sources
from wheelyard.report import Report, read_report, with_trial, write_report
from wheelyard.testing.least.promises import LEAST_MACHINE_RULE
from wheelyard.testing.trial import try_wheels, wheel_requirement
from wheelyard.toolchain.host import require_build_support
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.wheel import WheelName, WheelReader
from wheelyard.workspace import open_workspace

# What a build or an earlier run found, and a new audit cannot find again.
_LASTING_RULES = (
    NOT_HONOURED_RULE,
    LEAST_MACHINE_RULE,
    "built-code",
    "universal",
    "derived-python",
    "left-out",
    "no-symbols",
    "vendored-licence",
    "long-double",
    "compiler",
)


def check_wheel(
    wheel: str | Path,
    *,
    command: str | None = None,
    project: str | Path | None = None,
    python: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Audit the wheel, install it for its target, load every binary and run the tests.

    The test settings are those of `project`, by default the one that the wheel's report names; `command`
    replaces their command. A report beside the wheel gains the run. A failure raises CheckFailedError.
    """
    wheel = Path(wheel)
    target, versions = wheel_target(wheel, python)
    stored, wheels = read_report(wheel), with_common_wheel(wheel)
    require_build_support()
    with (
        test_settings(project, stored, command, target, versions[0]) as (config, sources),
        open_workspace(target.name, progress) as workspace,
    ):
        with workspace.step("audit"):
            audits = [require_passing(audit_wheel(each)) for each in wheels]
        with workspace.step("provision"):
            runner = provision_runner(workspace, target, versions, loading_will_do=not config.test_command)
        folder = sources
        if folder and config.before_test and config.test_command:
            # It may write or remove anything there.
            folder = copy_sources(workspace, list_sources(folder, leave_out=[workspace.cache.root])).folder
        tried = try_wheels(workspace, runner, audits, config=config, project=folder)
    report = with_trial(with_audit(stored, audits[-1], target.name), tried.trial, tried.findings)
    if stored:
        write_report(wheel, report)
    return report


def run_python(
    wheel: str | Path,
    arguments: Sequence[str],
    *,
    python: str | None = None,
    progress: Progress | None = None,
) -> int:
    """Run the target's Python, with the wheel installed, on the caller's terminal. Returns its exit status."""
    wheel = Path(wheel)
    target, versions = wheel_target(wheel, python)
    wheels = with_common_wheel(wheel)
    require_build_support()
    with open_workspace(target.name, progress) as workspace:
        with workspace.step("provision"):
            runner = provision_runner(workspace, target, versions)
        with workspace.step("install"):
            environment = runner.install([wheel_requirement(without_label(each, workspace.root)) for each in wheels])
        return run_attached([*environment.python, *arguments], env=environment.variables)


def with_common_wheel(wheel: Path) -> list[Path]:
    """The wheel; before it, if it is a part, the common wheel from its folder, which no index may be asked for."""
    with WheelReader(wheel) as reader:
        name, manifest = reader.name, read_manifest(reader)
    if not manifest or manifest.role != "part" or not manifest.source:
        return [wheel]
    project = WheelName.parse(manifest.source).distribution
    for path in sorted(wheel.parent.glob(f"{glob.escape(f'{project}-{name.version}')}-*.whl")):
        other = WheelName.parse(path.name)
        if (platform_marker(other), other.python_tags) == (platform_marker(name), name.python_tags):
            return [path, wheel]
    raise BadInputError(
        f"{wheel.name} is a part of {project} {name.version}, whose common wheel is not beside it.",
        "Put that wheel in the same folder.",
    )


def wheel_target(wheel: Path, python: str | None) -> tuple[Target, list[Interpreter]]:
    """The wheel's target, and the Python versions to try it on, best first."""
    with WheelReader(wheel) as reader:
        name, supported = reader.name, supported_pythons(reader.metadata["Requires-Python"])
    target = target_of_wheel(name.platform_tags)
    if target is None:
        raise BadInputError(
            f"{wheel.name} is for {', '.join(name.platform_tags)}, which is not one of wheelyard's targets.",
            f"They are: {', '.join(target.name for target in TARGETS)}.",
        )

    fitting = preferred_first(each for each in supported if each.takes(name.tags))
    versions = [each for each in fitting if not python or each in find_pythons([python])]
    if not versions:
        raise BadInputError(
            f"{wheel.name} does not install on {f'Python {python}' if python else 'a Python that wheelyard has'}.",
            f"It takes: {listed(fitting)}." if fitting else None,
        )
    return target, versions


@contextmanager
def test_settings(
    project: str | Path | None, report: Report | None, command: str | None, target: Target, python: Interpreter
) -> Iterator[tuple[JobConfig, Path | None]]:
    """The config to test with, and the folder of its test sources."""
    if project is None and report and report.inputs and Path(report.inputs.source).exists():
        project = report.inputs.source
    if project is None:
        if command and ("{project}" in command or "{package}" in command):
            raise BadInputError("The command names the project's folder, which is not known.", "Pass --project.")
        yield JobConfig(test_command=command), None
        return
    built_for = report.inputs.python if report and report.inputs else None
    python = find_python(built_for) if built_for else python
    with open_project(project) as opened:
        selected = opened.for_job(target, python)
        own = replace(selected.config, test_command=command or selected.config.test_command)
        yield inherit_config(replace(selected, config=own), target, python), opened.folder


def with_audit(stored: Report | None, audit: AuditResult, target: str) -> Report:
    fresh = describe_wheel(audit, target)
    if not stored:
        return fresh
    kept = (finding for finding in stored.findings if finding.rule in _LASTING_RULES)
    return replace(stored, audited=True, findings=(*fresh.findings, *kept))
