"""Trying a wheel as its users will: installed in a clean environment, away from its sources."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.audit import AuditResult
from wheelyard.errors import CannotRunError
from wheelyard.gpu.split.variants import without_label
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.systems import GLIBC, MUSL
from wheelyard.process import CommandFailedError
from wheelyard.project.job import JobConfig
from wheelyard.report import ReportedFinding, Trial
from wheelyard.testing.extras import extra_for_failure
from wheelyard.testing.least.promises import not_tried
from wheelyard.testing.least.run import LeastMachine
from wheelyard.testing.load import Loader, LoadPlan, plan_loading
from wheelyard.testing.standalone.commands import copy_test_sources, fill_test_command
from wheelyard.toolchain.pythons.musl import OWN_PYTHONS
from wheelyard.toolchain.runners.environment import TargetEnvironment
from wheelyard.toolchain.runners.provision import Runner, lacking_python_libraries, only_loads
from wheelyard.wheel import WheelName
from wheelyard.workspace import Workspace

# How a module of the standard library fails when it lacks the libraries that it needs, or was built without them.
_LACKING_MODULE = re.compile(
    r"ImportError: .*(?:/lib-dynload/|libtinfow).*"
    r"|(?:ModuleNotFound|Import)Error: (?:No module named '|DLL load failed while importing )"
    r"(?:_(?:ssl|hashlib|bz2|lzma|zstd|sqlite3|curses|tkinter|uuid|decimal)|pyexpat)\b.*"
)

_WHOLE_PYTHON = {
    GLIBC: "Test with the version of Python that this Debian release has.",
    MUSL: f"Name a whole one in {OWN_PYTHONS}.",
}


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
    excluded = {name for audit in audits for name in audit.excluded}
    plan = plan_loading(binaries, excluded)
    to_load = {**plan.modules, **dict.fromkeys(plan.libraries)}
    least = LeastMachine(workspace, runner, audits, to_load, config.test_timeout)
    if only_loads(runner.target):
        with workspace.step("load"):
            return _only_load(workspace, runner, least, plan, config)
    with workspace.step("install"):
        for earlier in ("environment", "test"):
            shutil.rmtree(workspace.root / earlier, ignore_errors=True)
        own = [wheel_requirement(wheel, config.test_extras), *map(wheel_requirement, parts)]
        installers = ["pip"] if config.test_command and re.search(r"\bpip3?\b", config.before_test or "") else []
        environment = runner.install([*own, *config.test_requires, *installers])
        packages = environment.packages()
    folder = workspace.folder("test")
    with workspace.step("load"), _blaming_the_python(runner):
        loader = Loader(workspace, environment, plan_loading(binaries), config.test_timeout)
        try:
            plan = loader.with_excluded_tried(plan, excluded)
            findings = loader.load_all(plan)
        except CommandFailedError as error:
            if (extra := extra_for_failure(wheel, error.output)) is None or extra in config.test_extras:
                raise
            workspace.say(f"a module needs the extra {extra}, so that is installed too")
            with_extra = replace(config, test_extras=(*config.test_extras, extra))
            return try_wheels(workspace, runner, audits, config=with_extra, project=project)
        if to_load:
            least.load_again(environment.python)
    if config.test_command:
        with workspace.step("test"), _blaming_the_python(runner):
            findings += _run_before_test(workspace, environment, config, project or folder)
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


def _run_before_test(
    workspace: Workspace, environment: TargetEnvironment, config: JobConfig, project: Path
) -> list[ReportedFinding]:
    """cibuildwheel's is written for another machine, and tests that passed without it must still pass."""
    if not config.before_test:
        return []
    command = fill_test_command(
        config.before_test, wheel="", project=environment.spell(project), windows=environment.windows
    )
    env = {**environment.variables, "CIBUILDWHEEL": "1", **({"PIP_NO_INDEX": "1"} if workspace.cache.offline else {})}
    try:
        workspace.run(environment.shell(command), env=env, cwd=project, timeout=config.test_timeout)
    except CommandFailedError as error:
        if "before-test" not in config.inherited:
            raise
        message = f"cibuildwheel's before-test failed, and the tests go on without it. {error.cause}"
        workspace.say(f"warning: {message}")
        return [ReportedFinding(rule="before-test", severity="warning", member=None, message=message)]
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
        mend = _WHOLE_PYTHON.get(runner.target.libc, "Test it on a real machine: wheelyard test WHEEL --export DIR")
        if not error.output[lacking.end() :].strip():
            raise CannotRunError(cause, mend) from error
        # The command went on, so other tests may have failed through the wheel's fault.
        error.mend = f"{cause} {mend} Or pass --no-test."
        raise
