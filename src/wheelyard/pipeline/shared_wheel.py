"""A wheel that serves several Pythons, where only the backend knew: later versions test it, and build nothing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from wheelyard.audit import audit_wheel
from wheelyard.builders.interface import BuildOptions
from wheelyard.errors import CannotRunError
from wheelyard.pipeline.delivery import Finished, deliver
from wheelyard.pipeline.parts import try_each
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.sources.copying import copy_sources
from wheelyard.report import Report
from wheelyard.testing.trial import try_wheels
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.toolchain.runners.readiness import check_can_run
from wheelyard.workspace import Workspace


def try_shared(
    workspace: Workspace,
    project: Project,
    job: Job,
    options: BuildOptions,
    shared: Sequence[tuple[Path, Report]],
    common: Path | None,
) -> Finished:
    """Add a trial on the job's Python to each report. With `common`, the wheels are its parts."""
    workspace.say(f"{shared[0][0].name} serves Python {job.python} too, and is not built again")
    if not options.test:
        return Finished(outputs=list(shared))
    reports, packages = dict(shared), None
    try:
        check_can_run(job.target, job.test_pythons)
        with workspace.step("provision"):
            runner = provision_runner(
                workspace, job.target, job.test_pythons, loading_will_do=options.loading_will_do(job)
            )
            sources = copy_sources(workspace, project.list_sources(options.output))
        trial = partial(try_wheels, workspace, runner, config=job.config, project=sources.folder)
        packages = try_each(trial, [audit_wheel(wheel) for wheel in reports], common, job.variant, reports)
    except CannotRunError as error:
        if options.require_run:
            raise
        workspace.say(f"the wheel is not run on Python {job.python}: {error.cause} {error.mend}")
    outputs = [deliver(wheel, report, options.output) for wheel, report in reports.items()]
    return Finished(outputs=outputs, test_packages=packages)
