"""GitHub's machines, and which of them tests a planned wheel."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.pipeline.plan import PlannedWheel
from wheelyard.platforms.interpreter import PYTHONS, RUNNING_PYTHON, Interpreter, find_python


@dataclass(frozen=True)
class GitHubMachine:
    runner: str
    # As setup-python names it.
    architecture: str
    # A container that has the Pythons, where the runner's own C library is not the target's.
    image: str = ""
    # The Pythons that cannot be had there.
    lacks: tuple[Interpreter, ...] = ()


def _musl(runner: str, architecture: str, image: str) -> GitHubMachine:
    return GitHubMachine(runner, architecture, f"quay.io/pypa/musllinux_1_2_{image}", lacks=(Interpreter(13, True),))


_APPLE_SILICON, _INTEL_MAC = GitHubMachine("macos-15", "arm64"), GitHubMachine("macos-15-intel", "x64")
# It has none for the other CPUs. x86_64 Linux gets a second system, apart from the build's.
# The images are those of cibuildwheel 4.4.0.
GITHUB_MACHINES = {
    "linux-x86_64": [GitHubMachine("ubuntu-24.04", "x64")],
    "linux-aarch64": [GitHubMachine("ubuntu-24.04-arm", "arm64")],
    "musllinux-x86_64": [
        _musl("ubuntu-24.04", "x64", "x86_64@sha256:dda7de39913af3c23f545dac5f73eca70a05ca8b030f518c587f8abd740ee3d0")
    ],
    "musllinux-aarch64": [
        _musl(
            "ubuntu-24.04-arm",
            "arm64",
            "aarch64@sha256:9f39d449253e828321c748953154385febda6a1b71e4d03fec13a58294371a39",
        )
    ],
    "macos-arm64": [_APPLE_SILICON],
    "macos-x86_64": [_INTEL_MAC],
    "macos-universal2": [_APPLE_SILICON, _INTEL_MAC],
    "windows-amd64": [GitHubMachine("windows-2025", "x64")],
    "windows-x86": [GitHubMachine("windows-2025", "x86")],
    "windows-arm64": [GitHubMachine("windows-11-arm", "arm64", lacks=(Interpreter(10),))],
}


def hardware_runs(planned: PlannedWheel) -> list[tuple[GitHubMachine, Interpreter]]:
    """GitHub's machines have no GPU, so parts have none."""
    if planned.cuda or planned.python not in (None, *map(str, PYTHONS)):
        return []
    own = find_python(planned.python) if planned.python else RUNNING_PYTHON.with_gil
    later = [each for each in PYTHONS if each > own and not each.free_threaded and "-abi3-" in planned.file_name]
    return [
        (machine, python)
        for machine in GITHUB_MACHINES.get(planned.target, ())
        for python in [each for each in (own, *later) if each not in machine.lacks][:1]
    ]
