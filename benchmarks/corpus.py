"""Build and smoke-test the corpus, and write its tables in docs/status.md: `nox -s corpus [-- NAME... -t TARGET]`."""

from __future__ import annotations

import argparse
import re
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import tomli_w

import wheelyard
from benchmarks.debian_sources import copy_recipes
from benchmarks.measure import CHECKOUT
from benchmarks.sdists import CORPUS, POPULAR, Sdist
from wheelyard.files import write_text
from wheelyard.platforms.targets import find_targets

PAGE, OUTPUT = CHECKOUT / "docs/status.md", CHECKOUT / "dist/corpus"
RAN, BUILT, NOT_TRIED = "ran", "built", "not tried"

Results = dict[tuple[str, str], str]


@dataclass(frozen=True, kw_only=True)
class Table:
    projects: Mapping[str, Sdist]
    # The fewest projects that must be built, and that must run.
    goals: Mapping[str, tuple[int, int]]
    # The heading of the column that tells how a project is built.
    how: str

    def read(self) -> Results:
        lines = self._pattern.findall(PAGE.read_text(encoding="utf-8"))[0].splitlines()[2:]
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
        return {(row[0].split()[0], key): cell for row in rows for key, cell in zip(self.goals, row[2:], strict=True)}

    def write(self, results: Results) -> None:
        rows = [["project", self.how, *self.goals], ["---"] * (2 + len(self.goals))]
        for name, sdist in self.projects.items():
            config = "".join(f"<br>`{line}`" for line in sdist.config.splitlines())
            cells = (results.get((name, target), NOT_TRIED) for target in self.goals)
            rows.append([f"{name} {sdist.version}", f"{sdist.backend}; {sdist.language}{config}", *cells])
        text = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        write_text(PAGE, self._pattern.sub(lambda _: text, PAGE.read_text(encoding="utf-8")))

    @property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?m)^\| project \| {self.how} \|.*\n(?:\|.*\n)*")


TABLES = (
    Table(
        projects=CORPUS,
        how="built with",
        goals={
            "linux-x86_64": (12, 12),
            "linux-aarch64": (12, 12),
            "linux-ppc64le": (12, 0),
            "windows-amd64": (9, 9),
            "macos-arm64": (9, 0),
        },
    ),
    Table(
        projects=POPULAR,
        how="built with, and config",
        goals={"linux-aarch64": (22, 22), "windows-amd64": (12, 12), "macos-arm64": (12, 0)},
    ),
)


def try_project(sdist: Sdist, column: str, output: Path) -> str:
    """The table's cell: how far it got, and why no further."""
    target = sdist.linux if sdist.linux and column.startswith("linux") else column
    with tempfile.TemporaryDirectory() as harness:
        config = Path(harness, "config.toml")
        config.write_text(sdist.config, encoding="utf-8")
        copy_recipes(sdist.config, Path(harness))
        (result,) = wheelyard.build_wheels(
            sdist.download(), targets=[target], pythons=["3.11"], config=config, output=output, test=False
        )
        if result.error or not result.wheel:
            print(f"{sdist.name}, {target}: {result.error}\nsee {result.log}", file=sys.stderr)
            return f"no: {sdist.causes.get(target) or _cause(result.error, result.failed_step)}"
        if sdist.name in POPULAR and (lost := _lost_modules(sdist, result.wheel)):
            return f"no: loses {', '.join(lost)}"
        outcome = _smoke_test(sdist, result.wheel, Path(harness))
        if outcome == RAN and sdist.suite and target.startswith("linux"):
            outcome = _run_suite(sdist, result.wheel, Path(harness))
    return outcome if target == column else f"{outcome}, for {target}"


def _lost_modules(sdist: Sdist, wheel: Path) -> list[str]:
    release = sdist.published or sdist.name
    found = wheelyard.compare_wheels([wheel], f"{release}=={sdist.version}", accept=sdist.accept).differences
    return [each.id.partition(":")[2] for each in found if each.kind == "module" and each.lost and not each.accepted]


