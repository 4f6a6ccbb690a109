"""The Docker engine: reaching it, what it can run, and the images of the packaged Dockerfiles."""

from __future__ import annotations

import hashlib
import io
import os
import re
import sys
import tarfile
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wheelyard.cache import OfflineError, fingerprint
from wheelyard.errors import CheckFailedError, MissingPrerequisiteError
from wheelyard.installation import packaged_folder
from wheelyard.passwords import hide_logins
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.containers.settings import certificate_bundle, network_variables
from wheelyard.toolchain.containers.streams import add_bytes, log_line, until_cancelled
from wheelyard.workspace import Workspace

if TYPE_CHECKING:
    import docker

_BINFMT = Path("/proc/sys/fs/binfmt_misc")
_TIMEOUT_SECONDS = 600
_TAIL_LINES = 30
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


def connect() -> docker.DockerClient:
    """The engine that DOCKER_HOST names, else that of the docker command's context. Close it after use."""
    try:
        import docker
    except ImportError as error:
        raise MissingPrerequisiteError(
            "This needs wheelyard's build extra, and the package docker is missing.",
            'In wheelyard\'s checkout, run: pip install ".[build]"',
        ) from error
    try:
        # A short wait for the first answer, and a long one for archives.
        client = docker.from_env(timeout=20)
        client.api.timeout = _TIMEOUT_SECONDS
        system = client.version().get("Os")
    except (docker.errors.DockerException, OSError, ImportError) as error:
        where = hide_logins(os.environ.get("DOCKER_HOST") or "its usual address")
        if "PermissionError" in str(error):
            raise MissingPrerequisiteError(
                f"You may not use the Docker engine at {where}.",
                'Run `sudo usermod -aG docker "$USER"` and log in again, or use rootless Docker.',
            ) from error
        raise MissingPrerequisiteError(
            f"No Docker engine answers at {where} ({_first_cause(error)}).",
            "Start Docker Desktop, or on Linux: sudo apt-get install docker.io. DOCKER_HOST names another engine.",
        ) from error
    if system != "linux":
        client.close()
        raise MissingPrerequisiteError(f"The Docker engine runs {system} containers.", "Switch it to Linux containers.")
    return client


def _first_cause(error: BaseException) -> str:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return hide_logins(getattr(error, "strerror", None) or str(error))


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    """Turn the SDK's errors into wheelyard's."""
    import docker
    import requests
    import urllib3

    try:
        yield
    except docker.errors.APIError as error:
        raise CheckFailedError(hide_logins(f"The Docker engine cannot {doing}: {error.explanation}")) from error
    except (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError) as error:
        raise MissingPrerequisiteError(
            f"The Docker engine stopped answering when asked to {doing} ({_first_cause(error)}).",
            "Start it, and run this again.",
        ) from error


def docker_platform(target: Target) -> str:
    return f"linux/{target.cpu.docker}"


def engine_emulates(client: docker.DockerClient, target: Target) -> bool:
    arch = client.version().get("Arch")
    # An x86_64 kernel runs 32-bit code itself.
    return bool(arch != target.cpu.docker and (arch, target.cpu.docker) != ("amd64", "386"))


