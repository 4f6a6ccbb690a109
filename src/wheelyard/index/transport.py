"""Reading from an index's place, a folder or a server, without ever showing its password."""

from __future__ import annotations

import functools
import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit, urlunsplit
from urllib.request import url2pathname

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from wheelyard.cache import Cache
from wheelyard.errors import CheckFailedError, MissingPrerequisiteError
from wheelyard.passwords import without_secrets

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_TIMEOUT_SECONDS = 60


class NoRangesError(Exception):
    """The server sends only whole files."""


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    return Path(url2pathname(parts.path)) if parts.scheme == "file" else None


class Transport:
    """The credentials of `location` go to its own host alone. Without any, those of ~/.netrc are used."""

    def __init__(self, location: str, *, verify: str | bool = True) -> None:
        parts = urlsplit(location) if is_url(location) else urlsplit("")
        self._origin = (parts.scheme.lower(), parts.netloc.rpartition("@")[2].lower())
        self._auth = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        self._verify = (os.environ.get("SSL_CERT_FILE") or True) if verify is True else verify
        self._offline = Cache.from_environment().offline
        self._session = requests.Session()
        retry = Retry(total=3, backoff_factor=0.3, status_forcelist=(500, 502, 503, 504), raise_on_status=False)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry))

    def read(self, url: str, headers: Mapping[str, str] | None = None) -> bytes | None:
        """None if there is no such file."""
        if path := local_path(url):
            return path.read_bytes() if path.is_file() else None
        with self.get(url, headers) as response:
            return response.content if response.ok else None

    @contextmanager
    def get(
        self, url: str, headers: Mapping[str, str] | None = None, *, leave_host: bool = True
    ) -> Iterator[requests.Response]:
        """The streamed answer, which is a success, "not found" or "no such range". Any other raises.

        Without `leave_host`, a redirect to another host is the answer.
        """
        parts = urlsplit(url)
        shown = without_secrets(urlunsplit(parts._replace(query="", fragment="")))
        if self._offline:
            raise MissingPrerequisiteError(f"WHEELYARD_OFFLINE is set, so {shown} cannot be read.", "Unset it.")
        auth = self._auth if (parts.scheme.lower(), parts.netloc.lower()) == self._origin else None
        send = functools.partial(
            self._session.get, headers=headers, auth=auth, verify=self._verify, timeout=_TIMEOUT_SECONDS, stream=True
        )
        try:
            response = send(url, allow_redirects=leave_host)
            for _ in range(self._session.max_redirects):
                following = urljoin(response.url, response.headers.get("Location", ""))
                if not response.is_redirect or urlsplit(following).hostname != parts.hostname:
                    break
                response.close()
                response = send(following, allow_redirects=False)
            with response:
                if response.status_code in (401, 403):
                    raise RefusedError(
                        f"{shown} refused the request ({response.status_code}).",
                        "Give a user name and password that may read it, in ~/.netrc or in the index's URL.",
                    )
                if not response.ok and response.status_code not in (404, 410, 416):
                    raise CheckFailedError(f"{shown} answered {response.status_code} {response.reason}.")
                yield response
        except requests.RequestException as error:
            raise UnreachableError(
                f"Cannot read {shown}: {without_secrets(str(error))}",
                "Check the URL and the network, then run it again.",
            ) from None


class RefusedError(CheckFailedError):
    """The server wants other credentials."""


class UnreachableError(CheckFailedError):
    """No answer came, or it broke off."""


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
