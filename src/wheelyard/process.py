"""Child processes: logged, explained when they fail, and never left behind."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from wheelyard.errors import CheckFailedError, MissingPrerequisiteError, Terminated
from wheelyard.passwords import hide_logins, hide_logins_in_file

Command = Sequence[str | Path]

_POLL_SECONDS = 0.01
_GRACE_SECONDS = 2.0
_TAIL_LINES = 30
_TAIL_LINE_LENGTH = 1000
_KEPT_OUTPUT_BYTES = 16 * 2**20
_SIGNAL_WORDS = {
    4: "died of an illegal instruction (SIGILL): the code needs a newer CPU than the one it ran on",
    6: "aborted (SIGABRT)",
    7: "died of a bus error (SIGBUS)",
    8: "died of an arithmetic fault (SIGFPE)",
    9: "was killed (SIGKILL), perhaps for lack of memory",
    11: "died of a segmentation fault (SIGSEGV)",
    15: "was terminated (SIGTERM)",
}


class Cancelled(BaseException):
    """Raised in a job's thread after Ctrl-C. Like KeyboardInterrupt, it passes `except Exception`."""


class CommandFailedError(CheckFailedError):
    def __init__(self, command: Command, outcome: str, output: str) -> None:
        self.output, self.outcome = output, outcome
        self._heading = f"This command {outcome}:\n  $ {_shown(command)}"
        super().__init__(self._heading)
        self.show(output)

    def show(self, text: str) -> None:
        """Let the message end with the end of this, which is the output or a part of it."""
        tail = (f"  {line[:_TAIL_LINE_LENGTH]}" for line in map(hide_logins, text.rstrip().splitlines()[-_TAIL_LINES:]))
        self.cause = "\n".join([self._heading, *tail])


def quote_command(command: Command) -> str:
    return shlex.join(map(str, command))


def _shown(command: Command) -> str:
    return quote_command([hide_logins(str(word)) for word in command])


def describe_status(status: int, output: str = "") -> str:
    # Wine cuts a Windows status to one byte, so the cause is only in what it printed.
    if "wine: Unhandled illegal instruction" in output or "fatal exception: code 0xc000001d" in output:
        status = -4
    # A shell reports its child's death by signal N as 128 + N.
    number = -status if status < 0 else status - 128
    if number in _SIGNAL_WORDS:
        return _SIGNAL_WORDS[number]
    return f"died of signal {number}" if status < 0 else f"ended with exit status {status}"


class Commands:
    """Runs one job's commands, with all their output in `log`."""

    def __init__(
        self,
        log: Path,
        echo: Callable[[str], None] = lambda line: None,
        cancelled: threading.Event | None = None,
    ) -> None:
        self.log = log
        self._echo = echo
        self._cancelled = cancelled or threading.Event()

    def stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def run(
        self,
        command: Command,
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        on_line: Callable[[str], None] = lambda line: None,
        timeout: float | None = None,
    ) -> str:
        """Run to the end and return the output. Any status but 0 raises CommandFailedError."""
        return self._follow(command, _child(command, env=env, cwd=cwd, log=self.log), on_line, timeout)

    @contextmanager
    def standing_by(self, command: Command, *, env: Mapping[str, str]) -> Iterator[Callable[[Command], str]]:
        """Start a program that is silent until it reads more arguments, as JSON. The result gives them, like `run`."""
        with _child(command, env=env, cwd=None, log=self.log, stdin=subprocess.PIPE) as child:

            @contextmanager
            def given(arguments: Command) -> Iterator[subprocess.Popen[bytes]]:
                with suppress(BrokenPipeError), cast("IO[bytes]", child.stdin) as pipe:
                    pipe.write(json.dumps([*map(str, arguments)]).encode())
                yield child

            yield lambda arguments: self._follow([*command, *arguments], given(arguments), lambda line: None, None)

    def _follow(
        self,
        command: Command,
        starting: AbstractContextManager[subprocess.Popen[bytes]],
        on_line: Callable[[str], None],
        timeout: float | None,
    ) -> str:
        self.stop_if_cancelled()
        heading = f"$ {_shown(command)}"
        self._echo(heading)
        deadline = None if timeout is None else time.monotonic() + timeout
        with self.log.open("ab", buffering=0) as sink, self.log.open("rb") as source, ExitStack() as after:
            sink.write(os.fsencode(f"\n{heading}\n"))
            start = source.seek(0, os.SEEK_END)
            # The command writes to the log itself, and may repeat a URL that it was given.
            after.callback(hide_logins_in_file, self.log, start)
            unfinished_line = b""
            with starting as child:
                while True:
                    status = child.poll()
                    *lines, unfinished_line = (unfinished_line + source.read()).split(b"\n")
                    for line in (raw.decode(errors="replace").rstrip() for raw in lines):
                        self._echo(hide_logins(line))
                        on_line(line)
                    if status is not None or (deadline is not None and time.monotonic() > deadline):
                        break
                    if self._cancelled.wait(_POLL_SECONDS):
                        raise Cancelled
            source.seek(max(start, source.tell() - _KEPT_OUTPUT_BYTES))
            output = source.read().decode(errors="replace")
        if status is None:
            raise CommandFailedError(command, f"was stopped after {timeout:g} s", output)
        if status != 0:
            raise CommandFailedError(command, describe_status(status, output), output)
        return output


