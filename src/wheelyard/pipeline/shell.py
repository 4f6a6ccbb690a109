"""A shell in a job's build environment."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from wheelyard.builders.backend.call import variables_of_backend
from wheelyard.builders.cross import builder
from wheelyard.builders.cross.site import prepare_site
from wheelyard.builders.interface import BuildOptions
from wheelyard.errors import BadInputError
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.platforms.targets import require_one_cpu
from wheelyard.process import run_attached
from wheelyard.progress import Progress
from wheelyard.project.model import open_project
from wheelyard.project.overlay import Overlay
from wheelyard.wheel.writer import source_date_epoch
from wheelyard.workspace import open_workspace


def run_in_build(
    source: str | Path = ".",
    command: Sequence[str] = (),
    *,
    target: str | None = None,
    python: str | None = None,
    cuda: str | None = None,
    toolchain: str | None = None,
    config: str | Path | None = None,
    environment: Mapping[str, str] | None = None,
    config_settings: Mapping[str, str | tuple[str, ...]] | None = None,
    libraries: Iterable[str] = (),
    progress: Progress | None = None,
) -> int:
    """Run a command, or the user's shell, where the cross builder would call the backend. Returns its exit status.

    It starts in a copy of the sources, which is removed afterwards. The other arguments are those of `build_wheels`.
    """
    with open_project(source, Overlay.of(config, environment, config_settings, libraries)) as project:
        targets, pythons, variants = ([each] if each else [] for each in (target, python, cuda))
        jobs = [
            each
            for each in plan_jobs(project, targets, pythons, variants, "cross", toolchain)
            if each.variant or not cuda
        ]
        if len({each.target for each in jobs}) > 1:
            raise BadInputError("A shell is for one target, and there are several.", "Name one with --target.")
        if python and len(jobs) > 1:
            raise BadInputError("A shell is for one Python, and there are several.", "Name one with --python.")
        job = jobs[0]
        require_one_cpu(job.target, "it takes a build for each CPU")
        builder.check(project, job)
        options = BuildOptions(
            output=Path("wheels").resolve(),
            test=False,
            require_run=False,
            max_size=None,
            epoch=source_date_epoch(),
            cache=True,
        )
        with open_workspace(job.label, progress) as workspace:
            site = prepare_site(workspace, project, job, options)
            folder, interpreter = site.sources.folder, site.provisions.environment.interpreter
            env, _ = variables_of_backend(
                workspace, project, job.config, site.variables, interpreter, folder, job.target
            )
            for finding in site.before_all.findings:
                workspace.say(finding.message)
            if not command:
                workspace.say(f"this is a copy of the sources, which goes when you exit. CC is {env['CC']}")
            words = command or [os.environ.get("SHELL") or "/bin/sh"]
            # env finds the program on the build's PATH, and explains one that is not there.
            return run_attached([*site.launcher, "/usr/bin/env", "--", *words], env=env, cwd=folder)
