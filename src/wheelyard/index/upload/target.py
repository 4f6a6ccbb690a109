"""One index on a server: sending it a file through twine, and reading back what it holds."""

from __future__ import annotations

import hashlib
import html
import io
import logging
import re
import time
from contextlib import closing, redirect_stdout
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from twine.package import PackageFile
from twine.repository import WAREHOUSE, WAREHOUSE_WEB, Repository

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.client import Index, IndexFile, Proof
from wheelyard.index.client.rate import Patience, is_rate_limit
from wheelyard.index.client.transport import Connection, RefusedError, Transport, UnreachableError
from wheelyard.index.entries import Item
from wheelyard.index.upload.login import Login, take_login
from wheelyard.index.upload.trusted import TrustedPublisher
from wheelyard.progress import Progress
from wheelyard.sizes import format_size

# Seconds before each try.
UPLOAD_PAUSES = (0, 1, 4)
READ_BACK_PAUSES = (0, 1, 2, 4, 8, 15, 30)
# To connect, and for any one read or write; a server may hash a large file before it answers.
_TIMEOUTS = (60, 600)
_CREDENTIALS_MEND = "Set TWINE_USERNAME and TWINE_PASSWORD, or give them in ~/.pypirc or the keyring."

# Else twine's warnings about its own retries would be printed among ours.
logging.getLogger("twine").addHandler(logging.NullHandler())


class _Adapter(HTTPAdapter):
    """twine sets no timeout, and logs the reason that a server gives."""

    def __init__(self, login: Login) -> None:
        super().__init__()
        self._login = login

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        response = super().send(request, *arguments, **{**options, "timeout": _TIMEOUTS})
        response.reason = self._login.hide(response.reason or "")
        return response


def derived_simple_url(url: str) -> str:
    """The client finds pypiserver's simple/ and devpi's +simple/ under the URL that takes uploads."""
    if url.startswith(WAREHOUSE):
        return f"{WAREHOUSE_WEB}simple/"
    return re.sub(r"/legacy/?$", "/simple/", url)


