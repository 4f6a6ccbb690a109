"""The cibuildwheel builder: natively on a matching host, or in a Linux image, under QEMU if need be."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from pathlib import Path

from wheelyard.builders.cibuildwheel import container, hosts, rootless
from wheelyard.builders.cibuildwheel.answers import Answers
from wheelyard.builders.cibuildwheel.settings import prepare
from wheelyard.builders.finish.run import finish_wheel
from wheelyard.builders.finish.vendored import account_for_copies
from wheelyard.builders.interface import BuildOptions, Product, describe_inputs
from wheelyard.builders.repair.exclusions import excluded_needs
from wheelyard.cache import Cache
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.installation import installed_version, require_build_extra
from wheelyard.platforms.systems import LINUX
from wheelyard.project.cibw.repair import read_repair_command
from wheelyard.project.cibw.table import Table, build_identifier, image_option, read_table
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.sources.copying import copy_sources
from wheelyard.report import Evidence
from wheelyard.workspace import Workspace

_HERE: tuple[Evidence, str] = ("native", "this machine")
_PARTS_NOT_RUN = "cibuildwheel tests the whole wheel, before it is split."
# cibuildwheel would refuse these beside --only, or leave its container behind.
_IGNORED_VARIABLES = ("CIBW_PLATFORM", "CIBW_DEBUG_KEEP_CONTAINER")


def check(project: Project, job: Job) -> None:
    hosts.require_host(job)
    if job.config.libraries:
        raise BadInputError(
            "The cibuildwheel builder takes no `libraries`.",
            "Pass --builder cross; or install them in before-all, and set libraries = [] in an override.",
        )
    if job.config.conan.requires and not hosts.takes_conan(job):
        raise BadInputError(
            f"Conan would build for this machine, or not start, in cibuildwheel's {_identifier(job)}.",
            "Pass --builder cross; or build the libraries in before-all, and leave out [tool.wheelyard.conan].",
        )
    require_build_extra()
    hosts.require_tools(job)
    if Cache.from_environment().offline:
        raise MissingPrerequisiteError(
            "cibuildwheel downloads packages in every build, and WHEELYARD_OFFLINE forbids that.",
            "Unset it, or pass --builder cross.",
        )
    own = _own_table(project, job)
    if rootless.is_needed(job):
        rootless.check(job, own)
    elif job.target.system == LINUX:
        container.check(job.target)


def forecast(job: Job) -> tuple[Evidence, str]:
    if not hosts.can_build(job):
        return "inspected", f"cibuildwheel cannot build {job.target.name} on this machine"
    if why := _why_not_run(job):
        return "inspected", why.removesuffix(".")
    return hosts.testing_place(job.target)


def build(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Product:
    not_run_because = _why_not_run(job)
    if not_run_because and options.require_run:
        what = "No part would run" if job.variant else "No run would be seen"
        raise BadInputError(f"{what}: {not_run_because}", "Leave out --require-run, or use another builder.")
    own, answers = _own_table(project, job), Answers(workspace)
    direct, root = rootless.is_needed(job), workspace.folder("source")
    contained = job.target.system == LINUX and not direct
    evidence, ran_on = _HERE if direct else hosts.testing_place(job.target)
    tools = {"wheelyard": installed_version("wheelyard")}
    env = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    env |= {**job.target.build_variables, "SOURCE_DATE_EPOCH": str(options.epoch), "PYTHONUTF8": "1"}
    with ExitStack() as containers:
        with workspace.step("provision"):
            sources = copy_sources(workspace, project.list_sources(options.output), for_container=contained)
            settings = prepare(project, job, own, root, sources.folder, test=options.test, contained=contained)
            if contained:
                evidence, ran_on = containers.enter_context(container.use(workspace, job, own, settings))
                tools["image"] = settings.options[image_option(job.target)]
        with workspace.step("build"):
            output = workspace.folder("repaired")
            if direct:
                workspace.say(
                    f"python.org's Python {job.test_pythons[0]} is not installed, so the build runs on another"
                )
                tools |= rootless.build(workspace, project, job, sources.folder, settings, env, answers.hear)
            else:
                tools["cibuildwheel"] = installed_version("cibuildwheel")
                command = [sys.executable, "-I", "-u", "-Xutf8", "-m", "cibuildwheel", "--only", own.identifier]
                env |= settings.variables(job.target.system.label) | {
                    "CIBW_CACHE_PATH": str(workspace.cache.folder("cibuildwheel"))
                }
                package = Path(".", sources.folder.relative_to(root))
                workspace.run(
                    [*command, "--output-dir", output, "--", package], env=env, cwd=root, on_line=answers.hear
                )
    with workspace.step("finish"):
        (repaired,) = output.glob("*.whl")
        packages = tuple(answers.packages())
        wheel = finish_wheel(
            repaired,
            workspace.folder("finished"),
            job=job,
            packages=packages,
            tools=tools,
            epoch=options.epoch,
            outside=excluded_needs(repaired, [*job.config.repair_exclude, *read_repair_command(own).excluded]),
            cross_built=False,
        )
        command_run = settings.test_command
        is_tried = options.test and not hosts.why_not_loaded(job)
        passed = answers.trial(wheel, evidence=evidence, ran_on=ran_on, command=command_run) if is_tried else None
    return Product(
        wheel=wheel,
        inputs=describe_inputs(project, job, options, sources.sha256, packages),
        tools=tools,
        passed=passed,
        findings=account_for_copies(repaired, (), packages, ()).findings,
        not_run_because="Tests were turned off." if not options.test else not_run_because,
    )


def _own_table(project: Project, job: Job) -> Table:
    """What the project tells cibuildwheel itself for this job."""
    return read_table(project, job.target, job.test_pythons[0]).with_variables(job.target.system.label)


def _identifier(job: Job) -> str:
    return build_identifier(job.target, job.test_pythons[0])


def _why_not_run(job: Job) -> str | None:
    return _PARTS_NOT_RUN if job.variant else hosts.why_not_loaded(job)