def run_attached(command: Command, *, env: Mapping[str, str], cwd: Path | None = None) -> int:
    """Run on the caller's terminal, and return the exit status as a shell would."""
    with subprocess.Popen(list(map(str, command)), env=env, cwd=cwd) as child:
        try:
            while child.returncode is None:
                try:
                    child.wait()
                except Terminated:
                    child.terminate()
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_GRACE_SECONDS)
                    raise
                except KeyboardInterrupt:
                    # The terminal sends Ctrl-C to the child too, and an interactive one lives on.
                    continue
        finally:
            child.kill()
    return 128 - child.returncode if child.returncode < 0 else child.returncode


@contextmanager
def _child(
    command: Command, *, env: Mapping[str, str] | None, cwd: Path | None, log: Path, stdin: int = subprocess.DEVNULL
) -> Iterator[subprocess.Popen[bytes]]:
    # Output goes to a file and not a pipe, which a daemon among the children would hold open.
    with log.open("ab", buffering=0) as output:
        try:
            child = subprocess.Popen(
                list(map(str, command)),
                env=env,
                cwd=cwd,
                stdin=stdin,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise MissingPrerequisiteError(f"Cannot start {command[0]}: {error.strerror}.") from error
    try:
        yield child
    finally:
        _end_descendants(child)
        if child.stdin:
            child.stdin.close()


def _end_descendants(child: subprocess.Popen[bytes]) -> None:
    """Terminate, wait, then kill everything in the child's POSIX session: Ninja makes process groups of its own."""
    if sys.platform != "linux":
        _end_tree(child)
        return
    sessions = {child.pid}
    for request in (signal.SIGTERM, signal.SIGKILL):
        asked: set[int] = set()
        deadline = time.monotonic() + _GRACE_SECONDS
        while (alive := _find_members(sessions)) and time.monotonic() < deadline:
            for pid in alive - asked:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, request)
            asked |= alive
            time.sleep(_POLL_SECONDS)
        if not alive:
            break
    child.kill()
    child.wait()


def _end_tree(child: subprocess.Popen[bytes]) -> None:
    """Where there is no /proc. It cannot find what an ended child has left behind."""
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(child.pid)
        alive = [root, *root.children(recursive=True)] if child.poll() is None else []
        for request in (psutil.Process.terminate, psutil.Process.kill):
            for process in alive:
                with suppress(psutil.Error):
                    request(process)
            alive = psutil.wait_procs(alive, timeout=_GRACE_SECONDS)[1]
    child.wait()


def _find_members(sessions: set[int]) -> set[int]:
    """The live processes of `sessions`, which gains each session that a member's child has started."""
    processes = {}
    # Not a glob, which raises if a process ends while it looks.
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):  # noqa: PTH208
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb", buffering=0) as file:  # noqa: PTH123
            state, parent, _group, session = file.read().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                processes[pid] = (int(parent), int(session))
    while True:
        members = {pid for pid, (_, session_id) in processes.items() if session_id in sessions}
        started = {session_id for parent_id, session_id in processes.values() if parent_id in members} - sessions
        if not started:
            return members
        sessions |= started
