"""Trusted publishing: the index gives a short-lived token for the identity of a CI job. twine does the exchange."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

import requests
from twine.auth import TOKEN_USERNAME, CredentialInput, Private
from twine.exceptions import TwineException

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.upload.login import Login

_MEND = (
    "On GitHub, the job needs `permissions: id-token: write`, and the project on the index needs a trusted publisher "
    "with this repository, workflow file and environment."
)


class TrustedPublisher:
    """It asks for nothing until a file is to be sent: the first token for a pending publisher creates the project.

    `on_login` is told of each token before it is used, so that it can be hidden.
    """

    def __init__(self, url: str, blank: Login, on_login: Callable[[Login], None]) -> None:
        if urlsplit(url).scheme != "https":
            raise BadInputError(f"Trusted publishing needs an https URL, and the index is {url}.")
        self._url, self._login, self._on_login = url, blank, on_login
        self._resolver = Private({"repository": url}, CredentialInput())

    def login(self) -> Login:
        """Call it for each upload. twine keeps the token until it has five minutes left."""
        try:
            token = self._resolver.make_trusted_publishing_token()
        except (TwineException, requests.RequestException) as error:
            raise CheckFailedError(
                f"Cannot get a token for {self._url} by trusted publishing: {error}", _MEND
            ) from None
        except (KeyError, TypeError):
            raise CheckFailedError(f"{self._url} does not answer as an index with trusted publishing does.") from None
        if not token:
            raise CheckFailedError(
                f"There is no password for {self._url}, and this is no CI job with an identity for trusted publishing.",
                "Run it in such a job, or put an API token in TWINE_PASSWORD.",
            )
        if token != self._login.password:
            self._login = replace(self._login, username=TOKEN_USERNAME, password=token)
            self._on_login(self._login)
        return self._login
