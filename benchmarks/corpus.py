"""Build and smoke-test the corpus, and write its table in docs/status.md: `nox -s corpus [-- NAME... -t TARGET]`."""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import wheelyard
from benchmarks.measure import CHECKOUT
from benchmarks.sdists import CORPUS, Sdist
from wheelyard.files import write_text
from wheelyard.platforms.targets import find_targets

PAGE = CHECKOUT / "docs/status.md"
# The fewest projects that must be built, and that must run.
GOALS = {
    "linux-x86_64": (12, 12),
    "linux-aarch64": (12, 12),
    "linux-ppc64le": (12, 0),
    "windows-amd64": (9, 9),
    "macos-arm64": (9, 0),
}
RAN, BUILT = "ran", "built"
_TABLE = re.compile(r"(?m)^\| project \| built with \|.*\n(?:\|.*\n)*")

Results = dict[tuple[str, str], str]


def try_project(sdist: Sdist, target: str, output: Path) -> str:
    """The table's cell: how far it got, and why no further."""
    (result,) = wheelyard.build_wheels(
        sdist.download(), targets=[target], pythons=["3.11"], output=output, test=False, cache=False
    )
    if result.error or not result.wheel:
        print(f"{sdist.name}, {target}: see {result.log}", file=sys.stderr)
        return f"no: {_cause(result.error, result.failed_step)}"
    with tempfile.TemporaryDirectory() as harness:
        # An empty project, so that the smoke test takes the place of the sdist's own test settings.
        Path(harness, "pyproject.toml").touch()
        try:
            wheelyard.check_wheel(result.wheel, command=f'python -c "{sdist.smoke}"', project=harness, python="3.11")
        except wheelyard.MissingPrerequisiteError as error:
            return f"{BUILT}: {lacking[0]}" if (lacking := re.match(r"\S+ has no wheel", error.cause)) else BUILT
        except wheelyard.CheckFailedError as error:
            print(f"{sdist.name}, {target}: {error}", file=sys.stderr)
            return "no: its smoke test fails"
    return RAN


def _cause(error: wheelyard.WheelyardError | None, step: str | None) -> str:
    named = re.match(r"The build (needs .*?), which", (error and error.mend) or "")
    return named[1] if named else f"fails in {step}"


def read_results() -> Results:
    table = _TABLE.search(PAGE.read_text(encoding="utf-8"))
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in (table[0] if table else "").splitlines()[2:]]
    return {(row[0].split()[0], target): cell for row in rows for target, cell in zip(GOALS, row[2:], strict=True)}


def write_results(results: Results) -> None:
    rows = [["project", "built with", *GOALS], ["---"] * (2 + len(GOALS))]
    for name, sdist in CORPUS.items():
        cells = (results.get((name, target), "not tried") for target in GOALS)
        rows.append([f"{name} {sdist.version}", f"{sdist.backend}; {sdist.language}", *cells])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    write_text(PAGE, _TABLE.sub(lambda _: table, PAGE.read_text(encoding="utf-8")))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="nox -s corpus --", description="Cells that are not run again keep their text."
    )
    parser.add_argument("names", nargs="*", choices=[*CORPUS, []], metavar="NAME")
    parser.add_argument("--target", "-t", action="append", default=[])
    options = parser.parse_args()
    targets = [target.name for target in find_targets(options.target or GOALS) if target.name in GOALS]
    results, cells = read_results(), [(name, target) for name in options.names or CORPUS for target in targets]

    def run(name: str, target: str) -> str:
        outcome = try_project(CORPUS[name], target, CHECKOUT / "dist/corpus")
        print(f"{name:<22} {target:<14} {outcome}", flush=True)
        return outcome

    with ThreadPoolExecutor(2) as pool:
        results.update(zip(cells, pool.map(run, *zip(*cells, strict=True)), strict=True))
    write_results(results)
    missed = False
    for target, goal in GOALS.items():
        column = [results.get((name, target), "") for name in CORPUS]
        built, ran = sum(cell.startswith((RAN, BUILT)) for cell in column), column.count(RAN)
        missed |= (short := built < goal[0] or ran < goal[1])
        print(f"{target:<14} built {built}, ran {ran}" + (f": MISSES {goal[0]} and {goal[1]}" if short else ""))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
