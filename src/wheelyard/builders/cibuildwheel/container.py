"""The image and the container of a Linux build. cibuildwheel runs the container; wheelyard sees that it ends."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from wheelyard.builders.cibuildwheel.images import default_image, pinned_images
from wheelyard.builders.cibuildwheel.settings import Settings
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.platforms.systems import GLIBC
from wheelyard.platforms.targets import Target
from wheelyard.project.cibw.table import Table, image_option
from wheelyard.project.job import Job
from wheelyard.report import Evidence
from wheelyard.toolchain.containers import engine
from wheelyard.toolchain.containers.settings import CERTIFICATE_VARIABLES, certificate_bundle, network_variables
from wheelyard.workspace import Workspace

if TYPE_CHECKING:
    import docker

LABEL = "wheelyard.cibuildwheel"


def check(target: Target) -> None:
    with closing(engine.connect()) as client:
        engine.require_binfmt(client, target)
    if not shutil.which("docker"):
        raise MissingPrerequisiteError(
            "cibuildwheel needs the docker command, which is not on PATH.",
            "Install Docker Desktop, or on Linux: sudo apt-get install docker.io",
        )


@contextmanager
def use(workspace: Workspace, job: Job, own: Table, settings: Settings) -> Iterator[tuple[Evidence, str]]:
    """Add the image and the engine to `settings`. Yields the evidence of a test in it, and what that ran on."""
    label = f"{LABEL}={uuid.uuid4().hex}"
    with closing(engine.connect()) as client:
        image, is_local = _choose_image(workspace, client, job, own)
        settings.options[image_option(job.target)] = image
        arguments = [f"--label={label}", *(["--pull=never"] if is_local else [])]
        if network := job.config.docker.chosen_network():
            arguments.append(f"--network={network}")
        _carry_network_settings(settings)
        emulated = engine.engine_emulates(client, job.target)
        if emulated and (cpu := job.target.cpu).baseline and cpu.baseline_in_containers:
            settings.carried["QEMU_CPU"] = os.environ.get("QEMU_CPU") or cpu.baseline
        # Without a value, docker takes it from its own environment, and no command line shows it.
        arguments += [f"--env={name}" for name in settings.carried]
        settings.options["container-engine"] = "; ".join(
            ["docker; disable_host_mount: true", *_own_engine_fields(own), f"create_args: {shlex.join(arguments)}"]
        )
        try:
            yield ("emulated", f"{image}, under QEMU") if emulated else ("native", image)
        finally:
            _remove_containers(client, label)


def _choose_image(workspace: Workspace, client: docker.DockerClient, job: Job, own: Table) -> tuple[str, bool]:
    """The image, and whether the engine has it already."""
    target = job.target
    inherited = None if job.floor_origin else own.value(image_option(target))
    name = job.config.docker.base_for(target) or inherited or default_image(target)
    image = pinned_images(target).get(name, name)
    # wheelyard's own layer is for manylinux.
    if target.libc == GLIBC and engine.dockerfile_folder(target.machine).is_dir():
        platform, network = engine.docker_platform(target), job.config.docker.chosen_network()
        return engine.provision_image(
            workspace, client, target.machine, base=image, platform=platform, network=network
        ), True
    import docker

    with engine.engine_errors(f"look for {image}"):
        try:
            return image, bool(client.images.get(image))
        except docker.errors.NotFound:
            return image, False


def _own_engine_fields(own: Table) -> list[str]:
    """All but the engine's name: wheelyard finds containers through Docker's API."""
    value = own.value("container-engine") or ""
    if not isinstance(value, dict):
        return list(filter(None, [str(value).partition(";")[2].strip()]))
    listed = {key: item if isinstance(item, list) else [item] for key, item in value.items() if key != "name"}
    return [f"{key.replace('-', '_')}: {shlex.join(map(str, items))}" for key, items in listed.items() if items]


def _carry_network_settings(settings: Settings) -> None:
    logins = {name: value for name, value in os.environ.items() if re.match(r"CONAN_(LOGIN_USERNAME|PASSWORD)", name)}
    settings.carried |= network_variables() | logins
    if bundle := certificate_bundle():
        (settings.steps_folder / "ca-bundle.crt").write_bytes(bundle)
        for name in CERTIFICATE_VARIABLES:
            settings.assign(name, f"{settings.carried['WHEELYARD_STEPS']}/ca-bundle.crt")


def _remove_containers(client: docker.DockerClient, label: str) -> None:
    """cibuildwheel removes its own, unless it was ended by a signal."""
    import docker

    with engine.engine_errors("remove the build's container"):
        for found in client.api.containers(all=True, quiet=True, filters={"label": label}):
            with suppress(docker.errors.NotFound):
                client.api.remove_container(found["Id"], v=True, force=True)
