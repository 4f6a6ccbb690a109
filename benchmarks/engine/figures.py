from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.engine.cases import CASES, ROUNDS
from benchmarks.measure import CHECKOUT, PIP_INSTALL, Figure, build_wheel, run
from wheelyard.cache import Cache, fingerprint

RIVAL = ("torch==2.13.0", "numpy>=2")


def rival_packages() -> Path:
    def fill(folder: Path) -> None:
        run(*PIP_INSTALL, folder, *RIVAL)

    return Cache.from_environment().entry(f"benchmarks/torch-{fingerprint(*RIVAL, sys.version)[:8]}", fill)


def operations(scratch: Path) -> Iterator[Figure]:
    """The CPU device of the wheel that wheelyard builds, beside PyTorch on as many threads."""
    site = install_felloe(scratch)
    threads = os.environ.get("FELLOE_NUM_THREADS") or str(len(os.sched_getaffinity(0)))
    path = os.pathsep.join(map(str, [site, rival_packages()]))
    env = {**os.environ, "PYTHONPATH": path, "FELLOE_NUM_THREADS": threads, "OMP_NUM_THREADS": threads}
    found = json.loads(run(sys.executable, "-S", "-m", "benchmarks.engine.beside_torch", env=env))

    yield Figure(f"threads, for felloe and PyTorch {found['torch']}", int(threads), "")
    ratios: dict[str, list[float]] = {}
    for case in found["cases"]:
        ratio = case["felloe"] / case["torch"]
        ratios.setdefault(case["operation"], []).append(ratio)
        yield Figure(f"{case['operation']} {case['label']}", case["felloe"] * 1e3, "ms")
        yield Figure("  against PyTorch", ratio, "times", limit=3)
    yield _mean(ratios, limit=1.5)
    for name, taken in found["tiny"].items():
        yield Figure(f"{name} of a tiny tensor", taken * 1e6, "µs", limit=20)


def against_zig(scratch: Path) -> Iterator[Figure]:
    """The CPU device as the default toolchain builds it, beside zig's. They take turns, each in its own process."""
    ratios: dict[str, list[float]] = {}
    with _timer(scratch / "default") as default, _timer(scratch / "zig", "--toolchain", "zig") as zig:
        for number, (name, label, _, _) in enumerate(CASES):
            for operation in (name, f"{name}_backward"):
                ratio = statistics.median(default(number, operation) / zig(number, operation) for _ in range(ROUNDS))
                ratios.setdefault(operation, []).append(ratio)
                yield Figure(f"{operation} {label}", ratio, "times")
    yield _mean(ratios, limit=1)


def own_product(scratch: Path) -> Iterator[Figure]:
    """Convolution on felloe's own matrix product, beside OpenBLAS's. They take turns, each in its own process."""
    ratios: dict[str, list[float]] = {}
    builtin = "-Ccmake.define.FELLOE_BLAS=builtin"
    with _timer(scratch / "builtin", builtin) as own, _timer(scratch / "openblas") as openblas:
        for number, (name, label, _, _) in enumerate(CASES):
            for operation in (name, f"{name}_backward") if name == "conv2d" else ():
                ratio = statistics.median(own(number, operation) / openblas(number, operation) for _ in range(ROUNDS))
                ratios.setdefault(operation, []).append(ratio)
                yield Figure(f"{operation} {label}", ratio, "times")
    yield _mean(ratios, limit=1.25)


def install_felloe(folder: Path, *options: str) -> Path:
    run(*PIP_INSTALL, folder / "site", build_wheel(CHECKOUT / "engine", folder / "wheels", *options))
    return folder / "site"


@contextmanager
def _timer(folder: Path, *options: str) -> Iterator[Callable[[int, str], float]]:
    env = {**os.environ, "PYTHONPATH": str(install_felloe(folder, *options))}
    command, pipe = [sys.executable, "-S", "-m", "benchmarks.engine.one_build"], subprocess.PIPE
    with subprocess.Popen(command, cwd=CHECKOUT, env=env, stdin=pipe, stdout=pipe, text=True) as process:

        def seconds(case: int, operation: str) -> float:
            assert process.stdin and process.stdout
            print(case, operation, file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"The {folder.name} build failed in {operation}."))

        yield seconds


def _mean(ratios: dict[str, list[float]], *, limit: float) -> Figure:
    # An operation counts once, however many shapes it has.
    mean = statistics.geometric_mean(map(statistics.geometric_mean, ratios.values()))
    return Figure(f"geometric mean of the {len(ratios)} operations", mean, "times", limit=limit)
