"""An index's place as the user gives it: a folder, or a URL that may have a login."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from wheelyard.errors import BadInputError
from wheelyard.index.s3 import is_s3, split_url
from wheelyard.passwords import without_secrets

# Mistyped ones too, which would else be shown as folders with a password in their name.
MEANT_AS_URL = re.compile(r"\s*(https?:|\w[\w+.-]+://|[^/\\]{2,}:.*@)", re.IGNORECASE)


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://", "s3://"))


def shown(url: str) -> str:
    """Without its login, and its query, which may hold a token."""
    # An @ that is left may end a token that has a /.
    return re.sub(r"(?<=://)[^/].*@", "****@", re.split(r"[?#]", without_secrets(re.sub(r"\s", "%20", url)))[0])


def without_login(url: str) -> str:
    """For requests. A URL that is refused is not shown: its password may be anywhere in it."""
    if is_s3(url):
        return "s3://{}/{}".format(*split_url(url))
    with suppress(ValueError):
        parts = urlsplit(url)
        if is_url(url) and parts.hostname and parts.port != 0 and "@" not in parts.fragment:
            return url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
    raise BadInputError(
        "An index's URL is not of the form http(s)://HOST[:PORT]/PATH.",
        "Percent-encode any / ? # @ [ ] in a password, or give it in ~/.netrc.",
    )


def require_folder(location: str, path: Path) -> Path:
    if not path.is_dir():
        if MEANT_AS_URL.match(location) and not location.lower().startswith("file:"):
            without_login(location)
        raise BadInputError(f"The index {location} is not a folder.", "Give a folder, or an http(s) URL.")
    return path.resolve()
