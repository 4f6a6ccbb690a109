"""Trying a wheel as its users will: installed in a clean environment, away from its sources."""

from __future__ import annotations

import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from wheelyard.audit import AuditResult, is_driver_library
from wheelyard.binary import BinaryFacts
from wheelyard.errors import CannotRunError
from wheelyard.gpu.split.variants import without_label
from wheelyard.platforms.floors import dotted
from wheelyard.process import CommandFailedError
from wheelyard.project.job import JobConfig
from wheelyard.report import ReportedFinding, Trial
from wheelyard.testing.least.promises import not_tried
from wheelyard.testing.least.run import LeastMachine
from wheelyard.testing.standalone import loading
from wheelyard.testing.standalone.commands import copy_test_sources, fill_test_command
from wheelyard.toolchain.runners.environment import TargetEnvironment
from wheelyard.toolchain.runners.provision import Runner, lacking_python_libraries, only_loads
from wheelyard.wheel import WheelName, installed_path
from wheelyard.workspace import Workspace

# How a module of the standard library fails when it runs on other libraries than it was built for.
_LACKING_MODULE = re.compile(r"ImportError: .*(?:/lib-dynload/|libtinfow).*")


@dataclass(frozen=True, kw_only=True)
class LoadPlan:
    """For each member: its module's name, its installed path, or why it is left out."""

    modules: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    not_loaded: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    trial: Trial
    # NAME==VERSION of all that was installed for it.
    packages: tuple[str, ...]
    # On the least machine of the wheel's tag.
    findings: tuple[ReportedFinding, ...] = ()


def wheel_requirement(wheel: Path, extras: tuple[str, ...] = ()) -> str:
    name = WheelName.parse(wheel.name).distribution
    wanted = f"{name}[{','.join(extras)}]" if extras else name
    return f"{wanted} @ {wheel.resolve().as_uri()}"


def plan_loading(binaries: Mapping[str, BinaryFacts], excluded: Collection[str] = ()) -> LoadPlan:
    """`excluded` are the libraries that the build left for users' machines to have."""
    plan = LoadPlan()
    for member, facts in binaries.items():
        if facts.kind != "library":
            plan.not_loaded[member] = f"it is an {facts.kind}"
        elif drivers := sorted(name for name in facts.needed if is_driver_library(PurePosixPath(name).name)):
            plan.not_loaded[member] = f"it needs a driver ({', '.join(drivers)})"
        elif absent := sorted(_all_needs(member, binaries).intersection(excluded)) if excluded else None:
            plan.not_loaded[member] = f"it needs what the repair excluded ({', '.join(absent)})"
        elif module := loading.module_name(member, facts.python_modules.__contains__):
            plan.modules[member] = module
        else:
            plan.libraries[member] = installed_path(member) or member
    return plan


def _all_needs(member: str, binaries: Mapping[str, BinaryFacts]) -> set[str]:
    """Also through the wheel's other libraries."""
    own = {PurePosixPath(name).name: facts for name, facts in binaries.items()}
    needs: set[str] = set()
    pending = [binaries[member]]
    while pending:
        new = {PurePosixPath(name).name for name in pending.pop().needed} - needs
        needs |= new
        pending += (own[name] for name in new if name in own)
    return needs


def try_wheels(
    workspace: Workspace,
    runner: Runner,
    audits: Sequence[AuditResult],
    *,
    config: JobConfig,
    project: Path | None,
) -> TrialResult:
    """Load every binary, here and on the least machine, then run the tests. A failure raises CheckFailedError.

    The first of the audited wheels is the project's own, and the rest are its parts.
    """
    wheel, *parts = (without_label(audit.path, workspace.folder("unlabelled")) for audit in audits)
    binaries = {member: facts for audit in audits for member, facts in audit.binaries.items()}
    plan = plan_loading(binaries, {name for audit in audits for name in audit.excluded})
    to_load = {**plan.modules, **dict.fromkeys(plan.libraries)}
    least = LeastMachine(workspace, runner, audits, to_load, config.test_timeout)
    if only_loads(runner.target):
        with workspace.step("load"):
            return _only_load(workspace, runner, least, plan, config)
    with workspace.step("install"):
        for earlier in ("environment", "test"):
            shutil.rmtree(workspace.root / earlier, ignore_errors=True)
        own = [wheel_requirement(wheel, config.test_extras), *map(wheel_requirement, parts)]
        environment = runner.install([*own, *config.test_requires])
        packages = environment.packages()
    folder = workspace.folder("test")
    with workspace.step("load"), _blaming_the_python(runner):
        findings = _load(workspace, environment, plan, config.test_timeout)
        if to_load:
            least.load_again(environment.python)
    if config.test_command:
        with workspace.step("test"), _blaming_the_python(runner):
            if project:
                copy_test_sources(project, config.test_sources, folder)
            filled = fill_test_command(
                config.test_command,
                wheel=environment.spell(wheel.resolve()),
                project=environment.spell(project) if project else None,
                windows=environment.windows,
            )
            assigned = config.assigned(workspace, environment.variables, project or folder)
            if environment.windows:
                # This PATH finds Wine, and is not the one that its programs see.
                assigned.pop("PATH", None)
            workspace.run(
                environment.shell(filled),
                env={**environment.variables, **assigned, "CIBUILDWHEEL": "1"},
                cwd=folder,
                timeout=config.test_timeout,
            )
    trial = Trial(
        evidence=runner.evidence,
        runner=runner.description + (f"; loaded again with {' and '.join(least.passed)}" if least.passed else ""),
        python=runner.python.full_version,
        loaded=(*plan.modules, *plan.libraries),
        not_loaded=plan.not_loaded,
        command=config.test_command,
    )
    return TrialResult(trial=trial, packages=packages, findings=(*findings, *least.findings))


