"""Which machine cibuildwheel needs for a build, and what it can test there."""

from __future__ import annotations

import os
from pathlib import Path

from wheelyard.builders.cibuildwheel.images import default_image
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.platforms.cpus import AARCH64, I686, X86_64
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.platforms.systems import GLIBC, LINUX, MACOS
from wheelyard.platforms.targets import BUILD_MACHINE, TARGETS, Target, host_target
from wheelyard.project.cibw.identifiers import Build, OtherPython, known_builds
from wheelyard.project.cibw.other_targets import ANDROID, IOS, PYODIDE
from wheelyard.project.job import Job
from wheelyard.report import Evidence

_HOSTS = {ANDROID: "on x86_64 Linux or on a Mac", IOS: "on a Mac", PYODIDE: "on Linux or on a Mac"}


def can_build(job: Job) -> bool:
    target, host = job.target, host_target()
    if target.system == LINUX or host is None:
        return target.system == LINUX
    if target.system in _HOSTS:
        on_linux = {ANDROID: host == BUILD_MACHINE, PYODIDE: host.libc == GLIBC}
        return host.system == MACOS or on_linux.get(target.system, False)
    # Only CPython is cross-compiled for Arm.
    return host.system == target.system and (_runs_on(target, host) or not isinstance(job.python, OtherPython))


def require_known(job: Job) -> None:
    if Build(job.target, python := job.test_pythons[0]) not in known_builds().values():
        raise BadInputError(f"cibuildwheel has no Python {python}.", "Pass --builder cross or --builder docker.")
    if job.target.system == LINUX and not job.config.docker.base_for(job.target):
        default_image(job.target)


def require_host(job: Job) -> None:
    if can_build(job):
        return
    other = "cross" if host_target() == BUILD_MACHINE else "docker"
    is_ours = job.target in TARGETS and job.test_pythons[0] in PYTHONS
    where = _HOSTS.get(job.target.system, "on a machine of that kind")
    raise BadInputError(
        f"cibuildwheel builds {job.target.name} only {where}, and this is not one.",
        f"Pass --builder {other}, which builds it here." if is_ours else "Run the same command on such a machine.",
    )


def require_tools(job: Job) -> None:
    if job.target.system == ANDROID and not ((home := os.environ.get("ANDROID_HOME")) and Path(home).is_dir()):
        raise MissingPrerequisiteError(
            "cibuildwheel needs the Android SDK, and ANDROID_HOME names no folder.",
            "Install the SDK's command-line tools, and set ANDROID_HOME to the SDK's folder.",
        )


def why_not_loaded(job: Job) -> str | None:
    """Why wheelyard's own steps cannot run in the build's tests, and so see no test end."""
    target, host = job.target, host_target()
    if target.system in _HOSTS or job.test_pythons[0].minor < PYTHONS[0].minor:
        where = target.name if target.system in _HOSTS else f"Python {job.test_pythons[0]}"
        return f"wheelyard cannot load binaries on {where}; cibuildwheel runs the test command if it can."
    if target.system != LINUX and host and not _runs_on(target, host):
        return f"This machine cannot run all of the code for {target.name}."
    return None


def _runs_on(target: Target, host: Target) -> bool:
    """A Mac or Windows for Arm emulates Intel's code."""
    cpus = target.cpu.slices or (target.cpu,)
    return AARCH64 not in cpus or host.cpu == AARCH64


def takes_conan(job: Job) -> bool:
    """It runs in wheelyard's steps, and builds with the compiler's own CPU."""
    is_own_cpu = job.target.system == LINUX or job.target == host_target()
    return is_own_cpu and not why_not_loaded(job)


def testing_place(target: Target) -> tuple[Evidence, str]:
    host = host_target()
    own = (X86_64, I686) if host and host.cpu == X86_64 else (host.cpu,) if host else ()
    is_native = any(each.cpu in own for each in target.slices)
    if target.system == LINUX:
        return ("native", "a container") if is_native else ("emulated", "a container, under QEMU")
    return ("native", "this machine") if is_native else ("emulated", "this machine's emulator of Intel CPUs")
