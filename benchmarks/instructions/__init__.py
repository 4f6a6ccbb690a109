"""The code that wheelyard makes, in instructions beside that of the published wheels: docs/performance.md."""

from __future__ import annotations

import json
import os
import re
import shutil
import statistics
import sys
import tomllib
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import PIP_INSTALL, Figure, build_wheel, run
from benchmarks.sdists import download_pinned

WORKLOADS = Path(__file__).with_name("workloads.py")


@dataclass(frozen=True, kw_only=True)
class Project:
    name: str
    version: str
    # The SHA-256 of each.
    sdist: str
    wheel: str
    needs: Sequence[str] = ()
    most_kilobytes: int | None = None


_TABLES = tomllib.loads(Path(__file__).with_name("projects.toml").read_text(encoding="utf-8"))
PROJECTS = {name: Project(name=name, **table) for name, table in _TABLES.items()}


def against_published(scratch: Path) -> Iterator[Figure]:
    if not shutil.which("valgrind"):
        sys.exit("The benchmark `code` counts instructions with valgrind, which is missing: apt-get install valgrind")
    if sys.version_info[:2] != (3, 11):
        sys.exit("The benchmark `code` runs wheels for CPython 3.11: nox --force-python 3.11 -s bench -- code")
    means = []
    for project in PROJECTS.values():
        folder = scratch / project.name
        theirs = download_pinned(project.name, project.version, project.wheel)
        sdist = download_pinned(project.name, project.version, project.sdist)
        ours = build_wheel(sdist, folder / "wheels", "--python", "3.11")
        ratios = []
        for workload, (count, published) in compare_wheels(project, ours, theirs, folder).items():
            ratios.append(count / published)
            yield Figure(f"{project.name} {project.version}, {workload}", count / 1e6, "M")
            yield Figure("  against the published wheel", ratios[-1], "times")
        # A project counts once, however many workloads it has.
        means.append(statistics.geometric_mean(ratios))
        if project.most_kilobytes:
            yield Figure(f"{project.name}'s wheel", ours.stat().st_size / 1e3, "kB", limit=project.most_kilobytes)
            yield Figure("  the published one", theirs.stat().st_size / 1e3, "kB")
    yield Figure(f"geometric mean of the {len(means)} projects", statistics.geometric_mean(means), "times", limit=1.03)


def compare_wheels(project: Project, ours: Path, theirs: Path, folder: Path) -> dict[str, tuple[int, int]]:
    """Each workload's instructions in the two wheels, which must give the same results."""
    if project.needs:
        run(*PIP_INSTALL, folder / "needs", *project.needs)
    (counts, results), (published, expected) = (_count(project, wheel, folder) for wheel in (ours, theirs))
    if results != expected:
        sys.exit(f"{ours.name} and the published wheel give different results: {results} and {expected}.")
    return {workload: (counts[workload], published[workload]) for workload in counts}


def _count(project: Project, wheel: Path, folder: Path) -> tuple[dict[str, int], dict[str, int]]:
    """The instructions of each workload, and the digest of its result."""
    # Both wheels run from one path, as its length moves the heap.
    site = folder / "site"
    shutil.rmtree(site, ignore_errors=True)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    env = {"PATH": os.environ["PATH"], "PYTHONHASHSEED": "0", "PYTHONPATH": f"{site}{os.pathsep}{folder / 'needs'}"}
    valgrind = ["valgrind", "--tool=callgrind", "--dump-before=getppid", "--callgrind-out-file=counts"]
    results = json.loads(run(*valgrind, sys.executable, "-S", WORKLOADS, project.name, cwd=site, env=env))
    if len(list(site.glob("counts.*"))) != 2 * len(results):
        sys.exit(f"valgrind did not write one count before and one after each of {project.name}'s workloads.")
    parts = {workload: site / f"counts.{2 * number}" for number, workload in enumerate(results, start=1)}
    totals = {workload: re.findall(rb"(?m)^totals: (\d+)", part.read_bytes()) for workload, part in parts.items()}
    return {workload: int(total) for workload, (total,) in totals.items()}, results
