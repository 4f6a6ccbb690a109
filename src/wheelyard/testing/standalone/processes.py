"""Running a step where wheelyard is not installed. Python 3.10's standard library only."""

from __future__ import annotations

import codecs
import io
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_TAIL_LINES = 30
_TAIL_CHARACTERS = 8000
_WINDOWS_CRASHES = {0xC0000005: "an access violation", 0xC000001D: "an illegal instruction"}


class StepError(Exception):
    """A line on how the step ended, and then the last of its output."""


def set_up_this_process() -> None:
    """So that it can show any output of a step, and ends the step when it is ended itself."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def run_step(
    what: str,
    command: str | Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    timeout: float = float("inf"),
) -> None:
    """Run to the end, showing the output. A text goes to the shell. A failure raises StepError."""
    print(f"== {what}", flush=True)
    deadline = time.monotonic() + timeout
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    tail = ""
    # A file and not a pipe, which a daemon among the children would hold open.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        Path(folder, "output").open("wb") as sink,
        Path(folder, "output").open("rb") as source,
    ):
        child = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            while True:
                status = child.poll()
                text = decoder.decode(source.read()).replace("\r", "")
                print(text, end="", flush=True)
                tail = (tail + text)[-_TAIL_CHARACTERS:]
                if status is not None or time.monotonic() > deadline:
                    break
                time.sleep(0.05)
        finally:
            _end(child)
    if status != 0:
        outcome = f"was stopped after {timeout:g} s" if status is None else _describe(status)
        lines = [f"  {line}" for line in tail.rstrip().splitlines()[-_TAIL_LINES:]]
        raise StepError("\n".join([f"{what} {outcome}.", *lines]))


def _describe(status: int) -> str:
    if status in _WINDOWS_CRASHES:
        return f"died of {_WINDOWS_CRASHES[status]}"
    return (
        f"died of signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"ended with exit status {status}"
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    """End the child and what it started."""
    with suppress(OSError):
        if sys.platform != "win32":
            os.killpg(child.pid, signal.SIGKILL)
        elif child.poll() is None:
            subprocess.run(["taskkill", "/f", "/t", "/pid", str(child.pid)], capture_output=True, check=False)
    child.kill()
    child.wait()
