"""Which job runs when. A job gets a thread only once nothing that it waits for is left."""

from __future__ import annotations

import queue
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from wheelyard.pipeline.delivery import Outputs
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.project.job import Job
from wheelyard.wheel import WheelName

# From here on, one stable ABI may serve Pythons with and without the GIL (PEP 803).
_FIRST_WITH_ABI3T = 15


@dataclass(frozen=True, kw_only=True)
class Turn:
    """What a job starts with."""

    # The wheel of its CPU job, unless it has none or that failed.
    common: Path | None
    # Wheels of older Pythons' jobs that serve this one's too.
    shared: Outputs
    # Takes its wheel before the tests, so that the jobs which that does not serve can start.
    announce: Callable[[Path], None]


def run_in_turn(jobs: Sequence[Job], run: Callable[[Job, Turn], Outputs], pool: Executor, at_once: int) -> None:
    """`run` gives what the job delivered, which is nothing if it failed."""
    waiting = sorted(jobs, key=_order)
    board, running = _Board(waiting), 0
    events: queue.SimpleQueue[tuple[Job, Path | Future[Outputs]]] = queue.SimpleQueue()

    def post(job: Job, event: Path | Future[Outputs]) -> None:
        events.put((job, event))

    while waiting or running:
        while running < at_once and (job := next(filter(board.is_ready, waiting), None)):
            waiting.remove(job)
            running += 1
            turn = Turn(common=board.common_wheel(job), shared=board.shared_with(job), announce=partial(post, job))
            pool.submit(run, job, turn).add_done_callback(partial(post, job))
        job, event = events.get()
        if isinstance(event, Path):
            board.announce(job, [event])
        else:
            running -= 1
            board.finish(job, event.result())


class _Board:
    """Only its wheel tells whether the job for an older Python has done a newer one's build."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._older: dict[str, list[Job]] = {}
        self._delivered: dict[str, Outputs] = {}
        # For each job whose wheels are known: the Pythons that they serve, of those that have a job.
        self._served: dict[str, set[Interpreter]] = {}
        self._pythons = {job.python for job in jobs if job.python}
        kinds = defaultdict[object, list[Job]](list)
        for job in jobs:
            kind = kinds[job.target, job.variant and (job.variant.name, job.variant.archs)]
            self._older[job.label] = list(kind) if job.builder == "cross" and job.python else []
            kind.append(job)

    def announce(self, job: Job, wheels: Sequence[Path]) -> None:
        self._served[job.label] = {each for each in self._pythons if any(_takes(each, wheel) for wheel in wheels)}

    def finish(self, job: Job, outputs: Outputs) -> None:
        self._delivered[job.label] = outputs
        self.announce(job, [wheel for wheel, _report in outputs])

    def is_ready(self, job: Job) -> bool:
        if job.base and job.base not in self._delivered:
            return False
        older = self._older[job.label]
        served = set[Interpreter]().union(*(self._served.get(each.label, ()) for each in older))
        # Until a wheel shows otherwise, the project's may have no ABI, and serve every Python.
        has_abi = bool(served) and job.python not in served
        for other in (each for each in older if each.label not in self._delivered):
            if other.label in self._served:
                if job.python in self._served[other.label]:
                    return False
            elif not has_abi or _may_share_abi(other.python, job.python):
                return False
        return True

    def common_wheel(self, job: Job) -> Path | None:
        return next((wheel for wheel, _report in self._delivered[job.base]), None) if job.base else None

    def shared_with(self, job: Job) -> Outputs:
        """Each job that shares a wheel adds a trial to its report, so the last report is the one to go on from."""
        made = dict(output for other in self._older[job.label] for output in self._delivered.get(other.label, ()))
        return [(wheel, report) for wheel, report in made.items() if job.python and _takes(job.python, wheel)]


def _order(job: Job) -> tuple[bool, int, bool]:
    python = job.python or Interpreter(0)
    return bool(job.variant), python.minor, python.free_threaded


def _takes(python: Interpreter, wheel: Path) -> bool:
    return python.takes(WheelName.parse(wheel.name).tags)


def _may_share_abi(older: Interpreter | None, newer: Interpreter | None) -> bool:
    return not (older and newer) or older.free_threaded == newer.free_threaded or older.minor >= _FIRST_WITH_ABI3T
