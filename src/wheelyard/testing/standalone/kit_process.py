"""A kit's child processes. It is copied into kits: Python 3.10's standard library only."""

from __future__ import annotations

import codecs
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_TAIL_LINES = 30
_TAIL_CHARACTERS = 8000
_WINDOWS_CRASHES = {0xC0000005: "an access violation", 0xC000001D: "an illegal instruction"}


class KitError(Exception):
    """Why the run failed, in words."""


def run_step(what: str, command: str | list[str], *, env: dict[str, str], cwd: Path, log: Path, timeout: float) -> None:
    """Run to the end, showing the output. A text goes to the shell. A failure raises KitError."""
    print(f"== {what}", flush=True)
    deadline = time.monotonic() + timeout
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    tail = ""
    # A file and not a pipe, which a daemon among the children would hold open.
    with log.open("wb") as sink, log.open("rb") as source:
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
        raise KitError("\n".join([f"{what} {outcome}.", *lines]))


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
