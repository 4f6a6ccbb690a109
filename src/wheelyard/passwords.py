"""Keeping the logins of URLs out of what is shown or stored, also where they are not percent-encoded."""

from __future__ import annotations

import os
import re
from pathlib import Path

_MASK = "****"
_LOGIN = re.compile(
    r"""
    (?: (?<=://) | (?<=https:/)(?!/) | (?<=http:/)(?!/) )
    (   [^/\s:]* : (?:(?!://)\S)*                    # a password may hold / ? # and @, so the last @ ends it
      | [^\s:]* : [^/\s]*                            # a user name with a /
      | [^/\s]+                                      # a token
      | [^/\s:\[]+ : (?!\d+(?![\w%])) (?:(?!://).)*  # a password with spaces, and not a port
    ) @
    """,
    re.VERBOSE | re.ASCII,
)
_QUERY_SECRET = re.compile(r"(?i)([?&][\w-]*(?:token|key|password|secret|signature|sig|credential)=)[^&\s\"'\\]+")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def hide_logins(text: str) -> str:
    """The text, with stars for the login of each URL in it, and for a token in its query."""
    return _QUERY_SECRET.sub(rf"\1{_MASK}", _LOGIN.sub(f"{_MASK}@", text))


def without_secrets(text: str) -> str:
    """Like `hide_logins`, but stars stay only where the @ may have been a part of the path."""
    return _QUERY_SECRET.sub(rf"\1{_MASK}", _LOGIN.sub(lambda login: f"{_MASK}@" if "/" in login[1] else "", text))


def hide_logins_in_json(text: str) -> str:
    return _JSON_STRING.sub(lambda string: hide_logins(string[0]), text)


def hide_logins_in_file(path: Path, start: int) -> None:
    """From the offset `start` on. Each byte keeps its place, as other programs may be appending."""
    with path.open("rb+") as file:
        file.seek(start)
        while line := file.readline():
            # Latin-1 gives one character for each byte.
            text = line.decode("latin-1")
            hidden = _LOGIN.sub(lambda login: "*" * len(login[1]) + "@", text)
            hidden = _QUERY_SECRET.sub(lambda secret: secret[1].ljust(len(secret[0]), "*"), hidden)
            if hidden != text:
                file.seek(-len(line), os.SEEK_CUR)
                file.write(hidden.encode("latin-1"))
