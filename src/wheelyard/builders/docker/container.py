"""A job's container, from the host's side. It ends when its input closes, so it does not outlive even a killed host."""

from __future__ import annotations

import base64
import json
import os
import pickle
import shutil
import socket
import tarfile
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

from wheelyard.builders.docker.files import add_path
from wheelyard.builders.docker.protocol import CA_BUNDLE, CODE, WHEELS, BuildRequest, TrialRequest
from wheelyard.errors import BadInputError, CheckFailedError, MissingPrerequisiteError
from wheelyard.passwords import hide_logins
from wheelyard.records import decode
from wheelyard.report import StepTime
from wheelyard.toolchain.containers.engine import engine_errors
from wheelyard.toolchain.containers.settings import CERTIFICATE_VARIABLES, certificate_bundle, network_variables
from wheelyard.toolchain.containers.streams import log_line, until_cancelled
from wheelyard.workspace import Workspace

if TYPE_CHECKING:
    import docker

Answer = TypeVar("Answer")

CACHE_VOLUME = "wheelyard-cache"
_LABEL = "wheelyard.job"
_COMMAND = ["/opt/wheelyard/venv/bin/python", "-P", "-m", "wheelyard.builders.docker.worker"]
_PASSED_ON = ("WHEELYARD_OFFLINE", "WHEELYARD_CONDA_CHANNEL", "CONAN_LOGIN_USERNAME", "CONAN_PASSWORD")
_ERRORS = {kind.exit_status: kind for kind in (CheckFailedError, BadInputError, MissingPrerequisiteError)}
_SECONDS_TO_CLEAN_UP = 8
_STDOUT = 1


class JobContainer:
    def __init__(self, workspace: Workspace, client: docker.DockerClient, image: str, network: str | None) -> None:
        self._workspace = workspace
        self._api = client.api
        self._stream: Any = None
        self._stray_lines: deque[str] = deque(maxlen=30)
        import docker

        with suppress(docker.errors.APIError):
            # Those of a host that was killed before it started them.
            client.containers.prune({"label": _LABEL, "until": "1h"})
        self._id: str = self._api.create_container(
            image,
            entrypoint=_COMMAND,
            stdin_open=True,
            environment={"PYTHONPATH": str(CODE)},
            labels={_LABEL: workspace.label},
            host_config=self._api.create_host_config(
                auto_remove=True, init=True, binds=[f"{CACHE_VOLUME}:/cache"], network_mode=network
            ),
        )["Id"]
        workspace.at_end.callback(self._remove)

    def start(self, pack: Callable[[tarfile.TarFile], None]) -> None:
        self._put(pack)
        self._stream = self._api.attach_socket(self._id, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        self._socket.settimeout(None)
        self._api.start(self._id)
        self._lines = until_cancelled(self._workspace, self._read_lines())
        # Not in the container's settings, where `docker inspect` would show passwords.
        self._write(container_variables())

    def ask(self, request: BuildRequest | TrialRequest, model: type[Answer]) -> Answer:
        """Relay the container's progress until it answers, and raise its failure as it was raised there."""
        with engine_errors("run the job"):
            self._write(request)
            for is_event, line in self._lines:
                event = _parse(line) if is_event else None
                if event is None:
                    self._stray_lines.append(log_line(self._workspace, line))
                elif event["kind"] == "answer":
                    return decode(model, event["answer"], "the container's answer")
                else:
                    self._relay(event)
        raise CheckFailedError(
            "\n".join(["The container ended before its job did.", *(f"  {line}" for line in self._stray_lines)]),
            "If nobody stopped it, give the engine more memory or pass --jobs 1.",
        )

    def send(self, wheels: Sequence[Path]) -> tuple[str, ...]:
        def pack(archive: tarfile.TarFile) -> None:
            for wheel in wheels:
                add_path(archive, wheel.resolve(), WHEELS / wheel.name)

        with engine_errors("take the wheels"):
            self._put(pack)
        return tuple(str(WHEELS / wheel.name) for wheel in wheels)

    def fetch(self, file: PurePosixPath, folder: Path) -> Path:
        """Only the bytes are taken, so the copy belongs to the calling user."""
        with engine_errors("hand over the wheel"), tempfile.TemporaryFile(dir=self._workspace.root) as stream:
            stream.writelines(until_cancelled(self._workspace, self._api.get_archive(self._id, str(file))[0]))
            stream.seek(0)
            with tarfile.open(fileobj=stream) as archive:
                member = archive.getmember(file.name)
                content = archive.extractfile(member) if member.isfile() else None
                if content is None or Path(file.name).name != file.name:
                    raise CheckFailedError(f"{file} in the container is not a wheel's file.")
                with (folder / file.name).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
        return folder / file.name

    @property
    def _socket(self) -> Any:
        # The SDK gives a file around a plain socket, and the thing itself for TLS, SSH and Windows' pipes.
        return getattr(self._stream, "_sock", self._stream)

    def _put(self, pack: Callable[[tarfile.TarFile], None]) -> None:
        with tempfile.TemporaryFile(dir=self._workspace.root) as stream:
            with tarfile.open(fileobj=stream, mode="w") as archive:
                pack(archive)
            stream.seek(0)
            self._api.put_archive(self._id, "/", stream)

    def _write(self, value: object) -> None:
        # If the container has ended, its output says why.
        with suppress(OSError):
            self._socket.sendall(base64.b64encode(pickle.dumps(value, protocol=5)) + b"\n")

    def _read_lines(self) -> Iterator[tuple[bool, str]]:
        from docker.utils.socket import frames_iter

        unfinished: dict[int, bytes] = {}
        for channel, data in frames_iter(self._stream, tty=False):  # type: ignore[no-untyped-call]
            *lines, unfinished[channel] = (unfinished.get(channel, b"") + data).split(b"\n")
            yield from ((channel == _STDOUT, line.decode(errors="replace")) for line in lines)

    def _relay(self, event: dict[str, Any]) -> None:
        workspace = self._workspace
        match event["kind"]:
            case "output":
                log_line(workspace, event["line"])
            case "message":
                workspace.say(hide_logins(event["text"]))
            case "downloading":
                workspace.progress.downloading(workspace.label, event["what"], event["done"], event["total"])
            case "step_started":
                workspace.failed_step = event["step"]
                workspace.progress.step_started(workspace.label, event["step"])
            case "step_finished":
                step, seconds, passed = event["step"], event["seconds"], event["passed"]
                workspace.failed_step = None if passed else step
                workspace.steps.append(StepTime(name=step, seconds=seconds))
                workspace.progress.step_finished(workspace.label, step, seconds, passed=passed)
            case "failure":
                raise _ERRORS[event["status"]](hide_logins(event["cause"]), event["mend"])

    def _remove(self) -> None:
        import docker

        if self._stream is not None:
            # Given a moment, the job takes its folder out of the cache volume.
            with suppress(OSError, NotImplementedError, AttributeError):
                self._socket.shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                self._socket.close()
            with suppress(docker.errors.APIError, OSError):
                self._api.wait(self._id, timeout=_SECONDS_TO_CLEAN_UP, condition="removed")
        with suppress(docker.errors.APIError, OSError):
            self._api.remove_container(self._id, force=True)


def container_variables() -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
    if certificate_bundle():
        variables |= dict.fromkeys(CERTIFICATE_VARIABLES, str(CA_BUNDLE))
    return variables | network_variables()


def _parse(line: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        event = json.loads(line)
        if isinstance(event, dict) and "kind" in event:
            return event
    return None
