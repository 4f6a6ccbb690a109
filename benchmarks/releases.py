"""Whole releases: how much of popular projects' the targets cover, and what one costs."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import wheelyard
from benchmarks.comparison import unpack
from benchmarks.measure import WHEELYARD, Figure, median_seconds, run, seconds
from benchmarks.plain_cibuildwheel import ready_cibuildwheel
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.progress import Progress
from wheelyard.resolver.configured import configured_indexes
from wheelyard.wheel import WheelName

COVERED = ("pyyaml", "cffi", "pillow", "lxml", "aiohttp", "zstandard", "numpy", "ujson", "msgpack", "regex")


def coverage(scratch: Path) -> Iterator[Figure]:
    """A published wheel is covered if the plan of its sdist has one for its target and its Python."""
    missing = total = 0
    for name in COVERED:
        files = configured_indexes(Progress()).files(name)
        newest = max(file.version for file in files if file.wheel and not (file.version.is_prerelease or file.yanked))
        release = [file for file in files if file.version == newest]
        sdist = next(file for file in release if not file.wheel)
        plan = wheelyard.plan_wheels(files[sdist].download(sdist), targets=["*"], pythons=["all"])
        planned = {(each.target, each.file_name.split("-")[-2]) for each in plan}
        native = [file.wheel for file in release if file.wheel and file.wheel.platform_tags != ("any",)]
        left = [wheel for wheel in native if _kind(wheel) not in planned]
        yield Figure(f"{name} {newest}: of {len(native)} wheels, not covered", len(left), "wheels")
        missing, total = missing + len(left), total + len(native)
    yield Figure(f"of all {total}, not covered", 100 * missing / total, "%", limit=15)


def _kind(wheel: WheelName) -> tuple[str | None, str]:
    target = target_of_wheel(wheel.platform_tags)
    return target.name if target else None, wheel.abi_tags[0]


def whole_release(scratch: Path) -> Iterator[Figure]:
    project, output = unpack("markupsafe", scratch / "sdist").folder, scratch / "wheels"
    options = ["--target=*", "--python=all", "--no-test", "--no-cache", f"--output={output}"]
    release = partial(run, WHEELYARD, "build", project, *options)
    # It fetches the tools.
    release()
    shutil.rmtree(output)
    with ready_cibuildwheel(scratch, ["x86_64"]) as cibuildwheel:
        one = partial(cibuildwheel.build, project, "x86_64", scratch / "native", with_openblas=False)
        theirs, ours = median_seconds({"one": one})["one"], seconds(release)
    count = len([*output.glob("*.whl")])
    yield Figure("cibuildwheel, one native wheel of markupsafe", theirs, "s")
    yield Figure(f"wheelyard, all {count} wheels", ours, "s")
    yield Figure("  for each wheel, against cibuildwheel", ours / count / theirs, "times", limit=0.2)
