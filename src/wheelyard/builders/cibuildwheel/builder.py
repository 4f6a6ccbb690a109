"""The cibuildwheel builder: natively on a matching host, or in a Linux image, under QEMU if need be."""

from __future__ import annotations

import importlib.metadata
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from wheelyard.builders.cibuildwheel import container, rootless
from wheelyard.builders.cibuildwheel.answers import Answers
from wheelyard.builders.cibuildwheel.own_config import read_own_config
from wheelyard.builders.cibuildwheel.settings import prepare
from wheelyard.builders.finish.run import finish_wheel
from wheelyard.builders.interface import BuildOptions, Product
from wheelyard.cache import Cache
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.installation import require_build_extra
from wheelyard.pipeline.delivery import describe_inputs
from wheelyard.pipeline.plan import Job
from wheelyard.platforms.targets import BUILD_MACHINE, Target, host_target
from wheelyard.project.model import Project
from wheelyard.project.sources.copying import copy_sources
from wheelyard.report import Evidence
from wheelyard.workspace import Workspace

_PARTS_NOT_RUN = "cibuildwheel tests the whole wheel, before it is split."
# cibuildwheel would refuse these beside --only, or leave its container behind.
_IGNORED_VARIABLES = ("CIBW_PLATFORM", "CIBW_DEBUG_KEEP_CONTAINER")


def check(project: Project, job: Job) -> None:
    if not _can_build(job.target):
        other = "cross" if host_target() == BUILD_MACHINE else "docker"
        raise BadInputError(
            f"cibuildwheel builds {job.target.name} only on a machine of that kind, and this is not one.",
            f"Pass --builder {other}, which builds it here.",
        )
    require_build_extra()
    if Cache.from_environment().offline:
        raise MissingPrerequisiteError(
            "cibuildwheel downloads packages in every build, and WHEELYARD_OFFLINE forbids that.",
            "Unset it, or pass --builder cross.",
        )
    own = read_own_config(project, job)
    if rootless.is_needed(own):
        rootless.check(own)
    elif own.platform == "linux":
        container.check(job.target)


def forecast(job: Job) -> tuple[Evidence, str]:
    host = host_target()
    if not _can_build(job.target):
        return "inspected", f"cibuildwheel cannot build {job.target.name} on this machine"
    if job.variant:
        return "inspected", _PARTS_NOT_RUN.removesuffix(".")
    if job.target.system != "Linux":
        return "native", "this machine"
    return ("native", "a container") if host and host.cpu == job.target.cpu else ("emulated", "a container, under QEMU")


def build(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Product:
    if job.variant and options.require_run:
        raise BadInputError(f"No part would run: {_PARTS_NOT_RUN}", "Leave out --require-run, or use another builder.")
    own, answers = read_own_config(project, job), Answers(workspace)
    direct, root = rootless.is_needed(own), workspace.folder("source")
    contained = own.platform == "linux" and not direct
    evidence: Evidence = "native"
    runner = "this machine"
    workspace.tools["wheelyard"] = importlib.metadata.version("wheelyard")
    env = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    env |= {**dict(job.target.build_variables), "SOURCE_DATE_EPOCH": str(options.epoch), "PYTHONUTF8": "1"}
    with ExitStack() as containers:
        with workspace.step("provision"):
            sources = copy_sources(workspace, project.list_sources(options.output), for_container=contained)
            settings = prepare(project, job, own, root, sources.folder, test=options.test, contained=contained)
            if contained:
                evidence, runner = containers.enter_context(container.use(workspace, project, job, own, settings))
        with workspace.step("build"):
            output = workspace.folder("repaired")
            if direct:
                workspace.say(f"python.org's Python {own.python} is not installed, so the build runs on another")
                rootless.build(workspace, project, job.target, own.python, sources.folder, settings, env, answers.hear)
            else:
                workspace.tools["cibuildwheel"] = importlib.metadata.version("cibuildwheel")
                command = [sys.executable, "-I", "-u", "-Xutf8", "-m", "cibuildwheel", "--only", own.identifier]
                env |= settings.variables(own.platform) | {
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
            target=job.target,
            packages=packages,
            tools=workspace.tools,
            epoch=options.epoch,
            offered=() if job.variant else project.variants,
            cross_built=False,
        )
        command_run = settings.test_command
        passed = answers.trial(wheel, evidence=evidence, runner=runner, command=command_run) if options.test else None
    return Product(
        wheel=wheel,
        inputs=describe_inputs(project, job, options, sources.sha256, [package.reference for package in packages]),
        passed=passed,
        not_run_because="Tests were turned off." if not options.test else _PARTS_NOT_RUN if job.variant else None,
    )


def _can_build(target: Target) -> bool:
    return target.system == "Linux" or target == host_target()
