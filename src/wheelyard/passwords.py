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
      | [^/\s]+                                      # a token
      | [^/\s:\[]+ : (?!\d+(?![\w%])) (?:(?!://).)*  # a password with spaces, and not a port
    ) @
    """,
    re.VERBOSE | re.ASCII,
)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def hide_logins(text: str) -> str:
    """The text, with stars for the user name and password of each URL in it."""
    return _LOGIN.sub(f"{_MASK}@", text)


def without_secrets(text: str) -> str:
    """Like `hide_logins`, but stars stay only where the @ may have been a part of the path."""
    return _LOGIN.sub(lambda login: f"{_MASK}@" if "/" in login[1] else "", text)


def hide_logins_in_json(text: str) -> str:
    return _JSON_STRING.sub(lambda string: hide_logins(string[0]), text)


def hide_logins_in_file(path: Path, start: int) -> None:
    """From the offset `start` on. Each byte keeps its place, as other programs may be appending."""
    with path.open("rb+") as file:
        file.seek(start)
        while line := file.readline():
            # Latin-1 gives one character for each byte.
            text = line.decode("latin-1")
            if (hidden := _LOGIN.sub(lambda login: "*" * len(login[1]) + "@", text)) != text:
                file.seek(-len(line), os.SEEK_CUR)
                file.write(hidden.encode("latin-1"))
