"""Where one job works: its folder, its log, the cache, and the way to the user's screen."""

from __future__ import annotations

import functools
import re
import secrets
import shutil
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wheelyard.cache import Cache, OfflineError
from wheelyard.cache.store import DamagedCacheError
from wheelyard.errors import CheckFailedError, DiskFullError, WheelyardError
from wheelyard.passwords import hide_logins
from wheelyard.process import Commands
from wheelyard.progress import Progress, timed_step
from wheelyard.report import StepTime

_KEEP_FAILED_SECONDS = 7 * 24 * 3600


class Workspace:
    def __init__(
        self,
        label: str,
        progress: Progress | None = None,
        cancelled: threading.Event | None = None,
        cache: Cache | None = None,
    ) -> None:
        """Jobs that are given one `cache` check each of its entries once."""
        self.label = label
        self.progress = progress or Progress()
        self.cache = cache or Cache.from_environment()
        self.steps: list[StepTime] = []
        self.failed_step: str | None = None
        self.root = self.cache.folder(f"work/{label.replace(' ', '-')}-{secrets.token_hex(4)}")
        self.root.chmod(0o700)
        _remove_old_failures(self.root.parent)
        self.log = self.root / "log.txt"
        self._commands = Commands(self.log, functools.partial(self.progress.output, label), cancelled)
        self.run = self._commands.run
        self.standing_by = self._commands.standing_by
        self.stop_if_cancelled = self._commands.stop_if_cancelled
        # Ends the servers that the job started.
        self.at_end = ExitStack()

    def folder(self, name: str) -> Path:
        path = self.root / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def close(self, *, keep: bool) -> None:
        self.at_end.close()
        if not keep:
            shutil.rmtree(self.root, ignore_errors=True)

    def log_failure(self, error: Exception) -> None:
        text = str(error) if isinstance(error, WheelyardError) else "".join(traceback.format_exception(error))
        # The failure may be a full disk.
        with suppress(OSError), self.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"\nFAILED: {hide_logins(text)}\n")

    def say(self, text: str) -> None:
        self.progress.message(self.label, text)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self._commands.stop_if_cancelled()
        self.failed_step = name
        with timed_step(self.progress, self.label, name, self.steps):
            yield
        self.failed_step = None
        self._commands.stop_if_cancelled()

    @contextmanager
    def continuing_step(self) -> Iterator[None]:
        """The last step is the one that fails, if this does."""
        self.failed_step = self.steps[-1].name
        yield
        self.failed_step = None

    @contextmanager
    def within(self, name: str) -> Iterator[None]:
        """Meanwhile the job works in a folder of that name, with the same log."""
        outer, self.root = self.root, self.folder(name)
        try:
            yield
        finally:
            self.root = outer

    def cached(self, name: str, fill: Callable[[Path], None]) -> Path:
        def on_damage(damage: str) -> None:
            self.say(f"the cache entry {name} must be made again: {damage}")

        return self.cache.entry(name, fill, self._while_waiting(name), on_damage)

    def downloaded(self, name: str, what: str, fill: Callable[[Path], None]) -> Path:
        """A cache entry that takes a network to make. `what` names it for people."""

        def refuse(_folder: Path) -> None:
            raise OfflineError(f"a whole copy of {what}, as {name} is damaged" if self.cache.has(name) else what)

        return self.cached(name, refuse if self.cache.offline else fill)

    @contextmanager
    def blaming_the_cache(self) -> Iterator[None]:
        """Around a job: a full or damaged cache makes programs fail in ways that point elsewhere."""
        try:
            with self.cache.naming_full_disk():
                yield
        except CheckFailedError as error:
            if not isinstance(error, DiskFullError):
                error.mend = self._damage_behind(error.cause) or error.mend
            raise

    def _damage_behind(self, output: str) -> str | None:
        """zig fills its own folder, which has no record."""
        for named in re.finditer(rf"{re.escape(str(self.cache.root))}/(zig/[^/]+)/(o/[\w./+-]+)", output):
            if not Path(named[0]).exists():
                return str(DamagedCacheError(named[1], f"{named[2]} is missing"))
        return None

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self.cache.lock(name, self._while_waiting(name)):
            yield

    def _while_waiting(self, name: str) -> Callable[[], None]:
        say_once = functools.cache(lambda: self.say(f"waiting for another job that holds {name}"))

        def check() -> None:
            self._commands.stop_if_cancelled()
            say_once()

        return check


@contextmanager
def open_workspace(label: str, progress: Progress | None = None) -> Iterator[Workspace]:
    """A workspace that is removed afterwards, unless a check failed and its log is worth reading."""
    workspace = Workspace(label, progress)
    keep = False
    try:
        with workspace.blaming_the_cache():
            yield workspace
    except CheckFailedError as error:
        keep = True
        workspace.log_failure(error)
        raise CheckFailedError(str(error), f"Full log: {workspace.log}") from error
    finally:
        workspace.close(keep=keep)


def _remove_old_failures(parent: Path) -> None:
    for kept in parent.iterdir():
        with suppress(OSError):
            if (kept / "log.txt").exists() and time.time() - kept.stat().st_mtime > _KEEP_FAILED_SECONDS:
                shutil.rmtree(kept)
