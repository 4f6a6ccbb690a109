"""Threads for every core, which stop soon after an error or Ctrl-C."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Self, TypeVar

from wheelyard.process import Cancelled

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each holds a few megabytes.
_MAX_THREADS = 16
_MOST_WAITING = 8


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """`map` runs long tasks, which may wait for the short ones that they give to `pool`."""

    def __init__(self) -> None:
        cores = core_count()
        self.pool = ThreadPoolExecutor(min(cores, _MAX_THREADS))
        self._leaders = ThreadPoolExecutor(min(cores, _MAX_THREADS // 2))
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._stopped.set()
        for executor in (self.pool, self._leaders):
            executor.shutdown(cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        try:
            futures = [self._leaders.submit(task, item) for item in items]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            # The caller is about to close the files that the others use.
            self.stop()
            raise
        return [future.result() for future in futures]

    def behind(self, use: Callable[[Item], None], items: Iterable[Item]) -> None:
        """Use each item on another thread, in order, while this one makes the next."""
        with ThreadPoolExecutor(1) as follower:
            waiting: deque[Future[None]] = deque()
            for item in self.until_stopped(items):
                waiting.append(follower.submit(use, item))
                if len(waiting) > _MOST_WAITING:
                    waiting.popleft().result()
            for each in waiting:
                each.result()

    def until_stopped(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if self._stopped.is_set():
                raise Cancelled
            yield item
