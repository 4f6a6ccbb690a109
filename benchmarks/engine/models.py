"""Whole models at a batch of one, beside ONNX Runtime on as many threads."""

from __future__ import annotations

import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.engine.exported import SHAPES, exported
from benchmarks.engine.figures import install_felloe
from benchmarks.measure import PIP_INSTALL, Figure, run

ROUNDS = 7
LIMITS = {"resnet18.onnx": 1.5, "mobilenet_v2.onnx": 2.0}


def against_onnx_runtime(scratch: Path) -> Iterator[Figure]:
    """They take turns, each in a process of its own."""
    site = install_felloe(scratch)
    run(*PIP_INSTALL, site, "protobuf")
    threads = os.environ.get("FELLOE_NUM_THREADS") or str(len(os.sched_getaffinity(0)))
    env = {**os.environ, "PYTHONPATH": str(site), "FELLOE_NUM_THREADS": threads}
    for name, limit in LIMITS.items():
        command = sys.executable, "-m", "benchmarks.engine.one_model"
        arguments = str(exported(name)), threads, *map(str, SHAPES[name])
        rounds = [
            [
                float(word)
                for each in ("felloe", "onnxruntime")
                for word in run(*command, each, *arguments, env=env).split()
            ]
            for _ in range(ROUNDS)
        ]
        seconds, peak, _, their_peak = map(statistics.median, zip(*rounds, strict=True))
        yield Figure(f"{name} on {threads} threads", seconds * 1e3, "ms")
        yield Figure("  against ONNX Runtime", statistics.median(each[0] / each[2] for each in rounds), "times", limit)
        yield Figure("  peak memory", peak / 2**20, "MiB")
        yield Figure("  against ONNX Runtime", peak / their_peak, "times", limit=1)
