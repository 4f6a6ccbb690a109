"""Fetching files from where a lock file says that they are."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from wheelyard.errors import CheckFailedError, WheelyardError
from wheelyard.index.client import Index, IndexFile
from wheelyard.index.client.urls import is_url, shown, without_login
from wheelyard.progress import Progress
from wheelyard.resolver.configured import ConfiguredIndexes, connection_for
from wheelyard.resolver.listed import Locked
from wheelyard.wheel import WheelReader


class LockedFiles:
    def __init__(self, public: ConfiguredIndexes, progress: Progress) -> None:
        self._public, self._progress = public, progress
        self._hosts: dict[str, _Host] = {}
        self._lock = threading.Lock()

    def files(self, locked: Locked) -> dict[IndexFile, Index]:
        found: dict[IndexFile, Index] = {}
        for file in locked.files:
            root = "{}://{}".format(*urlsplit(file.url)) if is_url(file.url) else ""
            with self._lock:
                if root not in self._hosts:
                    self._hosts[root] = _Host(root, self._public, self._progress)
            plain = replace(file, url=without_login(file.url)) if root else file
            self._hosts[root].listed.setdefault(file.project, (locked, []))[1].append(plain)
            found[plain] = self._hosts[root]
        return found


class _Host(Index):
    """One server's files, or this machine's if `root` is empty."""

    def __init__(self, root: str, public: ConfiguredIndexes, progress: Progress) -> None:
        super().__init__(root or Path.cwd(), exact=True, connection=connection_for(root), progress=progress)
        self.location = shown(root) or "the lock's folder"
        self.listed: dict[str, tuple[Locked, list[IndexFile]]] = {}
        self._public = public
        self._fetched: dict[IndexFile, Path] = {}

    def download(self, file: IndexFile) -> Path:
        if file not in self._fetched:
            locked = self.listed[file.project][0]
            try:
                self._fetched[file] = super().download(file)
            except WheelyardError as error:
                # Behind a mirror, or with a login that only the settings have, the lock's own URL is of no use.
                if not (path := self._elsewhere(file, locked) if locked.hashes else None):
                    raise CheckFailedError(
                        f"Cannot get {file.filename} as {locked.source} locks it. {error.cause}",
                        "Configure an index that has those bytes, or lock again.",
                    ) from error
                self._fetched[file] = path
        return self._fetched[file]

    def metadata(self, wheel: IndexFile) -> bytes:
        if wheel not in self._fetched:
            return super().metadata(wheel)
        with WheelReader(self._fetched[wheel]) as reader:
            return reader.read(f"{reader.dist_info}/METADATA")

    def _files(self, project: str) -> tuple[IndexFile, ...]:
        return tuple(self.listed[project][1])

    def _elsewhere(self, file: IndexFile, locked: Locked) -> Path | None:
        try:
            offered: Iterable[tuple[IndexFile, Index]] = self._public.files(file.project).items()
            same = ((each, index) for each, index in offered if each.filename == file.filename)
            return next((index.download(each) for each, index in same if locked.admits(each, index)), None)
        except WheelyardError:
            return None