class UploadTarget:
    def __init__(
        self,
        url: str,
        login: Login,
        simple_url: str | None,
        progress: Progress,
        trusted: TrustedPublisher | None = None,
    ) -> None:
        self.url, self.trusted, self._login, self._progress = url, trusted, login, progress
        simple, own_login = take_login(simple_url or derived_simple_url(url))
        same_host = len({(parts.scheme, parts.hostname) for parts in map(urlsplit, (simple, url))}) == 1
        self._simple = (login if same_host and not own_login else own_login).put_in(simple)
        self._connection = Connection(verify=login.ca_bundle or True)
        # As it was before the first upload: it remembers its answers.
        self.index = self._open_index()

    def had(self, item: Item) -> bool:
        """Raises CheckFailedError if other bytes have its name."""
        return self._holds(item, self.index)

    def upload(self, item: Item, package: PackageFile) -> bool:
        """Returns once the index lists the file with its hash. False if it already had it."""
        # Earlier files may have taken long, and some servers would overwrite what has come since.
        if self._arrived(item):
            return False
        name, failure, mend = item.entry.filename, "", ""
        patience = Patience(self.url, self._progress, "publish")
        for attempt, pause in enumerate(UPLOAD_PAUSES, 1):
            time.sleep(pause)
            self._progress.message("publish", f"sending {_with_size(item)}{f', try {attempt}' if failure else ''}")
            try:
                while is_rate_limit(answer := self._send(package)):
                    patience.wait(answer)
                    if self._arrived(item):
                        return True
            except requests.RequestException as error:
                failure = self._login.hide(str(error))
                mend = f"A server may hang up on a file that is too large. {_size_mend(item)}"
            else:
                if 200 <= answer.status_code < 300:
                    self._read_back(item)
                    return True
                if answer.status_code in (400, 403, 409) and self._holds(item, self._open_index()):
                    return bool(failure)
                if answer.status_code < 500 and answer.status_code != 408:
                    raise self._refusal(item, answer)
                failure, mend = self._quote(answer), "Look at the server's log, or run it again later."
            # The file may have arrived, with only the answer lost.
            if self._arrived(item):
                return True
            self._progress.output("publish", f"{name}: {failure}")
        raise CheckFailedError(
            f"Sending {_with_size(item)} to {self.url} failed {len(UPLOAD_PAUSES)} times: {failure}",
            mend,
        )

    def _send(self, package: PackageFile) -> requests.Response:
        self._login = self.trusted.login() if self.trusted else self._login
        repository = Repository(self.url, self._login.username, self._login.password, disable_progress_bar=True)
        repository.set_certificate_authority(self._login.ca_bundle)
        for scheme in ("http://", "https://"):
            repository.session.mount(scheme, _Adapter(self._login))
        # twine prints on stdout, which is for results. Its `max_redirects` counts tries.
        with closing(repository), redirect_stdout(io.StringIO()):
            return repository.upload(package, max_redirects=1)

    def _refusal(self, item: Item, answer: requests.Response) -> CheckFailedError:
        mend = None
        if answer.status_code == 413 or "too large" in answer.reason.lower():
            mend = _size_mend(item)
        elif answer.status_code in (401, 403) and self.trusted:
            mend = f"Check that {item.project} has this job as a trusted publisher."
        elif answer.status_code in (401, 403):
            mend = f"{'Check that this user may upload' if self._login else 'It wants a password'}. {_CREDENTIALS_MEND}"
        elif answer.is_redirect or answer.status_code in (404, 405):
            mend = "Give the URL that takes uploads, as for twine: not the one that ends in simple/."
        return CheckFailedError(f"{self.url} refused {_with_size(item)}: {self._quote(answer)}", mend)

    def _quote(self, answer: requests.Response) -> str:
        text = html.unescape(re.sub(r"(?s)<(head|style|script)\b.*?</\1>|<[^>]*>", " ", answer.text[:20_000]))
        words = " ".join(self._login.hide(text).split())[:300]
        return f"{answer.status_code} {answer.reason}{f' ({words})' if words else ''}"

    def _read_back(self, item: Item) -> None:
        # A cache in front of the index may show the old page for a while.
        for pause in READ_BACK_PAUSES:
            time.sleep(pause)
            if self._arrived(item):
                return
        raise CheckFailedError(
            f"{self.url} accepted {item.entry.filename}, and {self.index.location} does not list it.",
            "If it is listed at another URL, give that with --simple-url.",
        )

    def _arrived(self, item: Item) -> bool:
        try:
            return self._holds(item, self._open_index())
        except UnreachableError:
            return False

    def _open_index(self) -> Index:
        return Index(self._simple, proof=Proof.NONE, connection=self._connection, progress=self._progress)

    def _holds(self, item: Item, index: Index) -> bool:
        try:
            files = index.files(item.project)
        except BadInputError as error:
            raise BadInputError(
                error.cause, "Check the URL, or give the one that pip reads with --simple-url."
            ) from None
        except RefusedError as error:
            raise CheckFailedError(error.cause, f"The index must be readable too. {_CREDENTIALS_MEND}") from None
        listed = next((file for file in files if file.filename.lower() == item.entry.filename.lower()), None)
        if listed and (sha256 := self._sha256_of(listed)) != item.entry.sha256:
            raise CheckFailedError(
                f"{index.location} has {listed.filename} with the SHA-256 {sha256}, "
                f"and that of {item.path} is {item.entry.sha256}.",
                "A published file never changes: raise the version.",
            )
        return listed is not None

    def _sha256_of(self, file: IndexFile) -> str:
        if file.sha256:
            return file.sha256.lower()
        digest = hashlib.sha256()
        transport = Transport(self._simple, connection=self._connection, progress=self._progress)
        with transport.get(file.url, {"Accept-Encoding": "identity"}) as answer:
            if not answer.ok:
                raise CheckFailedError(f"{self.index.location} lists {file.filename}, and does not have it.")
            for chunk in answer.iter_content(2**20):
                digest.update(chunk)
        return digest.hexdigest()


def _with_size(item: Item) -> str:
    return f"{item.entry.filename} ({format_size(item.entry.size)})"


def _size_mend(item: Item) -> str:
    which = "it" if item.entry.facts.gpu else "a wheel with GPU code"
    return f"Raise the server's limit, or make {which} smaller with `wheelyard split`."
