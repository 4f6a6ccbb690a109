"""The user cache. An entry is a folder that either is whole or does not exist."""

from __future__ import annotations

import glob
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

from wheelyard.errors import BadInputError, MissingPrerequisiteError


class OfflineError(MissingPrerequisiteError):
    def __init__(self, *lacking: str) -> None:
        self.lacking = lacking
        super().__init__(
            f"WHEELYARD_OFFLINE is set, and the cache lacks: {'; '.join(lacking)}.",
            "Run the same command once with a network, or set WHEELYARD_CACHE_DIR to a cache that was warmed.",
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
        path = self.root / name
        if os.pathsep in str(self.root):
            raise BadInputError(
                f"The cache folder {self.root} has {os.pathsep!r} in its path, so it cannot go on PATH.",
                "Set WHEELYARD_CACHE_DIR to another folder.",
            )
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MissingPrerequisiteError(
                f"Cannot write to the cache at {self.root}: {error.strerror}.",
                "Set WHEELYARD_CACHE_DIR to a folder that you can write to.",
            ) from error
        return path

    def has(self, name: str) -> bool:
        return (self.root / name).is_dir()

    @contextmanager
    def lock(self, name: str, while_waiting: Callable[[], None]) -> Iterator[None]:
        """Exclude other threads and processes. The system frees the lock when its holder dies."""
        lock = filelock.FileLock(self.folder("locks") / name.replace("/", "--"))
        while not lock.is_locked:
            with suppress(filelock.Timeout):
                lock.acquire(timeout=0.2)
            if not lock.is_locked:
                while_waiting()
        try:
            yield
        finally:
            lock.release()

    def discard(self, name: str) -> None:
        """Remove an entry, so that no reader meets half of it."""
        path = self.root / name
        doomed = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
        with suppress(FileNotFoundError):
            path.rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)

    def entry(self, name: str, fill: Callable[[Path], None], while_waiting: Callable[[], None] = lambda: None) -> Path:
        """The folder `name`. If it is missing, `fill` makes its content under another name first."""
        path = self.root / name
        if path.is_dir():
            return path
        with self.lock(name, while_waiting):
            if path.is_dir():
                return path
            parent = self.folder(str(Path(name).parent))
            for abandoned in parent.glob(f".{glob.escape(path.name)}.*.partial"):
                shutil.rmtree(abandoned, ignore_errors=True)
            partial = parent / f".{path.name}.{secrets.token_hex(4)}.partial"
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(path)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        return path
