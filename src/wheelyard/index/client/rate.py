"""Waiting for a server that limits the rate of requests: for a bounded time, and never in silence."""

from __future__ import annotations

import threading
import time
from concurrent.futures import CancelledError

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from wheelyard.errors import CheckFailedError
from wheelyard.progress import Progress

# Seconds before each further try, where the server names no time.
PAUSES = (1, 2, 4, 8, 15)
# For one request, over all its tries.
LONGEST_WAIT = 60


class RateLimitedError(CheckFailedError):
    """The server wants fewer requests."""


class Stoppable(Progress):
    """For requests in other threads. Once `stopped` is set, a wait ends at once, and a download at its next chunk."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self.stopped = progress, threading.Event()

    def downloading(self, job: str, what: str, done: int, total: int) -> None:
        self.sleep(0)
        self._progress.downloading(job, what, done, total)

    def message(self, job: str, text: str) -> None:
        self._progress.message(job, text)

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise CancelledError


def is_rate_limit(answer: requests.Response) -> bool:
    return answer.status_code == 429 or (answer.status_code == 503 and "Retry-After" in answer.headers)


class Patience:
    """The waits of one request to `place`."""

    def __init__(self, place: str, progress: Progress, job: str) -> None:
        self._place, self._progress, self._job = place, progress, job
        self._pauses, self._waited = iter(PAUSES), 0.0

    def wait(self, answer: requests.Response) -> None:
        """Returns when the request may be sent again, or raises RateLimitedError."""
        limited = f"{self._place} limits the rate of requests ({answer.status_code})"
        pause, asked = next(self._pauses, None), _retry_after(answer)
        if pause is None:
            raise RateLimitedError(
                f"{limited}, and still does after {len(PAUSES) + 1} tries in {self._waited:.0f} s.",
                "Run it again later, or ask the server's owner for a higher rate.",
            )
        seconds = asked or pause
        if self._waited + seconds > LONGEST_WAIT:
            raise RateLimitedError(
                f"{limited}, and needs a wait of {seconds:.0f} s. wheelyard waits {LONGEST_WAIT} s in all.",
                "Run it again after that time, or ask the server's owner for a higher rate.",
            )
        self._progress.message(self._job, f"{limited}: waiting {seconds:.0f} s")
        self._waited += seconds
        (self._progress.sleep if isinstance(self._progress, Stoppable) else time.sleep)(seconds)


def _retry_after(answer: requests.Response) -> float | None:
    try:
        return Retry().parse_retry_after(answer.headers.get("Retry-After", ""))
    except (InvalidHeader, ValueError, OverflowError):
        return None
