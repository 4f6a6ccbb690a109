"""Bundling many small dependencies from a folder, through the command."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import WHEELYARD, Figure
from wheelyard.process import Command

SMALL, LARGE = 200, 2000


def scale(scratch: Path) -> Iterator[Figure]:
    for shape in ("fan", "chain"):
        indexes = {count: _fill(scratch / f"{shape}-{count}", shape, count) for count in (SMALL, LARGE)}
        # The sizes take turns, so that a change in the machine's speed hits both.
        rounds = [{count: _bundle(index, count) for count, index in indexes.items()} for _ in range(3)]
        small, large = (statistics.median(each[count][0] for each in rounds) for count in indexes)
        peak = max(each[LARGE][1] for each in rounds)
        yield Figure(f"bundle, a {shape} of {SMALL}", small, "CPU s")
        yield Figure(f"bundle, a {shape} of {LARGE:,}", large, "CPU s")
        yield Figure(f"bundle, a {shape} of {LARGE:,} against {SMALL}", large / small, "times", limit=LARGE / SMALL)
        yield Figure(f"bundle, a {shape} of {LARGE:,}, peak memory", peak, "MB", limit=150)


def _bundle(index: Path, count: int) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MB."""
    output = index.with_name(f"{index.name}-bundle")
    command: Command = [WHEELYARD, "bundle", "p0", "--index", index, "--target", "linux-x86_64", "--output", output]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status or len(list(output.glob("wheels/*"))) != count + 1:
        sys.exit(f"{command} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 10**6


def _fill(folder: Path, shape: str, count: int) -> Path:
    """In a fan the first project needs all others, and in a chain each needs the next."""
    folder.mkdir()
    for number in range(count + 1):
        later = range(number + 1, count + 1)
        needs = later[:1] if shape == "chain" else later if number == 0 else ()
        info = f"p{number}-1.0.dist-info"
        members = {
            f"p{number}.py": "",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: p{number}\nVersion: 1.0\n"
            + "".join(f"Requires-Dist: p{each}>=1\n" for each in needs),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        with zipfile.ZipFile(folder / f"p{number}-1.0-py3-none-any.whl", "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
            archive.writestr(f"{info}/RECORD", "".join(f"{name},,\n" for name in [*members, f"{info}/RECORD"]))
    return folder
