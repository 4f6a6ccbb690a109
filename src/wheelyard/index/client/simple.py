"""A simple index on a server, and what it takes to believe that it lacks a project."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from urllib.parse import urlsplit

from packaging.utils import is_normalized_name

from wheelyard.errors import BadInputError
from wheelyard.index.client.answers import Listing, UnclearError, may_go_on, name_in, read_links, read_listing, retrying
from wheelyard.index.client.file import IndexFile, linked_files
from wheelyard.index.client.transport import ForbiddenError, Page, RejectedError, Transport
from wheelyard.index.client.urls import shown
from wheelyard.progress import Progress

_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"}
_MOST_SAMPLED = 5
# Asked for, to learn what an index answers for a name that it lacks.
_NO_PROJECT = "wheelyard-no-such-project"


class Proof(Enum):
    """What must stand behind "not found"."""

    # A private index's: it shows that it is an index, and its list of projects lacks the name.
    FULL = auto()
    # Its list, if it has one, lacks the name. An index that is set for uv may have none.
    UNLISTED = auto()
    # Where no other index is kept from the name.
    NONE = auto()


def no_index_at(place: str) -> BadInputError:
    return BadInputError(
        f"There is no index at {place}.",
        "Check the URL. If the index has no list of projects, ask for at least one project that it has.",
    )


def without_files(place: str, project: str) -> UnclearError:
    return UnclearError(
        f"The index {place} knows {project}, and gives no wheel or sdist of it. No other index may supply it.",
        f"Publish {project} there again, or remove what is left of it.",
    )


def find_home(transport: Transport, root: str) -> str | None:
    """Where the root page is, after redirects; None if there is none."""
    with transport.get(f"{root}/", _ACCEPT, follow=lambda target: _host(target) == _host(root)) as answer:
        if answer.is_redirect and root.endswith("simple") and name_in(answer.headers["Location"]).endswith("simple"):
            # The login is not sent there, and it may be anyone's index.
            raise BadInputError(
                f"The index {shown(root)} has moved to {shown(answer.headers['Location'])}.",
                "If that is the same index, give its new URL.",
            )
        return answer.url if answer.status_code == 200 else None


class SimpleServer:
    """With no `home`, every redirect is followed, as pip does. `expected` are names that it may well have.

    With `refuses_missing`, the user has said that its 403 means "not found".
    """

    def __init__(
        self,
        transport: Transport,
        root: str,
        home: str | None,
        proof: Proof,
        expected: Sequence[str],
        progress: Progress,
        *,
        refuses_missing: bool = False,
    ) -> None:
        self._transport, self._root, self._home, self._proof = transport, root, home, proof
        self._expected, self._progress, self._refuses_missing = expected, progress, refuses_missing
        self._lock = threading.Lock()
        self._listing = functools.cache(self._read_listing)

    def files(self, project: str) -> list[IndexFile]:
        return retrying(lambda: self._files(project))

    @functools.cached_property
    def serves_expected(self) -> bool:
        return any(map(self._serves, self._expected))

    @functools.cached_property
    def forbids_missing(self) -> bool:
        """As S3 does. Where a missing name gets another answer, 403 is a true refusal."""
        try:
            self._page(_NO_PROJECT)
        except ForbiddenError:
            return True
        return False

    def _lacks_forbidden(self, project: str) -> bool:
        """A wrong password gets 403 for every name too, so the index must show that it can be read."""
        if self._refuses_missing:
            return True
        if not self.forbids_missing:
            return False
        with self._lock:
            if not self.serves_expected and not self._root_page():
                return False
            listing = self._listing()
        return project not in listing.names and (listing.declared or self.serves_expected)

    def _files(self, project: str) -> list[IndexFile]:
        try:
            page = self._page(project)
        except ForbiddenError:
            if not self._lacks_forbidden(project):
                raise
            return []
        links = read_links(page, project) if page.found else []
        files = linked_files(project, links, page.url)
        if files or self._proof is Proof.NONE:
            return files
        with self._lock:
            listing = self._listing()
        if links or (page.found and not listing.declared):
            raise without_files(shown(self._root), project)
        if page.leads_to and (project in listing.names or not listing.declared):
            raise UnclearError(f"{shown(page.url)} leads out of the index, to {shown(page.leads_to)}.")
        if project in listing.names:
            raise without_files(shown(self._root), project)
        return []

    def _page(self, project: str) -> Page:
        def read() -> Page:
            return self._transport.page(f"{self._root}/{project}/", _ACCEPT, follow=lambda to: self._owns(to, project))

        page = read()
        # pypiserver sends a name that it lacks on to the public index, whose files are not its own.
        if page.leads_to and name_in(page.leads_to) != project:
            raise UnclearError(f"{shown(page.url)} leads to {shown(page.leads_to)}, which is no page of {project}.")
        if page.found and may_go_on(page) and read().body != page.body:
            raise UnclearError(f"The page {shown(page.url)} is cut short.")
        return page

    def _owns(self, url: str, project: str) -> bool:
        if not self._home:
            return True
        if name_in(url) != project:
            return _host(url) == _host(self._root)
        return _folder(url).rpartition("/")[0] in (_folder(self._root), _folder(self._home))

    def _read_listing(self) -> Listing:
        """It is `declared` also if one of its links leads to a project's page."""
        seen: list[tuple[Page | None, Listing]] = []

        def read() -> Listing:
            page = self._root_page()
            listing = read_listing(page) if page and page.found else Listing(names=frozenset(), declared=False)
            seen.append((page, listing))
            sample = sorted(filter(is_normalized_name, listing.names))[:_MOST_SAMPLED]
            # A list that may be cut short counts once it has read the same twice.
            whole = not page or not may_go_on(page) or seen.count(seen[-1]) > 1
            if whole and (listing.declared or any(map(self._serves, sample))):
                return Listing(names=listing.names, declared=True)
            raise _NoListError(f"{shown(self._root)}/ is not the list of an index's projects.")

        try:
            return retrying(read)
        except _NoListError:
            # Some indexes have no list. One that has a passing fault does not give the same answer each time.
            if len(seen) < 2 or len(set(seen)) > 1:
                raise
        if self._proof is Proof.FULL and not self.serves_expected:
            raise no_index_at(shown(self._root))
        self._progress.message(
            "index", f'warning: {shown(self._root)} has no list of projects, so its "not found" cannot be checked'
        )
        return seen[0][1]

    def _root_page(self) -> Page | None:
        with suppress(RejectedError):
            page = self._transport.page(f"{self._root}/", _ACCEPT)
            # An error page may hold the time.
            return page if page.found else None
        return None

    def _serves(self, project: str) -> bool:
        with suppress(UnclearError, RejectedError):
            if (page := self._page(project)).found:
                read_links(page, project)
                return True
        return False


class _NoListError(UnclearError):
    pass


def _host(url: str) -> str | None:
    return urlsplit(url).hostname


def _folder(url: str) -> str:
    """Whatever the scheme."""
    parts = urlsplit(url)
    return parts.netloc.lower() + parts.path.removesuffix("index.html").rstrip("/")
