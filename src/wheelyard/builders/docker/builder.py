"""The docker builder: the cross builder in a container, one for each job, from any machine with a Docker engine."""

from __future__ import annotations

import importlib.metadata
import platform
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.version import Version

from wheelyard.builders.docker.container import JobContainer
from wheelyard.builders.docker.files import pack_job
from wheelyard.builders.docker.protocol import BuildAnswer, BuildRequest, TrialRequest
from wheelyard.builders.interface import BuildOptions, Product
from wheelyard.config import DockerConfig, read_pyproject
from wheelyard.errors import CannotRunError
from wheelyard.installation import CHECKOUT, PACKAGE
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.project.sources.copying import copy_sources
from wheelyard.report import Evidence
from wheelyard.testing.trial import TrialResult
from wheelyard.toolchain.containers.engine import (
    connect,
    docker_platform,
    engine_emulates,
    engine_errors,
    provision_image,
    require_binfmt,
)
from wheelyard.toolchain.cuda.toolkits import TOOLKITS
from wheelyard.toolchain.runners.linux import NativeRunner
from wheelyard.toolchain.runners.readiness import describe_run
from wheelyard.workspace import Workspace

if TYPE_CHECKING:
    import docker

    from wheelyard.audit import AuditResult

_ONLY_FOR_THE_HOST = ("bracex", "cibuildwheel", "docker")


def check(project: Project, job: Job) -> None:
    with closing(connect()) as client, engine_errors("describe itself"):
        require_binfmt(client, BUILD_MACHINE)


def forecast(job: Job) -> tuple[Evidence, str]:
    try:
        evidence, how = describe_run(job.target, job.test_pythons)
    except CannotRunError as error:
        return "inspected", f"not run: {error.cause} {error.mend}"
    if evidence == "emulated":
        return evidence, f"{how}, in a container"
    # The engine is not asked, so that a plan can be made without one.
    return "native" if platform.machine() in ("x86_64", "AMD64") else "emulated", f"{how} in a container"


def build(workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Product:
    client = workspace.at_end.enter_context(closing(connect()))
    with workspace.step("image"):
        image = _provision_image(workspace, client, job.config.docker, job)
    with workspace.step("container"), engine_errors("start a container"):
        sources = copy_sources(workspace, project.list_sources(options.output), for_container=True)
        container = JobContainer(workspace, client, image, job.config.docker.chosen_network())
        container.start(partial(pack_job, workspace.folder("source")))
        tools = {"docker": client.version()["Version"], "docker-image": image}
        emulated = engine_emulates(client, BUILD_MACHINE)
    request = BuildRequest(
        job=job,
        project_folder=sources.folder.relative_to(workspace.folder("source")).as_posix(),
        source_sha256=sources.sha256,
        test=options.test,
        require_run=options.require_run,
        epoch=options.epoch,
        debug_symbols=options.debug_symbols is not None,
    )
    answer = container.ask(request, BuildAnswer)
    return Product(
        wheel=container.fetch(PurePosixPath(answer.wheel), workspace.folder("finished")),
        inputs=replace(answer.inputs, source=str(project.source)),
        tools=tools | dict(answer.tools),
        try_wheels=partial(_try_wheels, container, emulated=emulated) if answer.can_try else None,
        not_run_because=answer.not_run_because,
        findings=answer.findings,
        symbols=container.fetch(PurePosixPath(answer.symbols), workspace.folder("symbols")) if answer.symbols else None,
    )


def image_requirements() -> list[str]:
    """wheelyard's dependencies at the versions installed here, as they shape a wheel's bytes."""
    wanted = []
    for requirement in map(Requirement, _declared_requirements()):
        if requirement.name not in _ONLY_FOR_THE_HOST:
            try:
                wanted.append(f"{requirement.name}=={Version(importlib.metadata.version(requirement.name)).public}")
            except importlib.metadata.PackageNotFoundError:
                wanted.append(f"{requirement.name}{requirement.specifier}")
    return sorted(wanted)


def _declared_requirements() -> list[str]:
    """An editable install's metadata is as old as the install, and its code is not."""
    pyproject = CHECKOUT / "pyproject.toml"
    if PACKAGE.parent.name == "src" and pyproject.is_file():
        project = read_pyproject(pyproject)["project"]
        return [*project["dependencies"], *project["optional-dependencies"]["build"]]
    return importlib.metadata.requires("wheelyard") or []


def _provision_image(workspace: Workspace, client: docker.DockerClient, config: DockerConfig, job: Job) -> str:
    provision = partial(
        provision_image, workspace, client, platform=docker_platform(BUILD_MACHINE), network=config.chosen_network()
    )
    image = provision("", base=config.cross_base(), arguments={"REQUIREMENTS": " ".join(image_requirements())})
    if job.target.runs_by != "wine" and not job.variant:
        return image
    pins = {f"{pin.project}=={pin.version},{pin.sha256}" for toolkit in TOOLKITS for pin in toolkit.libraries}
    return provision("win-cuda", base=image, arguments={"COMPILERS": " ".join(sorted(pins))})


def _try_wheels(container: JobContainer, audits: Sequence[AuditResult], *, emulated: bool) -> TrialResult:
    wheels = container.send([audit.path for audit in audits])
    tried = container.ask(TrialRequest(wheels=wheels), TrialResult)
    trial = tried.trial
    if trial.evidence == "native" and emulated:
        trial = replace(trial, evidence="emulated", runner="a container that the engine emulates")
    elif trial.evidence == "native":
        trial = replace(trial, runner=trial.runner.replace(NativeRunner.description, "a container"))
    return replace(tried, trial=trial)
