"""Build requirements with markers. They run on the build machine, for a setup.py that sees the target."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from wheelyard.builders.backend.environment import BuildEnvironment
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.process import CommandFailedError
from wheelyard.project.job import Job
from wheelyard.resolver.clients.uv import JobUv
from wheelyard.workspace import Workspace

Provision = Callable[[Workspace, Path, Collection[str]], BuildEnvironment]


def for_target(job: Job, provision: Provision) -> Provision:
    """`provision`, with each marker decided as on the job's target."""

    def provision_for_target(workspace: Workspace, python: Path, requirements: Collection[str]) -> BuildEnvironment:
        decided = {each for text in requirements if (each := _decided(text, job))}
        lacking = {each for each in decided - {*requirements} if not _resolves(workspace, python, each)}
        # Where the target's choice cannot be had, this machine's version of that package is the next best.
        names = {Requirement(each).name for each in lacking}
        instead = {text for text in requirements if not _decided(text, job) and Requirement(text).name in names}
        return replace(provision(workspace, python, decided - lacking | instead), lacking=tuple(sorted(lacking)))

    return provision_for_target


def _decided(text: str, job: Job) -> str | None:
    """The requirement as the build machine must read it; None if the target has no use for it."""
    # The installer explains what is not a requirement, and judges what cannot be compared.
    with suppress(ValueError):
        requirement, python = Requirement(text), (job.python or RUNNING_PYTHON).markers
        if marker := requirement.marker:
            here, there = (marker.evaluate(each.markers | python) for each in (BUILD_MACHINE, job.target))
            if here != there:
                requirement.marker = None
                return str(requirement) if there else None
    return text


def _resolves(workspace: Workspace, python: Path, requirement: str) -> bool:
    try:
        JobUv(workspace, f"the build requirement {requirement}").resolve(python, [requirement])
    except CommandFailedError:
        return False
    return True