def require_binfmt(client: docker.DockerClient, target: Target) -> str:
    """Say how the engine runs a Linux target's containers, or raise if it is known that it cannot."""
    if not engine_emulates(client, target):
        return "native"
    local = sys.platform == "linux" and client.api.base_url == "http+docker://localhost"
    if not local or "Docker Desktop" in client.info().get("OperatingSystem", ""):
        return "emulated; not checked, as the engine has a kernel of its own"
    cpu = target.cpu
    # The start of an ELF header, up to its e_machine.
    kind = bytes([cpu.bits // 32, 1 if cpu.byte_order == "little" else 2])
    magic = rf"^magic 7f454c46{kind.hex()}\w{{24}}{cpu.elf_machine.to_bytes(2, cpu.byte_order).hex()}"
    for entry in sorted(_BINFMT.glob("*")):
        with suppress(OSError):
            text = entry.read_text()
            # Without the flag F, the kernel looks for the emulator inside the container.
            usable = text.startswith("enabled") and re.search(r"^flags: \w*F", text, re.MULTILINE)
            if usable and re.search(magic, text, re.MULTILINE):
                return f"emulated, by the binfmt entry {entry.name}"
    raise MissingPrerequisiteError(
        f"Containers for {target.name} cannot run: {_BINFMT} has no enabled entry for {cpu.name} with the flag F.",
        "Add QEMU's: sudo apt-get install qemu-user-static binfmt-support",
    )


def dockerfile_folder(name: str) -> Path:
    return packaged_folder("docker") / name


def provision_image(
    workspace: Workspace,
    client: docker.DockerClient,
    name: str,
    *,
    base: str | None = None,
    platform: str | None = None,
    network: str | None = None,
    arguments: Mapping[str, str] | None = None,
) -> str:
    """The tag of the packaged Dockerfile `name`, built once for its content, its `base` and its `arguments`.

    The build gets the proxies, and those PIP_ variables that the Dockerfile declares with ARG. An image remembers
    its ARGs, so declare them in a stage that is not the last: such stages are removed if a setting has a password.
    The user's CA bundle is `ca-bundle.crt` in the context, and PIP_CERT expects it in /tmp/host/.
    """
    files = {path.name: path.read_bytes() for path in sorted(dockerfile_folder(name).iterdir()) if path.is_file()}
    chosen = {**(arguments or {}), **({"BASE": base} if base else {})}
    digests = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
    tag = f"wheelyard-{name or 'cross'}:{fingerprint(digests, chosen, platform)}"
    with engine_errors(f"build {tag}"), workspace.lock(tag.replace(":", "-")):
        if client.api.images(tag, quiet=True):
            return tag
        if workspace.cache.offline:
            raise OfflineError(f"the Docker image {tag}")
        workspace.say(f"building the image {tag}, once")
        settings = network_variables()
        if bundle := certificate_bundle():
            files["ca-bundle.crt"] = bundle
            settings["PIP_CERT"] = "/tmp/host/ca-bundle.crt"
        declared = re.findall(r"\bPIP_\w+", files["Dockerfile"].decode())
        chosen |= {key: value for key, value in settings.items() if key in declared or not key.startswith("PIP_")}
        network = os.environ.get("WHEELYARD_DOCKER_NETWORK") or network
        _build(workspace, client, files, tag=tag, buildargs=chosen, platform=platform, network_mode=network)
    return tag


def _build(workspace: Workspace, client: docker.DockerClient, files: Mapping[str, bytes], **options: Any) -> None:
    import docker

    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for name, content in files.items():
            add_bytes(archive, name, content)
    context.seek(0)

    def events() -> Iterator[dict[str, Any]]:
        yield from client.api.build(fileobj=context, custom_context=True, rm=True, forcerm=True, decode=True, **options)

    tail: deque[str] = deque(maxlen=_TAIL_LINES)
    step, unfinished, container, layers = "", "", None, []
    try:
        for event in until_cancelled(workspace, events()):
            *lines, unfinished = (unfinished + _COLOURS.sub("", event.get("stream", ""))).split("\n")
            for line in filter(None, map(str.rstrip, lines)):
                tail.append(log_line(workspace, line))
                if re.match(r"Step \d+/\d+ : ", line):
                    step = line.split()[3]
                elif running := re.fullmatch(r" ---> Running in (\w+)", line):
                    container = running[1]
                elif (layer := re.fullmatch(r" ---> (\w{12})", line)) and step != "FROM":
                    layers.append(layer[1])
            if "error" in event:
                raise _build_failure(options["tag"], step, hide_logins(event["error"]), tail)
    finally:
        if container:
            with suppress(docker.errors.APIError, OSError):
                client.api.remove_container(container, force=True)
        if any(hide_logins(value) != value for value in options["buildargs"].values()):
            for each in reversed(layers):
                # The engine refuses to remove a layer that a finished image stands on.
                with suppress(docker.errors.APIError, OSError):
                    if not client.images.get(each).tags:
                        client.api.remove_image(each, noprune=True)


def _build_failure(tag: str, step: str, error: str, tail: deque[str]) -> Exception:
    if step == "FROM":
        return MissingPrerequisiteError(
            f"Cannot get the base image of {tag}: {error}",
            "Check the network, or name an image that the engine has in [tool.wheelyard.docker].",
        )
    return CheckFailedError(
        "\n".join([f"Cannot build the image {tag}. {error}", *(f"  {line}" for line in tail)]),
        "If a download failed, check the proxies, pip's settings and tool.wheelyard.docker.network.",
    )
