"""python -m benchmarks.engine.one_model felloe|onnxruntime MODEL THREADS SIZE...: prints seconds a run, and peak bytes.

Both are given a NumPy array, so that NumPy counts in the memory of both.
"""

from __future__ import annotations

import re
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy

RUNS = 50


def runner(library: str, path: str, threads: int, x: object) -> Callable[[], object]:
    if library == "felloe":
        import felloe

        model, cpu = felloe.load_onnx(path), felloe.device("cpu")
        inputs = dict.fromkeys(model.inputs, x)
        return lambda: model.run(inputs, cpu)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    inputs = {session.get_inputs()[0].name: x}
    return lambda: session.run(None, inputs)


def main(library: str, path: str, threads: str, *sizes: str) -> None:
    x = numpy.random.default_rng(0).standard_normal([1, *map(int, sizes)], "float32")
    times = timeit.repeat(runner(library, path, int(threads), x), number=1, repeat=RUNS)
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(statistics.median(times), 1024 * int(peak))


if __name__ == "__main__":
    main(*sys.argv[1:])
