"""Trying a wheel as its users will: installed in a clean environment, away from its sources."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from wheelyard.audit import AuditResult, is_driver_library
from wheelyard.binary import BinaryFacts
from wheelyard.process import CommandFailedError
from wheelyard.project.job import JobConfig
from wheelyard.report import Trial
from wheelyard.testing.standalone import loading
from wheelyard.testing.standalone.commands import copy_test_sources, fill_test_command
from wheelyard.toolchain.runners.provision import Runner
from wheelyard.wheel import WheelName, installed_path
from wheelyard.workspace import Workspace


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


def wheel_requirement(wheel: Path, extras: tuple[str, ...] = ()) -> str:
    name = WheelName.parse(wheel.name).distribution
    wanted = f"{name}[{','.join(extras)}]" if extras else name
    return f"{wanted} @ {wheel.resolve().as_uri()}"


def plan_loading(binaries: Mapping[str, BinaryFacts]) -> LoadPlan:
    plan = LoadPlan()
    for member, facts in binaries.items():
        if facts.kind != "library":
            plan.not_loaded[member] = f"it is an {facts.kind}"
        elif drivers := sorted(name for name in facts.needed if is_driver_library(PurePosixPath(name).name)):
            plan.not_loaded[member] = f"it needs a driver ({', '.join(drivers)})"
        elif module := loading.module_name(member, facts.python_modules.__contains__):
            plan.modules[member] = module
        else:
            plan.libraries[member] = installed_path(member) or member
    return plan


def try_wheels(
    workspace: Workspace,
    runner: Runner,
    audits: Sequence[AuditResult],
    *,
    config: JobConfig,
    project: Path | None,
) -> TrialResult:
    """Load every binary, then run the test command. Raises CheckFailedError if either fails.

    The first of the audited wheels is the project's own, and the rest are its parts.
    """
    wheel, *parts = (audit.path for audit in audits)
    binaries = {member: facts for audit in audits for member, facts in audit.binaries.items()}
    with workspace.step("install"):
        for earlier in ("environment", "test"):
            shutil.rmtree(workspace.root / earlier, ignore_errors=True)
        own = [wheel_requirement(wheel, config.test_extras), *map(wheel_requirement, parts)]
        environment = runner.install([*own, *config.test_requires])
        packages = environment.packages()
    folder = workspace.folder("test")
    plan = plan_loading(binaries)
    with workspace.step("load"):
        libraries = {member: environment.locate(path) for member, path in plan.libraries.items()}
        plan_file = loading.write_plan(workspace.root / "load.json", plan.modules, libraries)
        script = map(environment.spell, (Path(loading.__file__), plan_file))
        command = [*environment.python, *loading.PYTHON_OPTIONS, *script]
        try:
            workspace.run(command, env=environment.variables, cwd=folder, timeout=config.test_timeout)
        except CommandFailedError as error:
            if "\nModuleNotFoundError: " in error.output:
                error.mend = "If that is another package's module, add it to dependencies, or to test-requires."
            raise
    if config.test_command:
        with workspace.step("test"):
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
        runner=runner.description,
        python=runner.python.full_version,
        loaded=(*plan.modules, *plan.libraries),
        not_loaded=plan.not_loaded,
        command=config.test_command,
    )
    return TrialResult(trial=trial, packages=packages)
