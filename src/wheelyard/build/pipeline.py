"""Running a project's jobs, each apart from the others."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from wheelyard.build.job import BuildOptions, run_job
from wheelyard.build.plan import Job, plan_jobs
from wheelyard.build.project import Project, open_project
from wheelyard.build.requirements import require_build_support
from wheelyard.errors import BadInputError, WheelyardError, explain
from wheelyard.files import make_output_folder
from wheelyard.progress import Progress
from wheelyard.report import Report
from wheelyard.sizes import parse_size
from wheelyard.wheel.epoch import source_date_epoch
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class BuildResult:
    """A job that passed has a `wheel` and a `report`. One that failed has an `error`, and keeps its `log`."""

    target: str
    python: str | None
    seconds: float
    wheel: Path | None = None
    report: Report | None = None
    error: WheelyardError | None = None
    failed_step: str | None = None
    # The build tree is the log's folder.
    log: Path | None = None


def build_wheels(
    source: str | Path = ".",
    *,
    targets: Iterable[str] = (),
    pythons: Iterable[str] = (),
    output: str | Path = "wheels",
    test: bool = True,
    require_run: bool = False,
    max_size: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[BuildResult]:
    """Build, repair, audit and test a project folder or an sdist, and put the wheels that pass in `output`.

    Empty `targets` and `pythons` mean those of the project's config. Up to `jobs` run at once, by default one
    for each core. A failed job is a result with an `error`; only what stops all jobs is raised.
    """
    if require_run and not test:
        raise BadInputError("--require-run and --no-test contradict each other.", "Pass one of them.")
    with open_project(source) as project:
        planned = plan_jobs(project, targets, pythons)
        require_build_support()
        if max_size is None and project.config.max_size:
            max_size = parse_size(project.config.max_size)
        options = BuildOptions(
            epoch=source_date_epoch(),
            output=make_output_folder(output),
            test=test,
            require_run=require_run,
            max_size=max_size,
        )
        cancelled = threading.Event()
        with ThreadPoolExecutor(jobs or len(os.sched_getaffinity(0))) as pool:
            try:
                futures = [pool.submit(_attempt, project, job, options, progress, cancelled) for job in planned]
                return [future.result() for future in futures]
            finally:
                # After Ctrl-C this makes each job end its children and clean up, which the pool waits for.
                cancelled.set()


def _attempt(
    project: Project, job: Job, options: BuildOptions, progress: Progress | None, cancelled: threading.Event
) -> BuildResult:
    started = time.monotonic()
    workspace = Workspace(job.label, progress, cancelled)
    keep = False
    try:
        wheel, report = run_job(workspace, project, job, options)
    except Exception as error:
        keep = True
        workspace.log_failure(error)
        return BuildResult(
            target=job.target.name,
            python=job.python,
            seconds=time.monotonic() - started,
            error=explain(error),
            failed_step=workspace.failed_step,
            log=workspace.log,
        )
    finally:
        workspace.close(keep=keep)
    return BuildResult(
        target=job.target.name,
        python=job.python,
        seconds=time.monotonic() - started,
        wheel=wheel,
        report=report,
    )