def _load(
    workspace: Workspace, environment: TargetEnvironment, plan: LoadPlan, timeout: float
) -> list[ReportedFinding]:
    """Modules must load together. Plain libraries may be alternatives, of which the package loads one."""

    def load(modules: Mapping[str, str], members: Iterable[str]) -> None:
        libraries = {member: environment.locate(plan.libraries[member]) for member in members}
        plan_file = loading.write_plan(workspace.root / "load.json", modules, libraries)
        command = [
            *environment.python,
            *loading.PYTHON_OPTIONS,
            *map(environment.spell, (Path(loading.__file__), plan_file)),
        ]
        try:
            workspace.run(command, env=environment.variables, cwd=workspace.folder("test"), timeout=timeout)
        except CommandFailedError as error:
            if "\nModuleNotFoundError: " in error.output:
                error.mend = "If that is another package's module, add it to dependencies, or to test-requires."
            raise

    try:
        load(plan.modules, plan.libraries)
    except CommandFailedError as error:
        reached = [member for member in plan.libraries if f"loading {member}" in error.output.splitlines()]
        if len(reached) < 2:
            raise
        for member in (reached[-1], *(each for each in plan.libraries if each not in reached)):
            load({}, [member])
        message = (
            f"{reached[-1]} loads alone, but not after the wheel's other binaries. "
            "That is harmless only if the package never loads them together."
        )
        workspace.say(f"warning: {message}")
        return [ReportedFinding(rule="loads-alone", severity="warning", member=reached[-1], message=message)]
    return []


def _only_load(
    workspace: Workspace, runner: Runner, least: LeastMachine, plan: LoadPlan, config: JobConfig
) -> TrialResult:
    lack = lacking_python_libraries(runner.target)
    outcomes = least.load_first() if plan.modules or plan.libraries else {}
    lacking = {member: outcome.why for member, outcome in outcomes.items() if outcome.state != "loaded"}
    if len(lacking) == len(outcomes):
        reasons = (finding.message for finding in least.findings[:1])
        raise CannotRunError(" ".join([*reasons, lack.cause]), lack.mend)
    findings = least.findings
    if lacking:
        workspace.say(findings[0].message)
    if config.test_command:
        findings.append(not_tried("the test command", f"{lack.cause} {lack.mend}"))
        workspace.say(findings[-1].message)
    trial = Trial(
        evidence=runner.evidence,
        runner=f"{runner.description}, with glibc {dotted(least.glibc)}",
        python=runner.python.full_version,
        loaded=tuple(member for member in outcomes if member not in lacking),
        not_loaded={**plan.not_loaded, **lacking},
        command=None,
    )
    return TrialResult(trial=trial, packages=(), findings=tuple(findings))


@contextmanager
def _blaming_the_python(runner: Runner) -> Iterator[None]:
    try:
        yield
    except CommandFailedError as error:
        if runner.python.whole or not (lacking := _LACKING_MODULE.search(error.output)):
            raise
        cause = (
            f"Python {runner.python.interpreter} for {runner.target.name} lacks a module that the tests need: "
            f"{lacking[0]}."
        )
        mend = "Test with the version of Python that this Debian release has."
        if not error.output[lacking.end() :].strip():
            raise CannotRunError(cause, mend) from error
        # The command went on, so other tests may have failed through the wheel's fault.
        error.mend = f"{cause} {mend} Or pass --no-test."
        raise
