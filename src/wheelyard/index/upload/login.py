"""Finding the credentials for a server where twine looks for them, and keeping them out of every message."""

from __future__ import annotations

import base64
import configparser
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from twine.auth import CredentialInput, Resolver
from twine.exceptions import NonInteractive, TwineException
from twine.utils import DEFAULT_CONFIG_FILE, DEFAULT_REPOSITORY, TEST_REPOSITORY

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import read_text

_IMPLIED_URLS = {"pypi": DEFAULT_REPOSITORY, "testpypi": TEST_REPOSITORY}


@dataclass(frozen=True, kw_only=True)
class Login:
    # Some servers take a token as the user's name.
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca_bundle: str | None = None

    def __bool__(self) -> bool:
        return bool(self.username or self.password)

    def put_in(self, url: str) -> str:
        user_info = f"{quote(self.username or '', safe='')}:{quote(self.password or '', safe='')}@"
        return url.replace("://", f"://{user_info}", 1) if self else url

    def hide(self, text: str) -> str:
        """A server may repeat what it was sent."""
        secret = self.password or self.username
        if not secret:
            return text
        header = base64.b64encode(f"{self.username or ''}:{self.password or ''}".encode("latin-1", "replace")).decode()
        for spelling in (header, quote(secret, safe=""), secret):
            text = text.replace(spelling, "***")
        return text


class _Resolver(Resolver):
    """twine would get a token as it looks for the password, though the index may only be read."""

    may_ask = False

    def make_trusted_publishing_token(self) -> None:
        return None

    def prompt(self, what: str, how: Callable[..., str]) -> str:
        if not self.may_ask:
            raise NonInteractive(what)
        return super().prompt(what, how)


def take_login(url: str) -> tuple[str, Login]:
    """The URL without its credentials, and those. A URL that is refused is not shown: they may be anywhere in it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = "@" not in parts.path and not parts.query and not parts.fragment
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            login = Login(
                username=unquote(parts.username or "") or None, password=unquote(parts.password or "") or None
            )
            return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), login
    raise BadInputError(
        "The index's URL is not of the form http(s)://HOST[:PORT]/PATH.",
        "Percent-encode any / ? # @ [ ] in a password, or give it in TWINE_PASSWORD.",
    )


def find_login(url: str, given: Login, earlier: Login) -> Login:
    """From the URL, TWINE_ variables, .pypirc, the keyring or the terminal. Empty if there is none.

    `earlier` is that of another index of the same server, and saves asking again.
    """
    section = _pypirc_section(url)
    known = CredentialInput(
        given.username or os.environ.get("TWINE_USERNAME") or section.get("username"),
        given.password or os.environ.get("TWINE_PASSWORD") or section.get("password"),
    )
    resolver = _Resolver({"repository": url}, known)
    resolver.may_ask = _may_ask() and not earlier
    login = blank_login(url)
    try:
        # A server may need no credentials, so their lack is for it to refuse.
        with suppress(NonInteractive, EOFError), redirect_stdout(sys.stderr):
            login = replace(login, username=resolver.username)
            login = replace(login, password=resolver.password)
    except TwineException as error:
        raise CheckFailedError(f"Cannot get credentials for {url}: {error}") from None
    if known.password and not login.username:
        raise BadInputError(f"There is a password for {url}, and no user name.", "Set TWINE_USERNAME.")
    if any(ord(letter) > 0xFF for letter in f"{login.username}{login.password}"):
        raise BadInputError("twine cannot send a user name or password with letters outside Latin-1.", "Use a token.")
    return login or replace(earlier, ca_bundle=login.ca_bundle)


def blank_login(url: str) -> Login:
    return Login(ca_bundle=os.environ.get("TWINE_CERT") or _pypirc_section(url).get("ca_cert"))


def _may_ask() -> bool:
    forbidden = os.environ.get("TWINE_NON_INTERACTIVE", "").lower() not in ("", "0", "false", "no")
    return not forbidden and all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _pypirc_section(url: str) -> dict[str, str]:
    """twine picks a section by its name alone, and reads none when it is given a URL."""
    path = Path(DEFAULT_CONFIG_FILE).expanduser()
    if not path.is_file():
        return {}
    config = configparser.RawConfigParser()
    try:
        config.read_string(read_text(path))
    except configparser.Error:
        # The parser's message quotes the line, which may be a password.
        raise BadInputError(f"{path} is not a valid INI file.", "Give each line a [section] and a key.") from None
    for name in config.sections():
        if config[name].get("repository", _IMPLIED_URLS.get(name, "")).rstrip("/") == url.rstrip("/"):
            return dict(config[name])
    return {}
