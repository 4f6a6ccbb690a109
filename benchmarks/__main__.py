from __future__ import annotations

import compileall
import sys
import tempfile
from pathlib import Path

from benchmarks import building, bundling, comparison, instructions, publishing, releases, splitting
from benchmarks.engine import figures as engine
from benchmarks.engine import java, models
from benchmarks.measure import CHECKOUT
from wheelyard.errors import suggest

BENCHMARKS = {
    "startup": building.startup,
    "warm-builds": building.warm_builds,
    "rebuilds": building.rebuilds,
    "first-run": building.first_run,
    "split-sizes": splitting.sizes,
    "split-stack": splitting.stack,
    "split-speed": splitting.speed,
    "split-scale": splitting.scale,
    "publish-scale": publishing.scale,
    "bundle-scale": bundling.scale,
    "engine": engine.operations,
    "engine-toolchains": engine.against_zig,
    "engine-product": engine.own_product,
    "engine-models": models.against_onnx_runtime,
    "engine-java": java.against_python,
    "code": instructions.against_published,
    "coverage": releases.coverage,
    "whole-release": releases.whole_release,
    "comparison": comparison.against_cibuildwheel,
}


def main(names: list[str]) -> int:
    for name in names:
        if name not in BENCHMARKS:
            sys.exit(f"Unknown benchmark {name!r}. {suggest(name, BENCHMARKS)}")
    # As an install does; an editable one may have no bytecode.
    compileall.compile_dir(CHECKOUT / "src", quiet=1)
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](Path(scratch)):
                verdict = "" if figure.limit is None else f"{'MISSES' if figure.missed else 'meets'} {figure.limit:g}"
                print(f"{figure.name:<56} {figure.value:9.3f} {figure.unit:<6} {verdict}".rstrip(), flush=True)
                missed |= figure.missed
    return int(missed)


sys.exit(main(sys.argv[1:]))
