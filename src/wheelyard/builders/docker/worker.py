"""The program of a job's container: it runs the cross builder for the host, until its input closes."""

from __future__ import annotations

import base64
import json
import os
import pickle
import queue
import shutil
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from wheelyard.audit import audit_wheel
from wheelyard.builders.cross import builder as cross
from wheelyard.builders.docker.protocol import SOURCE, WHEELS, BuildAnswer, BuildRequest
from wheelyard.builders.interface import BuildOptions, Product
from wheelyard.cache import OfflineError
from wheelyard.errors import WheelyardError, explain
from wheelyard.process import Cancelled
from wheelyard.progress import Progress
from wheelyard.project.model import open_project
from wheelyard.project.sources.copying import SourceCopy
from wheelyard.project.variants import Variant
from wheelyard.toolchain.cuda.tools import provision_nvrtc
from wheelyard.workspace import Workspace

_COMPILERS_IN_IMAGE = "/opt/wheelyard/cuda"
_SECONDS_TO_CLEAN_UP = 20


def _tell(kind: str, **fields: object) -> None:
    sys.stdout.write(json.dumps({"kind": kind, **fields}) + "\n")
    sys.stdout.flush()


class _ToHost(Progress):
    def step_started(self, job: str, step: str) -> None:
        _tell("step_started", step=step)

    def step_finished(self, job: str, step: str, seconds: float, *, passed: bool) -> None:
        _tell("step_finished", step=step, seconds=seconds, passed=passed)

    def downloading(self, job: str, what: str, done: int, total: int) -> None:
        _tell("downloading", what=what, done=done, total=total)

    def message(self, job: str, text: str) -> None:
        _tell("message", text=text)

    def output(self, job: str, line: str) -> None:
        _tell("output", line=line)


def main() -> None:
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    host_gone = threading.Event()

    def listen() -> None:
        try:
            # Not sys.stdin, whose lock this thread would hold as the interpreter exits.
            for line in os.fdopen(0, "rb"):
                requests.put(pickle.loads(base64.b64decode(line)))
        finally:
            host_gone.set()
            requests.put(None)
        time.sleep(_SECONDS_TO_CLEAN_UP)
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    # It is for this program, and not for the project's build.
    os.environ.pop("PYTHONPATH", None)
    if (variables := requests.get()) is None or (request := requests.get()) is None:
        return
    os.environ.update(variables)
    try:
        with suppress(Cancelled):
            _serve(request, requests, host_gone)
    except Exception as error:
        if not isinstance(error, WheelyardError):
            traceback.print_exception(error)
        failure = explain(error)
        if isinstance(error, OfflineError):
            failure.mend = "Run the same command once with a network: containers keep their cache in a Docker volume."
        _tell("failure", status=failure.exit_status, cause=failure.cause, mend=failure.mend)


def _serve(request: BuildRequest, trials: queue.SimpleQueue[Any], host_gone: threading.Event) -> None:
    workspace = Workspace(request.job.label, _ToHost(), host_gone)
    try:
        with workspace.blaming_the_cache():
            product = _build(workspace, request)
            answer = BuildAnswer(
                wheel=str(product.wheel),
                inputs=product.inputs,
                tools=product.tools,
                can_try=product.try_wheels is not None,
                not_run_because=product.not_run_because,
                findings=product.findings,
                symbols=str(product.symbols) if product.symbols else None,
            )
            _tell("answer", answer=asdict(answer))
            while (wanted := trials.get()) and product.try_wheels:
                trial = product.try_wheels([audit_wheel(wheel) for wheel in wanted.wheels])
                _tell("answer", answer=asdict(trial))
    finally:
        workspace.close(keep=False)


def _build(workspace: Workspace, request: BuildRequest) -> Product:
    if request.job.variant and request.job.variant.settings.compiler == "nvrtc":
        _unpack_compilers(workspace, request.job.variant)
    # Where the cross builder has them, as compilers are told to hide that folder's name.
    folder = Path(shutil.move(SOURCE, workspace.root / "source"), request.project_folder)
    options = BuildOptions(
        output=Path(WHEELS),
        test=request.test,
        require_run=request.require_run,
        max_size=None,
        epoch=request.epoch,
        debug_symbols=Path(WHEELS) if request.debug_symbols else None,
    )
    with open_project(folder) as project:
        sources = SourceCopy(folder=folder, sha256=request.source_sha256)
        return cross.build(workspace, project, request.job, options, sources)


def _unpack_compilers(workspace: Workspace, variant: Variant) -> None:
    """From the image into the cache, which needs no network."""
    cache, variables = workspace.cache, dict(os.environ)
    workspace.cache = replace(cache, offline=False)
    os.environ.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=_COMPILERS_IN_IMAGE)
    try:
        with workspace.step("compilers"):
            provision_nvrtc(workspace, variant.toolkit)
    finally:
        workspace.cache = cache
        os.environ.clear()
        os.environ.update(variables)


if __name__ == "__main__":
    main()
