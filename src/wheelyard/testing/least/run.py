"""Loading a Linux wheel with the glibc of its tag, and on the oldest CPU.

A failure is a warning: a project may ask for more on purpose, and no tag can say so.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from wheelyard.audit import AuditResult
from wheelyard.errors import CannotRunError, CheckFailedError, MissingPrerequisiteError
from wheelyard.platforms.cpus import X86_64
from wheelyard.platforms.floors import Floor, dotted
from wheelyard.platforms.systems import LINUX
from wheelyard.process import Command
from wheelyard.report import ReportedFinding
from wheelyard.testing.least import promises
from wheelyard.testing.least.promises import LARGE_PAGES, baseline_cpu, broken_promise, not_tried
from wheelyard.testing.least.unpacked import Outcome, Unpacked
from wheelyard.toolchain.pythons.provision import conda_has, provision_python
from wheelyard.toolchain.runners.glibc import comes_with_python, nearest_glibc, python_with_glibc
from wheelyard.toolchain.runners.provision import Runner
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import Workspace

Outcomes = Mapping[str, Outcome]

# The old glibc comes with few other libraries, and the machine's own do not fit it.
_LACKS_A_LIBRARY = re.compile(r"cannot open shared object file|\(required by /|^/.*: undefined symbol")


class LeastMachine:
    """One wheel's loads. They leave `findings`, and in `passed` what every binary was loaded with."""

    def __init__(
        self,
        workspace: Workspace,
        runner: Runner,
        audits: Sequence[AuditResult],
        binaries: Mapping[str, str | None],
        timeout: float | None,
    ) -> None:
        self.findings: list[ReportedFinding] = []
        self.passed: list[str] = []
        self._workspace, self._runner, self._audits = workspace, runner, audits
        self._binaries, self._timeout = binaries, timeout
        self._target, self._cpu = runner.target, runner.target.cpu
        self._floor = promises.promised_glibc(audits[0].path)
        self._loads: dict[tuple[str, ...], Outcomes] = {}

    @property
    def glibc(self) -> Floor:
        return nearest_glibc(self._cpu, self._floor or self._target.floor)

    @property
    def _has_old_glibc(self) -> bool:
        """Only conda-forge's Pythons run on one."""
        return conda_has(self._target, self._runner.python.interpreter)

    def load_again(self, python: Command) -> None:
        """After the binaries have loaded on `python`."""
        if self._target.system != LINUX:
            why = f"Wine stood in for Windows, on {'this machine' if self._cpu == X86_64 else 'QEMU'}'s CPU."
            self.findings.append(promises.not_tried_at_all(self._audits[0].path, self._target, why))
            return
        # The machine's own glibc may need a newer CPU.
        older = self._try_glibc(python) if self._floor and self._has_old_glibc else None
        if self._target.runs_by == "native":
            self._try_cpu(older or [self._runner.python.executable])
        elif self._target.runs_by == "loader":
            self._try_cpu(python)
        self._note_the_rest()

    def load_first(self) -> Outcomes:
        """Where the old glibc is all that the target's Python has to run on."""
        try:
            outcomes = self._load(self._with_old_glibc())
        except MissingPrerequisiteError as error:
            raise CannotRunError(error.cause, error.mend) from error
        for member, outcome in outcomes.items():
            if outcome.illegal_instruction:
                raise CheckFailedError(f"While {member} was loaded under {self._runner.description}, {outcome.why}.")
        if lacking := _first(outcomes):
            why = f"With glibc {dotted(self.glibc)} and none of the wheel's dependencies, {lacking}."
            self.findings.append(not_tried(f"glibc {dotted(self._floor or self.glibc)}", why))
        self._note_the_rest()
        return outcomes

    def _try_glibc(self, ordinary: Command) -> Command | None:
        """Returns the Python on that glibc, if the wheel did no worse there."""
        assert self._floor
        version = self.glibc
        if comes_with_python(self._cpu, version):
            return None
        promised, used = f"glibc {dotted(self._floor)}", f"glibc {dotted(version)}"
        with self._if_possible(promised):
            python = self._with_old_glibc()
            outcomes = self._load(python)
            worse = self._worse(outcomes, ordinary)
            if not worse:
                self._accept(used, outcomes)
                return python
            member, outcome = next(iter(worse.items()))
            if version < self._floor:
                why = f"Only the older {used} is to be had, and {member} needs more: {outcome.why}."
                self.findings.append(not_tried(promised, why))
            elif _LACKS_A_LIBRARY.search(outcome.why):
                self._skip(promised, f"{member} needs a library that is not to be had for it: {outcome.why}.")
            else:
                self._warn(member, f"{member} does not load with {used}, though its tag says so: {outcome.why}.")
        return None

    def _try_cpu(self, python: Command) -> None:
        what, cpu = baseline_cpu(self._target), self._cpu
        assert cpu.baseline and cpu.next_level
        with self._if_possible(what):
            qemu = provision_qemu(self._workspace, cpu).program
            outcomes = self._load([qemu, "-cpu", cpu.baseline, *python])
            if not (worse := self._worse(outcomes, python)):
                self._accept(f"{what} (plus SSE3) under QEMU", outcomes)
                return
            (member, outcome), (level, model) = next(iter(worse.items())), cpu.next_level
            still = self._worse(self._load([qemu, "-cpu", model, *python]), python)
            if still and not outcome.illegal_instruction:
                self._skip(what, f"Under QEMU, {member} does not load for another reason: {outcome.why}.")
                return
            self._warn(
                member,
                f"{member} does not load on {what}, though its tag says so: {outcome.why}. "
                f"{'It fails' if still else 'It loads'} on {level}. Unless that is meant, drop flags such as -march.",
            )

    def _note_the_rest(self) -> None:
        if self._floor and not self._has_old_glibc:
            why = f"Python {self._runner.python.interpreter} for {self._target.name} is to be had only on a newer one."
            self.findings.append(not_tried(f"glibc {dotted(self._floor)}", why))
        elif self._floor and self.glibc > self._floor:
            why = f"The nearest release to be had is {dotted(self.glibc)}."
            self.findings.append(not_tried(f"glibc {dotted(self._floor)}", why))
        if self._cpu.has_large_pages:
            why = f"Many {self._cpu.name} kernels have that page size, but QEMU gives programs 4 KiB pages."
            self.findings.append(not_tried(LARGE_PAGES, why))

    def _with_old_glibc(self) -> Command:
        workspace, cpu = self._workspace, self._cpu
        needed = {name for audit in self._audits for facts in audit.binaries.values() for name in facts.needed}
        # conda-forge's Pythons need only glibc 2.17, unlike Debian's.
        python = provision_python(workspace, self._target, self._runner.python.interpreter)
        command = python_with_glibc(workspace, python, self._target, self.glibc, needed)
        if self._target.runs_by == "native":
            return command
        return [provision_qemu(workspace, cpu).program, "-cpu", str(cpu.baseline), *command]

    @cached_property
    def _unpacked(self) -> Unpacked:
        return Unpacked(self._workspace, [audit.path for audit in self._audits], self._binaries, self._timeout)

    def _load(self, python: Command) -> Outcomes:
        key = tuple(map(str, python))
        if key not in self._loads:
            self._loads[key] = self._unpacked.load(python)
        return self._loads[key]

    def _worse(self, outcomes: Outcomes, control: Command) -> Outcomes:
        """Those that the lesser machine is to blame for, and not the lack of the wheel's dependencies."""
        if not _first(outcomes):
            return {}
        usual = self._load(control)
        return {member: outcome for member, outcome in outcomes.items() if outcome.worse_than(usual[member])}

    def _accept(self, what: str, outcomes: Outcomes) -> None:
        if lacking := _first(outcomes):
            why = f"The wheel's dependencies are left out there, and without them {lacking}."
            self.findings.append(not_tried(f"{what}, or not in full", why))
        else:
            self.passed.append(what)

    @contextmanager
    def _if_possible(self, what: str) -> Iterator[None]:
        try:
            yield
        except MissingPrerequisiteError as error:
            # The advice after a failed download is for one that a job cannot do without.
            mend = error.mend if isinstance(error, CannotRunError) else None
            self._skip(what, " ".join(f"{error.cause} {mend or ''}".split()))

    def _skip(self, what: str, why: str) -> None:
        """Unlike the limits that every wheel of a target meets, this is shown."""
        self.findings.append(not_tried(what, why))
        self._workspace.say(self.findings[-1].message)

    def _warn(self, member: str, message: str) -> None:
        self.findings.append(broken_promise(member, message))
        self._workspace.say(f"warning: {message}")


def _first(outcomes: Outcomes) -> str:
    """The first binary that did not load in full, and why."""
    for member, outcome in outcomes.items():
        if outcome.state != "loaded":
            fault = "opens but does not import" if outcome.state == "opened" else "does not load"
            return f"{member} {fault}: {outcome.why}"
    return ""
