"""The indexes and constraints that the user has set for pip or uv. Where both say something, uv's variable wins."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urljoin, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from pypi_simple import PYPI_SIMPLE_ENDPOINT
from urllib3.exceptions import InsecureRequestWarning

from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.index.client import Index, IndexFile, OneWheel, PageOfLinks, Proof
from wheelyard.index.client.transport import Connection, Transport, local_path
from wheelyard.index.client.urls import is_url, shown, without_login
from wheelyard.passwords import without_secrets
from wheelyard.progress import Progress
from wheelyard.resolver.clients.pip_settings import pip_certificate, pip_forbids_indexes, pip_setting

_NAMED_INDEX = re.compile(r"([\w.-]+)=(.+)")
_INCLUDE = re.compile(r"(?:-[cr]|--constraint|--requirement)[\s=]*(.+)")


@dataclass(frozen=True, kw_only=True)
class ConfiguredIndexes:
    # uv's rule: the first of these that has a name hides the later ones, and `merged`.
    first: tuple[Index, ...] = ()
    # pip's rule: the best version of all of them.
    merged: tuple[Index, ...] = ()
    links: tuple[Index, ...] = ()

    def files(self, project: str) -> dict[IndexFile, Index]:
        """Each file, and where it is. Those of find-links come first, so that they win a tie."""
        hiding = next(((index,) for index in self.first if index.files(project)), None)
        return {file: index for index in (*self.links, *(hiding or self.merged)) for file in index.files(project)}

    @property
    def locations(self) -> list[str]:
        return [index.location for index in (*self.first, *self.merged, *self.links)]


def configured_indexes(progress: Progress) -> ConfiguredIndexes:
    def simple(places: list[str], proof: Proof = Proof.NONE) -> tuple[Index, ...]:
        present = (each for each in map(_with_uv_credentials, places) if proof is not Proof.NONE or _may_exist(each))
        return tuple(
            Index(each, exact=True, proof=proof, connection=_connection(each), progress=progress)
            for each in dict.fromkeys(present)
        )

    def listing(place: str) -> Index:
        if is_url(place) or (path := _path(place)).is_file():
            url = place if is_url(place) else path.resolve().as_uri()
            return PageOfLinks(url, connection=_connection(url), progress=progress)
        return Index(path, exact=True, proof=Proof.NONE, progress=progress)

    places = _variable("UV_FIND_LINKS", ",") or (pip_setting("find-links") or "").split()
    links = tuple(map(listing, filter(_may_exist, places)))
    if pip_forbids_indexes():
        return ConfiguredIndexes(links=links)
    default = [default_index()]
    of_uv = [*_variable("UV_INDEX"), *_variable("UV_EXTRA_INDEX_URL")]
    if of_uv and not os.environ.get("UV_INDEX_STRATEGY", "").startswith("unsafe"):
        return ConfiguredIndexes(first=simple(of_uv, Proof.UNLISTED), merged=simple(default), links=links)
    extra = of_uv or (pip_setting("extra-index-url") or "").split()
    return ConfiguredIndexes(merged=simple([*extra, *default]), links=links)


def index_of_wheel(place: str, progress: Progress) -> Index:
    """`place` is a wheel's URL or path. As for pip, it may hold ${VARIABLES}."""
    place = os.path.expandvars(place)
    url = place if "://" in place else _path(place).resolve().as_uri()
    if not is_url(url) and not _path(url).is_file():
        raise BadInputError(f"{shown(url)} is not a wheel's file.", "Give the path or the http(s) URL of a wheel.")
    return OneWheel(url, connection=_connection(url), progress=progress)


def default_index() -> str:
    of_uv = _variable("UV_DEFAULT_INDEX") or _variable("UV_INDEX_URL")
    return of_uv[0] if of_uv else pip_setting("index-url") or PYPI_SIMPLE_ENDPOINT


def configured_constraints() -> list[Requirement]:
    places = _variable("UV_CONSTRAINT") or (pip_setting("constraint") or "").split()
    return [constraint for place in places for constraint in _read_constraints(place, set())]


def _variable(name: str, separator: str | None = None) -> list[str]:
    return [each.strip() for each in os.environ.get(name, "").split(separator) if each.strip()]


def _connection(place: str) -> Connection:
    """As pip would make it."""
    parts = urlsplit(without_login(place) if is_url(place) else "")
    trusted = not {parts.hostname, parts.netloc.lower()}.isdisjoint((pip_setting("trusted-host") or "").lower().split())
    if trusted:
        # It would come with every request.
        warnings.filterwarnings("ignore", category=InsecureRequestWarning)
    verify = False if trusted else pip_certificate()
    return Connection(verify=verify, proxy=pip_setting("proxy"), client_certificate=pip_setting("client-cert"))


def _with_uv_credentials(place: str) -> str:
    """uv's `NAME=URL`, whose user name and password are in variables of their own."""
    if not (named := _NAMED_INDEX.fullmatch(place)):
        return place
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", named[1]).upper()
    user, password = (quote(os.environ.get(f"{prefix}_{each}", ""), safe="") for each in ("USERNAME", "PASSWORD"))
    return (
        without_login(named[2]).replace("://", f"://{user}:{password}@", 1) if user and is_url(named[2]) else named[2]
    )


def _path(place: str) -> Path:
    return local_path(place) or Path(place).expanduser()


def _may_exist(place: str) -> bool:
    """pip passes over a missing folder too."""
    return is_url(place) or _path(place).exists()


def _read_constraints(place: str, seen: set[str]) -> Iterator[Requirement]:
    name = shown(place) if is_url(place) else place
    if place in seen:
        return
    seen.add(place)
    if not is_url(place):
        text = read_text(_path(place))
    elif (data := Transport(place, connection=_connection(place)).read(without_login(place))) is not None:
        text = data.decode("utf-8-sig", errors="replace")
    else:
        raise BadInputError(f"The constraints file {name} does not exist.", "Mend pip's `constraint` setting.")
    for whole in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.split(r"(?:^|\s)#|\s--hash", whole)[0].strip()
        if included := _INCLUDE.fullmatch(line):
            other = included[1]
            if "://" not in other:
                other = urljoin(place, other) if is_url(place) else str((_path(place).parent / other).resolve())
            yield from _read_constraints(other, seen)
        elif line and not line.startswith("-"):
            try:
                yield Requirement(line)
            except InvalidRequirement:
                raise BadInputError(f"{name}: {without_secrets(line)!r} is not a constraint.") from None
