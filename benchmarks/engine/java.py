"""felloe's Java API by JMH, beside its Python API on the same native libraries."""

from __future__ import annotations

import json
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.jvm.maven import Maven
from tools.jvm.projects import build_tests, write_repository

from benchmarks.engine.figures import install_felloe
from benchmarks.measure import Figure, run
from wheelyard.workspace import open_workspace

ROUNDS = 7
# As Calls.largeConvolution, and timed as JMH is told to: one second to warm up, and the mean of the next two.
_IN_PYTHON = """
import array, random, time, felloe
normal = lambda count: array.array("f", (random.gauss(0, 1) for _ in range(count)))
cpu = felloe.device("cpu")
x, w = felloe.tensor(normal(8 * 64 * 56 * 56), (8, 64, 56, 56)), felloe.tensor(normal(64 * 64 * 9), (64, 64, 3, 3))
for seconds in (1, 2):
    started, calls = time.perf_counter(), 0
    while (taken := time.perf_counter() - started) < seconds:
        cpu.conv2d(x, w, 1, 1)
        calls += 1
print(1e6 * taken / calls)
"""


def against_python(scratch: Path) -> Iterator[Figure]:
    env = {**os.environ, "PYTHONPATH": str(install_felloe(scratch)), "FELLOE_CACHE_DIR": str(scratch / "unpacked")}
    with open_workspace("benchmarks") as workspace:
        maven = Maven(workspace)
        (jar,) = write_repository(maven, [scratch / "wheels"], scratch / "maven")
        class_path = f"{build_tests(maven, (scratch / 'maven').as_uri())}{os.pathsep}{jar.path}"

        def jmh(pattern: str, warm: int, measured: int) -> dict[str, float]:
            options = f"-f 1 -wi {warm} -w 1s -i {measured} -r 1s -foe true -rf json -rff jmh.json".split()
            run(maven.java, "-cp", class_path, "org.openjdk.jmh.Main", pattern, *options, cwd=scratch, env=env)
            results = json.loads((scratch / "jmh.json").read_bytes())
            return {each["benchmark"].rpartition(".")[2]: each["primaryMetric"]["score"] for each in results}

        for name, taken in jmh("tiny", 3, 5).items():
            yield Figure(name, taken, "µs", limit=10)
        pairs = [
            (jmh("large", 1, 2)["largeConvolution"], float(run(sys.executable, "-S", "-c", _IN_PYTHON, env=env)))
            for _ in range(ROUNDS)
        ]
    yield Figure("conv2d 8x64x56x56, 64 of 3x3, from Java", statistics.median(java for java, _ in pairs) / 1e3, "ms")
    yield Figure("  against Python", statistics.median(java / python for java, python in pairs), "times", limit=1.05)
