"""Reading from an index's place, a folder or a server, without ever showing its password."""

from __future__ import annotations

import io
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import url2pathname

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from wheelyard.cache import Cache
from wheelyard.errors import CheckFailedError, MissingPrerequisiteError
from wheelyard.index.client.connection import Connection as Connection
from wheelyard.index.client.connection import TlsAdapter
from wheelyard.index.client.rate import Patience, is_rate_limit
from wheelyard.index.client.urls import is_url, shown, without_login
from wheelyard.index.s3 import S3Adapter, is_s3
from wheelyard.passwords import without_secrets
from wheelyard.progress import Progress

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_TIMEOUT_SECONDS = 60
# Seconds before each further try, after a server's fault.
PAUSES = (0.3, 0.6, 1.2)

_QUERY = re.compile(r"\?\S+")

# Whether to follow a redirect to this URL.
Follow = Callable[[str], bool]


class NoRangesError(Exception):
    """The server sends only whole files."""


@dataclass(frozen=True, kw_only=True)
class Page:
    """A whole answer: a success, "not found", or a redirect that was not followed."""

    url: str
    found: bool
    body: bytes = b""
    kind: str = "text/html"
    leads_to: str | None = None


def read_file(path: Path) -> Page:
    found = path.is_file()
    return Page(url=path.as_uri(), found=found, body=path.read_bytes() if found else b"")


def local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    return Path(url2pathname(parts.path)) if parts.scheme == "file" else None


