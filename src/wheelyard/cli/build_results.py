"""What `build` shows when its jobs have ended."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from wheelyard import BuildResult
from wheelyard.cli import common
from wheelyard.cli.grid import describe_places, show_grid
from wheelyard.cli.screen import Screen, plain
from wheelyard.report import SDIST
from wheelyard.sizes import format_size

# Among many jobs. Each is some dozens of lines.
_MOST_FAILURES_SHOWN = 3


def show_failures(screen: Screen, results: Sequence[BuildResult]) -> None:
    """Of many jobs, the first to fail in a step stands for those that failed there with much the same words."""
    is_brief = screen.is_brief_for(results)
    groups: dict[object, list[BuildResult]] = {}
    for number, result in enumerate(results):
        if result.error and result.log:
            groups.setdefault((result.failed_step, _gist(result)) if is_brief else number, []).append(result)
    for number, (first, *others) in enumerate(groups.values()):
        heading = f"{_label(first, with_python=_has_siblings(first, results))} failed in {_step(first)}"
        screen.note("")
        if first.error and first.log and (not is_brief or number < _MOST_FAILURES_SHOWN):
            common.show_error(screen, first.error, heading)
            screen.note(f"Files of the job: {first.log.parent}\nFull log: {first.log}")
        elif first.error:
            screen.error(heading, f"{first.error.cause.splitlines()[0]}\nFull log: {first.log}")
        if others:
            places = describe_places((_label(each), each.python) for each in others)
            screen.note(f"{len(others)} more failed in the same way, with their logs beside that one: {places}")


def show_results(screen: Screen, results: Sequence[BuildResult], output: Path) -> None:
    in_grid = {(each.target, each.python): each for each in results if not each.cuda and each.target != SDIST}
    if not screen.is_brief_for(in_grid):
        in_grid = {}
    if rest := [each for each in results if each.cuda or (each.target, each.python) not in in_grid]:
        screen.table(("target", "file", "size", "evidence", "time"), (_row(each, results, output) for each in rest))
    if not in_grid:
        return
    if rest:
        screen.result("")
    show_grid(screen, {place: _cell(each) for place, each in in_grid.items()})
    sizes = {each.wheel: each.report.size for each in in_grid.values() if each.report}
    reused, failed = (sum(bool(getattr(each, name)) for each in in_grid.values()) for name in ("reused", "error"))
    screen.result(
        f"\n{len(sizes)} wheels in {output}, {format_size(sum(sizes.values()))}. "
        f"Of {len(in_grid)} jobs, {failed} failed and {reused} were reused."
    )


def _cell(result: BuildResult) -> str | Text:
    if not result.report:
        return plain("FAILED", "bold red")
    built_for = result.report.inputs.python if result.report.inputs else result.python
    # A shared wheel's evidence may be from another Python.
    return result.report.evidence if built_for == result.python else f"as {built_for}"


def _gist(result: BuildResult) -> str:
    """The error's lines that tell what went wrong, less the paths and numbers that differ from job to job."""
    lines = (result.error.cause if result.error else "").splitlines()
    telling = [line for line in lines[1:] if re.search(r"(?i)error\b.*:", line)][:1] or lines[:1] + lines[-1:]
    return re.sub(r"\S*[/\\]\S*|\d+t?", "", "\n".join(telling).replace(result.target, ""))


def _has_siblings(result: BuildResult, results: Sequence[BuildResult]) -> bool:
    return any(each.target == result.target and each.python != result.python for each in results)


def _label(result: BuildResult, *, with_python: bool = False) -> str:
    return " ".join(filter(None, [result.target, result.python if with_python else None, result.cuda]))


def _step(result: BuildResult) -> str:
    return result.failed_step or "delivery"


def _row(result: BuildResult, results: Sequence[BuildResult], output: Path) -> tuple[str, ...]:
    label = _label(result, with_python=_has_siblings(result, results))
    seconds = f"{result.seconds:.1f} s" + (", reused" if result.reused else "")
    if (report := result.report) and result.wheel:
        evidence = f"{report.evidence}, GPU code {report.gpu_evidence}" if report.gpu_evidence else report.evidence
        file = str(output / result.wheel.relative_to(output.resolve()))
        return label, file, format_size(report.size), evidence, seconds
    return label, f"FAILED in {_step(result)}", "-", "-", seconds