def _smoke_test(sdist: Sdist, wheel: Path, harness: Path) -> str:
    # An empty project, so that the smoke test takes the place of the sdist's own test settings.
    (harness / "pyproject.toml").touch()
    try:
        wheelyard.check_wheel(wheel, command=f'python -c "{sdist.smoke}"', project=harness, python="3.11")
    except wheelyard.MissingPrerequisiteError as error:
        return f"{BUILT}: {lacking[0]}" if (lacking := re.match(r"\S+ has no wheel", error.cause)) else BUILT
    except wheelyard.CheckFailedError as error:
        print(f"{wheel.name}: {error}", file=sys.stderr)
        return "no: its smoke test fails"
    return RAN


def _run_suite(sdist: Sdist, wheel: Path, harness: Path) -> str:
    with tarfile.open(sdist.download()) as archive:
        members = [each.replace(name=each.name.partition("/")[2]) for each in archive]
        archive.extractall(harness, [each for each in members if each.name.startswith("tests/")], filter="data")
    settings = {"test-requires": ["pytest", "hypothesis"], "test-timeout": 7200}
    settings |= {"test-sources": ["tests"]} if (harness / "tests").exists() else {}
    (harness / "pyproject.toml").write_text(tomli_w.dumps({"tool": {"wheelyard": settings}}), encoding="utf-8")
    lines = _Lines()
    try:
        command = f"python -m pytest -q {sdist.suite}"
        wheelyard.check_wheel(wheel, command=command, project=harness, python="3.11", progress=lines)
    except wheelyard.CheckFailedError as error:
        print(f"{wheel.name}: {error}", file=sys.stderr)
        return "no: its own tests fail"
    return f"{RAN}, with {re.findall(r'([0-9]+) passed', lines.text)[-1]} of its own tests"


class _Lines(wheelyard.Progress):
    text = ""

    def output(self, job: str, line: str) -> None:
        self.text += f"{line}\n"


def _cause(error: wheelyard.WheelyardError | None, step: str | None) -> str:
    if error and error.cause.startswith("conda-forge has no"):
        return "the mirror lacks a library"
    named = re.match(r"(?:It may be this: )?The build (needs .*?), which", (error and error.mend) or "")
    return named[1] if named else f"fails in {step}"


def _misses_a_goal(table: Table) -> bool:
    missed, results = False, table.read()
    for target, goal in table.goals.items():
        column = [results.get((name, target), "") for name in table.projects]
        built, ran = (sum(cell.startswith(words) for cell in column) for words in ((RAN, BUILT), RAN))
        missed |= (short := built < goal[0] or ran < goal[1])
        verdict = f": MISSES {goal[0]} and {goal[1]}" if short else ""
        print(f"{target:<14} of {len(column)}, built {built}, ran {ran}{verdict}")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="nox -s corpus --", description="Cells that are not run again keep their text."
    )
    parser.add_argument("names", nargs="*", choices=[*CORPUS, *POPULAR, []], metavar="NAME")
    parser.add_argument("--target", "-t", action="append", default=[])
    parser.add_argument("--jobs", "-j", type=int, default=2)
    options = parser.parse_args()
    cells = [
        (table, sdist, target.name)
        for name in options.names or [*CORPUS, *POPULAR]
        for table in TABLES
        if (sdist := table.projects.get(name))
        for target in find_targets(options.target or sdist.targets or table.goals)
        if target.name in table.goals
    ]
    with ThreadPoolExecutor(options.jobs) as pool:
        running = {
            pool.submit(try_project, sdist, target, OUTPUT): (table, sdist, target) for table, sdist, target in cells
        }
        # The whole run takes hours, so each result is kept as it comes.
        for done in as_completed(running):
            table, sdist, target = running[done]
            print(f"{sdist.name:<22} {target:<14} {done.result()}", flush=True)
            table.write(table.read() | {(sdist.name, target): done.result()})
    return int(sum(map(_misses_a_goal, TABLES)) > 0)


if __name__ == "__main__":
    sys.exit(main())