class Transport:
    """The credentials of `location` go to its own host alone. Without any, those of ~/.netrc are used.

    If that host asks for a login, the keyring's is tried.
    A redirect into the index `public` is an error.
    """

    def __init__(
        self,
        location: str,
        *,
        connection: Connection | None = None,
        public: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._origin = _origin(without_login(location)) if is_url(location) else None
        parts = urlsplit(location if is_url(location) else "")
        login = unquote(parts.username or ""), unquote(parts.password or "")
        self._auth = login if any(login) else None
        self._location, self._keyring_lock, self._asked_keyring = location, threading.Lock(), bool(parts.password)
        self._connection = connection or Connection()
        self._public = public and _place(public).removesuffix("simple/")
        self._progress = progress or Progress()
        self._offline = Cache.from_environment().offline
        self._session = requests.Session()
        # Only for connections: urllib3 would obey any Retry-After, in silence.
        retry = Retry(total=3, backoff_factor=0.3, respect_retry_after_header=False)
        self._session.mount("http://", HTTPAdapter(max_retries=retry))
        self._session.mount("https://", TlsAdapter(max_retries=retry))
        if is_s3(location):
            # Only then, so that no server's link or redirect is followed with the user's AWS login.
            self._session.mount("s3://", S3Adapter())

    def read(self, url: str, headers: Mapping[str, str] | None = None) -> bytes | None:
        """None if there is no such file."""
        page = self.page(url, headers)
        return page.body if page.found else None

    def page(self, url: str, headers: Mapping[str, str] | None = None, *, follow: Follow | None = None) -> Page:
        if path := local_path(url):
            return read_file(path)
        with self.get(url, headers, follow=follow) as answer:
            if answer.is_redirect:
                return Page(url=answer.url, found=False, leads_to=_target(answer))
            if answer.status_code in (404, 410):
                return Page(url=answer.url, found=False)
            if answer.status_code not in (200, 203):
                raise _unexpected(url, answer)
            kind = answer.headers.get("Content-Type", "text/html").partition(";")[0].strip().lower()
            return Page(url=answer.url, found=True, body=answer.content, kind=kind)

    @contextmanager
    def get(
        self, url: str, headers: Mapping[str, str] | None = None, *, follow: Follow | None = None
    ) -> Iterator[requests.Response]:
        """The streamed answer: a success, "not found", "no such range", or a redirect that `follow` declined.

        Any other raises.
        """
        if self._offline:
            raise MissingPrerequisiteError(f"WHEELYARD_OFFLINE is set, so {shown(url)} cannot be read.", "Unset it.")
        try:
            response = self._insist(url, headers, follow)
        except (requests.RequestException, ValueError) as error:
            raise UnreachableError.of(url, error) from None
        with response:
            if response.status_code in (401, 403):
                raise (ForbiddenError if response.status_code == 403 else RefusedError)(
                    f"{shown(url)} refused the request ({response.status_code}).",
                    "Check the prefix, and that your AWS login has s3:GetObject there."
                    if is_s3(url)
                    else "Give a user name and password that may read it, in ~/.netrc, the keyring or the index's URL.",
                )
            if response.status_code >= 300 and response.status_code not in (404, 410, 416) and not response.is_redirect:
                raise _unexpected(url, response)
            try:
                yield response
            except requests.RequestException as error:
                raise BrokenOffError.of(url, error) from None

    def _insist(self, url: str, headers: Mapping[str, str] | None, follow: Follow | None) -> requests.Response:
        patience, pauses = Patience(shown(url), self._progress, "index"), iter(PAUSES)
        while True:
            sent = self._auth
            response = self._send(url, headers, follow)
            if response.status_code == 401 and _origin(response.url) == self._origin and self._log_in() != sent:
                response.close()
            elif is_rate_limit(response):
                response.close()
                patience.wait(response)
            elif response.status_code in (408, *range(500, 600)) and (pause := next(pauses, None)) is not None:
                response.close()
                time.sleep(pause)
            else:
                return response

    def _log_in(self) -> tuple[str, str] | None:
        """The keyring is asked once, under the names that pip asks it for."""
        with self._keyring_lock:
            if not self._asked_keyring:
                self._asked_keyring, url = True, without_login(self._location).rstrip("/")
                services = dict.fromkeys([f"{url}/", f"{url.removesuffix('/simple')}/simple/", urlsplit(url).netloc])
                user = self._auth[0] if self._auth else None
                self._auth = self._connection.login_from_keyring(services, user) or self._auth
            return self._auth

    def _send(self, url: str, headers: Mapping[str, str] | None, follow: Follow | None) -> requests.Response:
        auth, now = self._auth if _origin(url) == self._origin else None, url
        for _ in range(self._session.max_redirects):
            response = self._session.get(
                now,
                headers=headers,
                auth=auth,
                **self._connection.arguments(now),
                timeout=_TIMEOUT_SECONDS,
                stream=True,
                allow_redirects=False,
            )
            if not response.is_redirect or (follow and not follow(_target(response))):
                return response
            response.close()
            if self._session.should_strip_auth(now, _target(response)):
                auth = None
            now = _target(response)
            if self._public and _place(now).startswith(self._public) and not _place(url).startswith(self._public):
                raise LedAwayError(
                    f"{shown(url)} leads to {shown(now)}, in the index that is set for all other projects.",
                    "Mend the private index's server, or give its new URL.",
                )
        raise requests.TooManyRedirects("it redirects without end")


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme.lower(), parts.netloc.lower()


def _place(url: str) -> str:
    """Whatever the scheme and the login."""
    return shown(url).partition("://")[2].rstrip("/") + "/"


def _target(redirect: requests.Response) -> str:
    return urljoin(redirect.url, redirect.headers["Location"])


def _unexpected(url: str, answer: requests.Response) -> CheckFailedError:
    return (RejectedError if 400 <= answer.status_code < 500 else CheckFailedError)(
        f"{shown(url)} answered {answer.status_code} {answer.reason}.",
        "Check the URL and the server, then run it again.",
    )


class LedAwayError(CheckFailedError):
    """A private index redirects to the public one."""


class RejectedError(CheckFailedError):
    """The server does not take such a request."""


class RefusedError(RejectedError):
    """The server wants other credentials."""


class ForbiddenError(RefusedError):
    """403, which some stores also answer for a name that they lack."""


class UnreachableError(CheckFailedError):
    """No answer came, or it broke off."""

    @classmethod
    def of(cls, url: str, error: BaseException) -> Self:
        if "****@" in shown(url):
            # The library's words name the host and the path, which may be the halves of a password.
            return cls(
                f"Cannot read {shown(url)}: {type(error).__name__}.",
                "Percent-encode any / ? # @ in a password, and check the URL and the network.",
            )
        why = _QUERY.sub("", without_secrets(str(error)))
        if "CERTIFICATE_VERIFY_FAILED" in why:
            mend = "Add its CA to the system's store, or name that in pip's `cert` setting."
            return cls(f"Cannot read {shown(url)}: {why}", mend)
        return cls(f"Cannot read {shown(url)}: {why}", "Check the URL and the network, then run it again.")


class BrokenOffError(UnreachableError):
    """The answer began, and broke off."""


class RemoteFile(io.RawIOBase):
    """A file on a server, read in ranges, so that a few members of a large wheel cost little."""

    def __init__(self, transport: Transport, url: str) -> None:
        self._transport, self._url, self._position = transport, url, 0
        self._size = int(self._range(0, 0)[1].rpartition("/")[2])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        wanted = min(len(view), self._size - self._position)
        if wanted <= 0:
            return 0
        data = self._range(self._position, self._position + wanted - 1)[0][:wanted]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _range(self, first: int, last: int) -> tuple[bytes, str]:
        with self._transport.get(
            self._url, {"Range": f"bytes={first}-{last}", "Accept-Encoding": "identity"}
        ) as answer:
            span = answer.headers.get("Content-Range", "")
            if answer.status_code != 206 or not re.fullmatch(rf"bytes {first}-\d+/\d+", span):
                raise NoRangesError
            return answer.content, span
