"""wheelyard beside plain cibuildwheel, on the same sources: docs/performance.md."""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.comparison_page import (
    ALL,
    CIBUILDWHEEL,
    FIRST_RUN,
    OURS,
    Times,
    ratio_figures,
    seconds_limit,
    write_page,
)
from benchmarks.measure import CHECKOUT, WHEELYARD, Figure, run, seconds
from benchmarks.plain_cibuildwheel import MACHINES, Cibuildwheel, ready_cibuildwheel
from benchmarks.sdists import CORPUS
from wheelyard.platforms.targets import MAIN_TARGETS
from wheelyard.project.sources.listing import plain_files

CPP_PROJECT = "ujson"
# There the two tools are closer than one run can tell.
X86_64_ROUNDS = 5


@dataclass(frozen=True)
class Subject:
    name: str
    folder: Path
    is_cpp: bool = False
    needs_openblas: bool = False


def against_cibuildwheel(scratch: Path) -> Iterator[Figure]:
    subjects = [unpack(CPP_PROJECT, scratch / "sdist"), _copy_felloe(scratch / "felloe")]
    with ready_cibuildwheel(scratch, MACHINES) as cibuildwheel:
        for subject in subjects:
            # Fetches the tools and compiles zig's runtimes for macOS and Windows, as the images are ready too.
            _wheelyard(subject, ALL, scratch / "warm-up", cached=True)
        yield from compare(subjects, cibuildwheel, scratch, CHECKOUT / "docs")


def compare(subjects: list[Subject], cibuildwheel: Cibuildwheel, scratch: Path, docs: Path) -> Iterator[Figure]:
    """A failed build costs only its own figure, and the page is written after each."""
    builds: dict[tuple[str, str, str], Callable[[Path], None]] = {}
    for subject in subjects:
        for machine in MACHINES:
            builds[subject.name, OURS, machine] = partial(_wheelyard, subject, machine)
            builds[subject.name, CIBUILDWHEEL, machine] = partial(
                cibuildwheel.build, subject.folder, machine, with_openblas=subject.needs_openblas
            )
        builds[subject.name, OURS, ALL] = partial(_wheelyard, subject, ALL)
        caches = tempfile.mkdtemp(dir=scratch)
        empty = {"XDG_CACHE_HOME": caches, "WHEELYARD_CACHE_DIR": f"{caches}/own"}
        builds[subject.name, FIRST_RUN, "aarch64"] = partial(_wheelyard, subject, "aarch64", env=empty)

    projects = {subject.name: subject.is_cpp for subject in subjects}
    with_openblas = {subject.name for subject in subjects if subject.needs_openblas}
    times: Times = {}
    failed = []
    # Loading the images has left much to write, which would slow the first builds.
    os.sync()
    runs: dict[tuple[str, str, str], list[float]] = {}
    for key in [*builds, *[key for key in builds if key[2] == "x86_64"] * (X86_64_ROUNDS - 1)]:
        name, output = ", ".join(key), Path(tempfile.mkdtemp(dir=scratch))
        try:
            taken = seconds(partial(builds[key], output))
            _check_wheels(output, len(MAIN_TARGETS) if key[2] == ALL else 1, key[0] in with_openblas)
        except SystemExit as failure:
            print(failure, file=sys.stderr, flush=True)
            failed.append(name)
            continue
        runs.setdefault(key, []).append(taken)
        times[key] = statistics.median(runs[key])
        write_page(docs, projects, times)
        yield Figure(name, taken, "s", seconds_limit(projects[key[0]], key[1]))
    for project, is_cpp in projects.items():
        yield from ratio_figures(project, is_cpp, times)
    if failed:
        sys.exit(f"These builds failed, as shown above: {'; '.join(dict.fromkeys(failed))}.")


def _wheelyard(
    subject: Subject, target: str, output: Path, *, cached: bool = False, env: Mapping[str, str] | None = None
) -> None:
    options = ["--builder=cross", "--python=3.11", "--no-test", *([] if cached else ["--no-cache"])]
    options += [f"--target={target}", f"--output={output}"]
    run(WHEELYARD, "build", subject.folder, *options, env={**os.environ, **(env or {})})


def _check_wheels(output: Path, count: int, needs_openblas: bool) -> None:
    wheels = list(output.glob("*.whl"))
    if len(wheels) != count:
        sys.exit(f"The build made {len(wheels)} wheels, not {count}.")
    for wheel in wheels if needs_openblas else ():
        with zipfile.ZipFile(wheel) as archive:
            if not any("scipy_openblas" in member for member in archive.namelist()):
                sys.exit(f"{wheel.name} lacks OpenBLAS, so its build did less than the other.")


def unpack(name: str, folder: Path) -> Subject:
    with tarfile.open(CORPUS[name].download()) as archive:
        archive.extractall(folder, filter="data")
    (project,) = folder.iterdir()
    return Subject(f"{name} {CORPUS[name].version}", project, is_cpp=True)


def _copy_felloe(folder: Path) -> Subject:
    """Alone, so that neither tool copies the rest of the checkout."""
    for path in plain_files(CHECKOUT / "engine"):
        copy = folder / path.relative_to(CHECKOUT / "engine")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    return Subject("felloe", folder, needs_openblas=True)
