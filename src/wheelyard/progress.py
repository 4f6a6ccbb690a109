"""What long work tells its caller as it goes."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from wheelyard.report import StepTime


class Progress:
    """Ignores every event: override those you want. Jobs call it from their own threads."""

    def jobs_planned(self, jobs: Sequence[str]) -> None:
        """A build is about to run these."""

    def job_finished(self, job: str, seconds: float, *, passed: bool) -> None:
        pass

    def step_started(self, job: str, step: str) -> None:
        pass

    def step_finished(self, job: str, step: str, seconds: float, *, passed: bool) -> None:
        pass

    def downloading(self, job: str, what: str, done: int, total: int) -> None:
        """`done` of `total` bytes have arrived."""

    def message(self, job: str, text: str) -> None:
        """Something that the user should read."""

    def output(self, job: str, line: str) -> None:
        """A command, or a line that it printed."""


@contextmanager
def timed_step(progress: Progress | None, job: str, name: str, steps: list[StepTime]) -> Iterator[None]:
    """Announce a step, and add its time to `steps`."""
    progress = progress or Progress()
    progress.step_started(job, name)
    started, passed = time.monotonic(), False
    try:
        yield
        passed = True
    finally:
        steps.append(StepTime(name=name, seconds=round(time.monotonic() - started, 2)))
        progress.step_finished(job, name, steps[-1].seconds, passed=passed)
