"""Jobs that `build` would refuse: an error for one that was named, and left out where a pattern chose it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from wheelyard.builders.cibuildwheel import hosts
from wheelyard.builders.cross.foreseen import refuse_known_obstacles
from wheelyard.errors import BadInputError
from wheelyard.pipeline.request import Request
from wheelyard.platforms.interpreter import PYTHONS, listed
from wheelyard.platforms.targets import MAIN_TARGETS, TARGETS
from wheelyard.progress import Progress
from wheelyard.project.cibw.table import build_identifier
from wheelyard.project.job import Job
from wheelyard.project.model import Project


def without_refused(
    project: Project, jobs: Sequence[Job], request: Request, progress: Progress, refused: Mapping[str, BadInputError]
) -> list[Job]:
    errors: dict[str, BadInputError] = {}
    for job in jobs:
        insisted = request.insists_on(job.target, job.test_pythons[0])
        try:
            if job.label in refused:
                raise refused[job.label]
            _check(project, job, insisted)
        except BadInputError as error:
            if insisted:
                raise
            errors[job.label] = error
        if job.base in errors:
            errors.setdefault(job.label, errors[job.base])
    kept = [job for job in jobs if job.label not in errors]
    groups: dict[str, list[Job]] = {}
    for job in (job for job in jobs if job.label in errors):
        # What has its own word must be left with some job.
        is_named = job.target in request.named or job.variant
        lost_target = is_named and not any((each.target, each.variant) == (job.target, job.variant) for each in kept)
        lost_python = job.python in request.pythons and not any(job.python in each.test_pythons for each in kept)
        if lost_target or lost_python or not kept:
            raise errors[job.label]
        groups.setdefault(errors[job.label].cause, []).append(job)
    for cause, group in groups.items():
        progress.message("plan", f"Left out: {_named(group, kept)}. {cause}")
    return kept


def _check(project: Project, job: Job, insisted: bool) -> None:
    python = job.test_pythons[0]
    if job.builder == "cibuildwheel":
        hosts.require_known(job)
        # The first release planned these on any machine, and said in the row where they cannot be built.
        if not (insisted and job.target in MAIN_TARGETS):
            hosts.require_host(job)
    elif job.target in TARGETS and python in PYTHONS:
        refuse_known_obstacles(project, job)
    else:
        raise BadInputError(
            f"Only cibuildwheel builds for {job.target.name if python in PYTHONS else f'Python {python}'}.",
            f"Pass --builder cibuildwheel for {build_identifier(job.target, python)}.",
        )


def _named(jobs: Sequence[Job], kept: Sequence[Job]) -> str:
    """A target with no job left is named without its Pythons."""
    words = []
    for target in dict.fromkeys(job.target for job in jobs):
        pythons = dict.fromkeys(job.test_pythons[0] for job in jobs if job.target == target)
        words.append(f"{target.name} ({listed(pythons)})" if any(job.target == target for job in kept) else target.name)
    return ", ".join(words)
