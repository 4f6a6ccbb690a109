"""Answering the compiler wrapper while a build runs: it fetches what few builds need, and speaks to the user.

wrapper/requests.py is the other side. They share a folder, which needs no port and ends with the job.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wheelyard.files import write_text
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace

_POLL_SECONDS = 0.05


@dataclass(frozen=True, kw_only=True)
class Addition:
    """A part of a compiler that has been fetched."""

    # What the wrapper is told.
    folder: Path
    tools: Mapping[str, str]
    runtimes: tuple[NativePackage, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Offer:
    fetch: Callable[[Workspace], Addition]
    # The names of its runtimes' files. A library that was built earlier may need them, with no compiler call.
    libraries: tuple[str, ...] = ()


class OnDemand:
    """It answers until the workspace closes."""

    def __init__(
        self, workspace: Workspace, name: str, offers: Mapping[str, Offer], runtimes: tuple[NativePackage, ...]
    ) -> None:
        self._workspace, self._offers = workspace, offers
        self._requests = workspace.folder(f"compiler/{name}/requests")
        # Links to the libraries of all `runtimes`.
        self.libraries = workspace.folder(f"compiler/{name}/libraries")
        self.runtimes: list[NativePackage] = []
        self.tools: dict[str, str] = {}
        self._failure: BaseException | None = None
        self._said: set[str] = set()
        self._add(runtimes)
        ended = threading.Event()
        thread = threading.Thread(target=self._serve, args=[ended], daemon=True)
        thread.start()
        workspace.at_end.callback(thread.join)
        workspace.at_end.callback(ended.set)

    def fetch_for(self, libraries: Iterable[str]) -> None:
        """After the dependencies. What their builds fetched is forgotten, as cached ones fetch nothing."""
        names = set(libraries)
        self.tools.clear()
        for offer in self._offers.values():
            if not names.isdisjoint(offer.libraries):
                self._fetch(offer)

    def raise_failure(self) -> None:
        """A build system that only probed goes on without what could not be fetched."""
        if self._failure:
            raise self._failure

    def _fetch(self, offer: Offer) -> Path:
        addition = offer.fetch(self._workspace)
        self.tools |= addition.tools
        self._add(addition.runtimes)
        return addition.folder

    def _add(self, runtimes: tuple[NativePackage, ...]) -> None:
        for package in runtimes:
            if package not in self.runtimes:
                self.runtimes.append(package)
                for library in (path for folder in package.library_folders for path in folder.iterdir()):
                    with suppress(FileExistsError):
                        (self.libraries / library.name).symlink_to(library)

    def _serve(self, ended: threading.Event) -> None:
        while not ended.wait(_POLL_SECONDS):
            for notice in self._requests.glob("*.say"):
                if (text := notice.read_text(encoding="utf-8")) not in self._said:
                    self._said.add(text)
                    self._workspace.say(text)
                notice.unlink()
            for request in self._requests.glob("*.wanted"):
                if not request.with_suffix(".answer").exists():
                    write_text(request.with_suffix(".answer"), self._answer(request.stem))

    def _answer(self, name: str) -> str:
        try:
            return f"ready\n{self._fetch(self._offers[name])}"
        except BaseException as error:
            self._failure = self._failure or error
            return f"failed\n{error}"
