"""Where the cache is, and making its entries. An entry is a folder that either is whole or does not exist."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar, cast

import filelock
import platformdirs

from wheelyard.cache.contents import NO_RECORD, damage_to_entry, record_contents
from wheelyard.cache.leases import LEASES, add_lease
from wheelyard.disk import naming_full_disk
from wheelyard.errors import BadInputError, MissingPrerequisiteError, WheelyardError

# In `locks`, of a cache that was started in a folder with other things in it.
SHARED_MARK = "shared-folder"
Answer = TypeVar("Answer")


class OfflineError(MissingPrerequisiteError):
    def __init__(self, *lacking: str) -> None:
        self.lacking = lacking
        super().__init__(
            f"WHEELYARD_OFFLINE is set, and the cache lacks: {'; '.join(lacking)}.",
            "Run the same command once with a network, or set WHEELYARD_CACHE_DIR to a cache that was warmed.",
        )


class DamagedCacheError(MissingPrerequisiteError):
    def __init__(self, name: str, damage: str) -> None:
        super().__init__(
            f"The cache entry {name} is damaged: {damage}.",
            f"Run `wheelyard cache prune {name}`, and then this command again.",
        )


@contextmanager
def gather_lacking() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Go on after each `attempt()` block that lacks a download, then name all that is lacking at once."""
    lacking: list[str] = []

    @contextmanager
    def attempt() -> Iterator[None]:
        try:
            yield
        except OfflineError as error:
            lacking.extend(error.lacking)

    yield attempt
    if lacking:
        raise OfflineError(*dict.fromkeys(lacking))


def fingerprint(*parts: object) -> str:
    """A short name for the inputs of a cache entry."""
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Cache:
    root: Path
    offline: bool = False
    _checked: set[str] = field(default_factory=set, compare=False, repr=False)
    _answers: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_environment(cls) -> Cache:
        root = Path(os.environ.get("WHEELYARD_CACHE_DIR") or platformdirs.user_cache_dir("wheelyard"))
        offline = os.environ.get("WHEELYARD_OFFLINE", "").strip().lower() not in (
            "",
            "0",
            "false",
            "no",
            "off",
        )
        return cls(root=root.expanduser().resolve(), offline=offline)

    def folder(self, name: str) -> Path:
        """A folder that its user keeps consistent itself."""
        self._use(name)
        return self._make(name)

    def asked_once(self, question: Hashable, ask: Callable[[], Answer]) -> Answer:
        """In memory. The jobs of one command share this object, and so the answer."""
        if question not in self._answers:
            self._answers[question] = ask()
        return cast("Answer", self._answers[question])

    def has(self, name: str) -> bool:
        return (self.root / name).is_dir()

    def naming_full_disk(self) -> AbstractContextManager[None]:
        mend = "Make room with `wheelyard cache prune --max-size SIZE`, or set WHEELYARD_CACHE_DIR to another disk."
        return naming_full_disk(self.root, mend)

    @contextmanager
    def lock(self, name: str, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Exclude other threads and processes. The system frees the lock when its holder dies."""
        # Listed first: another process that starts the cache makes `locks` before anything else.
        if any(map(_may_be_the_users, self._make(".").iterdir())) and not self.has("locks"):
            (self._make("locks") / SHARED_MARK).touch()
        lock = filelock.FileLock(self._make("locks") / name.replace("/", "--"))
        while not lock.is_locked:
            with suppress(filelock.Timeout):
                lock.acquire(timeout=0.2, poll_interval=0.005)
            if not lock.is_locked:
                while_waiting()
        try:
            yield
        finally:
            lock.release()

    def set_aside(self, name: str) -> Path:
        """Take an entry's name away in one step. Returns what is then to be deleted."""
        doomed = _partial_name(self.root / name)
        with suppress(FileNotFoundError):
            (self.root / name).rename(doomed)
        return doomed

    def discard(self, name: str) -> None:
        """Remove an entry, so that no reader meets half of it."""
        remove_tree(self.set_aside(name))

    def entry(
        self,
        name: str,
        fill: Callable[[Path], None],
        while_waiting: Callable[[], None] = lambda: None,
        on_damage: Callable[[str], None] = lambda damage: None,
    ) -> Path:
        """The folder `name`. If it is missing or damaged, `fill` makes its content under another name first."""
        path = self.root / name
        if name not in self._checked:
            self._use(name)
        if not path.is_dir() or (name not in self._checked and damage_to_entry(path)):
            with self.lock(name, while_waiting):
                self._mend(name, fill, on_damage)
        self._checked.add(name)
        return path

    def _mend(self, name: str, fill: Callable[[Path], None], on_damage: Callable[[str], None]) -> None:
        if not self.has(name):
            self._fill(name, fill)
        elif (damage := damage_to_entry(self.root / name)) and not (damage == NO_RECORD and self.offline):
            on_damage(damage)
            # One that the first release made is most likely whole, and better than none.
            with suppress(WheelyardError) if damage == NO_RECORD else nullcontext():
                self._fill(name, fill)

    def _fill(self, name: str, fill: Callable[[Path], None]) -> None:
        path = self.root / name
        for abandoned in self._make(str(Path(name).parent)).glob(f".{glob.escape(path.name)}.*.partial"):
            remove_tree(abandoned)
        partial = _partial_name(path)
        try:
            # Before the clean-up makes room again.
            with self.naming_full_disk():
                partial.mkdir()
                fill(partial)
                record_contents(partial)
                self.discard(name)
                partial.rename(path)
        finally:
            remove_tree(partial)

    def _use(self, name: str) -> None:
        """Keep it from being pruned until this process ends, and note the time."""
        with self.naming_full_disk(), self.lock(LEASES):
            add_lease(self._make(LEASES), name)
        for folder in (PurePosixPath(name), *PurePosixPath(name).parents[:-1]):
            with suppress(OSError):
                os.utime(self.root / folder)

    def _make(self, name: str) -> Path:
        path = self.root / name
        if os.pathsep in str(self.root):
            raise BadInputError(
                f"The cache folder {self.root} has {os.pathsep!r} in its path, so it cannot go on PATH.",
                "Set WHEELYARD_CACHE_DIR to another folder.",
            )
        try:
            with self.naming_full_disk():
                path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MissingPrerequisiteError(
                f"Cannot write to the cache at {self.root}: {error.strerror}.",
                "Set WHEELYARD_CACHE_DIR to a folder that you can write to.",
            ) from error
        return path


def remove_tree(path: Path) -> None:
    """As much as can be removed, of a folder or a file."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _may_be_the_users(path: Path) -> bool:
    return path.name != "lost+found" and not path.name.startswith(".") and not path.is_symlink()


def _partial_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
