"""Bringing a kit's results back into the wheel's report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.audit import audit_wheel
from wheelyard.audit.reporting import describe_wheel, require_passing
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import sha256_of
from wheelyard.platforms.targets import Target, target_of_wheel
from wheelyard.report import Report, Trial, read_report, with_trial, write_report
from wheelyard.testing.kit.format import Results, read_results
from wheelyard.testing.least.promises import not_tried, not_tried_at_all
from wheelyard.wheel import WheelName


@dataclass(frozen=True, kw_only=True)
class ImportedResults:
    wheel: Path
    trial: Trial
    report: Report


def import_results(results: str | Path, wheels: Iterable[str | Path] = ()) -> ImportedResults:
    """Add a kit's passing run to the report of the wheel that it tested. A wheel with no report gets one.

    The wheel is the one in `wheels`, files or folders, that has the results' SHA-256; by default it is sought in
    the folder `wheels`. Results of a failed run raise CheckFailedError, and of other bytes, BadInputError.
    """
    path = Path(results)
    run = read_results(path / "results.json" if path.is_dir() else path)
    wheel = _find_wheel(run, [Path(each) for each in wheels])
    if not run.passed or run.failure:
        raise CheckFailedError(
            f"The run of {run.wheel} failed, so its report is unchanged. {run.failure or ''}".rstrip(),
            "Import the results of a run that passes.",
        )
    target = _tested_target(run, wheel)
    hardware = run.machine
    trial = Trial(
        evidence="native" if hardware.emulator is None else "emulated",
        runner=f"{hardware.emulator or f'{hardware.system} {hardware.release} {hardware.machine}'}, from a kit",
        python=run.python,
        loaded=run.loaded,
        not_loaded=run.not_loaded,
        command=run.command,
    )
    report = read_report(wheel) or describe_wheel(require_passing(audit_wheel(wheel)), target.name)
    if trial not in report.trials:
        first = trial.loaded and not report.trials
        untried = [not_tried_at_all(wheel, target, "A kit runs on its machine as that is.")] if first else []
        report = _with_slices_noted(with_trial(report, trial, untried), target, hardware.machine)
        write_report(wheel, report)
    return ImportedResults(wheel=wheel, trial=trial, report=report)


def _with_slices_noted(report: Report, target: Target, machine: str) -> Report:
    """A run of a universal wheel tries one slice. The first notes the other, and a run of that ends the note."""
    notes = {
        each.machine: not_tried(f"its {each.machine} code", "Run the kit on such a Mac too.") for each in target.slices
    }
    tried = notes.pop(machine)
    others = notes.values() if len(report.trials) == 1 else ()
    return replace(report, findings=(*(each for each in report.findings if each != tried), *others))


def _find_wheel(run: Results, given: list[Path]) -> Path:
    candidates = []
    for place in given or [Path("wheels")]:
        if place.is_dir():
            candidates += sorted(path for path in place.rglob("*.whl") if path.name == run.wheel)
        elif place.is_file():
            candidates.append(place)
        elif given:
            raise BadInputError(f"{place} does not exist.", "Give the wheel that the kit was made from.")
    if not candidates:
        raise BadInputError(
            f"The results are for {run.wheel}, which is not in {', '.join(map(str, given)) or 'wheels/'}.",
            "Name it: wheelyard test --import RESULTS WHEEL",
        )
    for path in sorted(candidates, key=lambda path: path.name != run.wheel):
        if sha256_of(path) == run.sha256:
            return path
    raise BadInputError(
        f"The results are for {run.wheel} with SHA-256 {run.sha256}, and not for {', '.join(map(str, candidates))}: "
        "the SHA-256 differs.",
        "Give the wheel that the kit was made from, or export a new kit and run it.",
    )


def _tested_target(run: Results, wheel: Path) -> Target:
    target = target_of_wheel(WheelName.parse(wheel.name).platform_tags)
    machines = [(each.system.name, each.machine) for each in target.slices] if target else []
    if target is None or (run.machine.system, run.machine.machine) not in machines:
        raise BadInputError(
            f"The results come from {run.machine.system} {run.machine.machine}, which {wheel.name} is not for.",
            "Give results.json as run.py wrote it.",
        )
    return target
