"""Which of an installed wheel's binaries can be loaded, and loading them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from wheelyard.audit import is_driver_library
from wheelyard.binary import BinaryFacts
from wheelyard.process import CommandFailedError
from wheelyard.report import ReportedFinding
from wheelyard.testing.standalone import loading
from wheelyard.toolchain.runners.environment import TargetEnvironment
from wheelyard.wheel import installed_path
from wheelyard.workspace import Workspace

# Windows does not say which one.
_LACKS_A_DLL = re.compile(r"DLL load failed.*[Mm]odule (not|could not be) found|Could not find module")


@dataclass(frozen=True, kw_only=True)
class LoadPlan:
    """For each member: its module's name, its installed path, or why it is left out."""

    modules: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    not_loaded: dict[str, str] = field(default_factory=dict)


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


@dataclass(frozen=True)
class Loader:
    workspace: Workspace
    environment: TargetEnvironment
    # With the binaries that need an excluded library.
    whole_plan: LoadPlan
    timeout: float

    def with_excluded_tried(self, plan: LoadPlan, excluded: Collection[str]) -> LoadPlan:
        """The test's machine may have an excluded library. Only the lack of one excuses a binary."""
        lacking = {}
        for member in sorted(plan.not_loaded.keys() - self.whole_plan.not_loaded.keys()):
            try:
                self._load([member])
            except CommandFailedError as error:
                if not any(f"{name}: cannot open" in error.output for name in excluded) and not _LACKS_A_DLL.search(
                    error.output
                ):
                    raise
                lacking[member] = plan.not_loaded[member]
        return LoadPlan(
            modules={member: name for member, name in self.whole_plan.modules.items() if member not in lacking},
            libraries={member: path for member, path in self.whole_plan.libraries.items() if member not in lacking},
            not_loaded=self.whole_plan.not_loaded | lacking,
        )

    def load_all(self, plan: LoadPlan) -> list[ReportedFinding]:
        """Modules must load together. Plain libraries may be alternatives, of which the package loads one."""
        try:
            self._load([*plan.modules, *plan.libraries])
        except CommandFailedError as error:
            reached = [member for member in plan.libraries if f"loading {member}" in error.output.splitlines()]
            if not reached:
                raise
            self._load([*plan.modules, *reached[:-1]])
            for member in (each for each in plan.libraries if each not in reached[:-1]):
                self._load([member])
            message = (
                f"{reached[-1]} loads alone, but not after the wheel's other binaries. "
                "That is harmless only if the package never loads them together."
            )
            self.workspace.say(f"warning: {message}")
            return [ReportedFinding(rule="loads-alone", severity="warning", member=reached[-1], message=message)]
        return []

    def _load(self, members: Iterable[str]) -> None:
        """In one process."""
        workspace, environment, plan, chosen = self.workspace, self.environment, self.whole_plan, set(members)
        modules = {member: name for member, name in plan.modules.items() if member in chosen}
        libraries = {member: environment.locate(path) for member, path in plan.libraries.items() if member in chosen}
        script = Path(loading.__file__), loading.write_plan(workspace.root / "load.json", modules, libraries)
        command = [*environment.python, *loading.PYTHON_OPTIONS, *map(environment.spell, script)]
        try:
            workspace.run(command, env=environment.variables, cwd=workspace.folder("test"), timeout=self.timeout)
        except CommandFailedError as error:
            if "\nModuleNotFoundError: " in error.output:
                error.mend = "If that is another package's module, add it to dependencies, or to test-requires."
            raise
