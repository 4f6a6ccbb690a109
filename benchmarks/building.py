from __future__ import annotations

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import CHECKOUT, WHEELYARD, Figure, median_seconds, run, seconds
from wheelyard.platforms.targets import BUILD_MACHINE, MAIN_TARGETS


def startup(scratch: Path) -> Iterator[Figure]:
    times = median_seconds({"help": partial(run, WHEELYARD, "--help")}, rounds=15)
    yield Figure("wheelyard --help", times["help"], "s", limit=0.3)


def warm_builds(scratch: Path) -> Iterator[Figure]:
    build = partial(run, WHEELYARD, "build", "engine", "--no-test", "--no-cache", "--output", scratch, "--target")
    times = median_seconds({target.name: partial(build, target.name) for target in MAIN_TARGETS})
    for name, taken in times.items():
        yield Figure(f"warm build, {name}", taken, "s")
        if name != BUILD_MACHINE.name:
            yield Figure(f"  against {BUILD_MACHINE.name}", taken / times[BUILD_MACHINE.name], "times", limit=1.25)


def rebuilds(scratch: Path) -> Iterator[Figure]:
    engine = shutil.copytree(CHECKOUT / "engine", scratch / "engine")
    build = partial(run, WHEELYARD, "build", engine, "--target", BUILD_MACHINE.name, "--output", scratch / "wheels")

    def change_one_file() -> None:
        with (engine / "core/softmax.c").open("a", encoding="utf-8") as file:
            # Exported, or the linker would drop it and make the same library.
            file.write(f'__attribute__((visibility("default"))) int felloe_edit_{uuid.uuid4().hex} = 1;\n')
        build("--no-test")

    times = median_seconds({"cold": partial(build, "--no-test", "--no-cache"), "changed": change_one_file})
    yield Figure("build with --no-cache", times["cold"], "s")
    yield Figure("rebuild after a change of one file", times["changed"], "s")
    yield Figure("  against --no-cache", times["changed"] / times["cold"], "times")
    yield Figure("unchanged rebuild, of a tested wheel", median_seconds({"same": build})["same"], "s", limit=2)


def first_run(scratch: Path) -> Iterator[Figure]:
    """The README's first command, in a new clone of HEAD, with every cache empty."""
    run("git", "clone", "--quiet", CHECKOUT, scratch / "clone")
    run(sys.executable, "-m", "venv", scratch / "venv")
    env = {
        **os.environ,
        "PATH": os.pathsep.join([str(scratch / "venv/bin"), os.defpath]),
        "XDG_CACHE_HOME": str(scratch / "caches"),
        "WHEELYARD_CACHE_DIR": str(scratch / "caches/wheelyard"),
    }
    command = partial(run, "sh", "-c", "pip install nox && nox -s build-aarch64", cwd=scratch / "clone", env=env)
    yield Figure("first run of build-aarch64, with tests", seconds(command), "s", limit=120)
