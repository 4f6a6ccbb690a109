from __future__ import annotations

import json
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import WHEELYARD, Figure, run
from wheelyard.cache import Cache, fingerprint
from wheelyard.platforms.targets import BUILD_MACHINE

RIVAL = ("torch==2.13.0", "numpy>=2")
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--quiet", "--target")


def rival_packages() -> Path:
    def fill(folder: Path) -> None:
        run(*PIP_INSTALL, folder, *RIVAL)

    return Cache.from_environment().entry(f"benchmarks/torch-{fingerprint(*RIVAL, sys.version)[:8]}", fill)


def operations(scratch: Path) -> Iterator[Figure]:
    """The CPU device of the wheel that wheelyard builds, beside PyTorch on as many threads."""
    run(WHEELYARD, "build", "engine", "--no-test", "--target", BUILD_MACHINE.name, "--output", scratch / "wheels")
    run(*PIP_INSTALL, scratch / "site", *(scratch / "wheels").rglob("felloe-*.whl"))
    threads = os.environ.get("FELLOE_NUM_THREADS") or str(len(os.sched_getaffinity(0)))
    path = os.pathsep.join(map(str, [scratch / "site", rival_packages()]))
    env = {**os.environ, "PYTHONPATH": path, "FELLOE_NUM_THREADS": threads, "OMP_NUM_THREADS": threads}
    found = json.loads(run(sys.executable, "-S", "-m", "benchmarks.engine_timing", env=env))

    yield Figure(f"threads, for felloe and PyTorch {found['torch']}", int(threads), "")
    ratios: dict[str, list[float]] = {}
    for case in found["cases"]:
        ratio = case["felloe"] / case["torch"]
        ratios.setdefault(case["operation"], []).append(ratio)
        yield Figure(f"{case['operation']} {case['label']}", case["felloe"] * 1e3, "ms")
        yield Figure("  against PyTorch", ratio, "times", limit=3)
    # An operation counts once, however many shapes it has.
    mean = statistics.geometric_mean(map(statistics.geometric_mean, ratios.values()))
    yield Figure(f"geometric mean of the {len(ratios)} operations", mean, "times", limit=1.5)
    for name, taken in found["tiny"].items():
        yield Figure(f"{name} of a tiny tensor", taken * 1e6, "µs", limit=20)
