"""A lock in a bucket, made of conditional writes. It ends by itself if its holder is killed.

The holder keeps rewriting the object. One that waits takes it over after seeing it unchanged for a whole term, so no
two machines' clocks are ever compared.
"""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from wheelyard.errors import CheckFailedError, WheelyardError
from wheelyard.index.s3.bucket import Bucket

TERM_SECONDS = 30.0
_LONGEST_PAUSE = 2.0
_FREE, _HELD = b"free ", b"held "


class Lease:
    def __init__(self, bucket: Bucket, key: str) -> None:
        self._bucket, self._key = bucket, key
        self._etag: str | None = None
        self._renewed = 0.0
        self._turn = threading.Lock()

    @contextmanager
    def held(self, on_wait: Callable[[], None]) -> Iterator[None]:
        self._acquire(on_wait)
        done = threading.Event()

        def keep() -> None:
            while not done.wait(TERM_SECONDS / 12):
                # The next write meets the same fault, and reports it.
                with suppress(WheelyardError):
                    self.confirm()

        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            self._require_conditions()
            yield
        finally:
            done.set()
            keeper.join()
            # If this fails, the lease runs out.
            with suppress(WheelyardError):
                self._replace(_FREE, self._etag)

    def confirm(self) -> None:
        """Raises unless most of a term is left."""
        with self._turn:
            if time.monotonic() - self._renewed > TERM_SECONDS / 6 and not self._replace(_HELD, self._etag):
                raise self.lost()

    def lost(self) -> CheckFailedError:
        return CheckFailedError(
            f"Another writer changed the index while this run held s3://{self._bucket.name}/{self._key}. "
            f"A run that stalls for {TERM_SECONDS:.0f} s loses its turn.",
            "Nothing is lost. Run it again.",
        )

    def _acquire(self, on_wait: Callable[[], None]) -> None:
        seen, since, pause = None, time.monotonic(), 0.05
        while True:
            content, etag = self._bucket.get(self._key) or (_FREE, None)
            if etag != seen:
                seen, since = etag, time.monotonic()
            is_free = content.startswith(_FREE) or time.monotonic() - since > TERM_SECONDS
            if is_free and self._replace(_HELD, etag):
                return
            time.sleep(pause)
            if pause < _LONGEST_PAUSE / 2 <= pause * 2:
                on_wait()
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _replace(self, state: bytes, over: str | None) -> bool:
        started = time.monotonic()
        # New bytes each time, for a new ETag.
        etag = self._bucket.put(self._key, state + secrets.token_hex(16).encode(), over)
        if etag:
            self._etag, self._renewed = etag, started
        return bool(etag)

    def _require_conditions(self) -> None:
        """A store that ignores them would let every publisher in at once."""
        with self._turn:
            if self._replace(_HELD, None) or self._replace(_HELD, f'"{"0" * 32}"'):
                raise CheckFailedError(
                    f"The store of the bucket {self._bucket.name} ignores If-Match or If-None-Match on a write, "
                    "so two publishers could undo each other's work.",
                    "Upgrade it, or publish to a folder and copy that to the bucket.",
                )
