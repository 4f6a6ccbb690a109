"""The indexes and constraints that the user has set for pip or uv."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from urllib3.exceptions import InsecureRequestWarning

from wheelyard.errors import BadInputError
from wheelyard.index.client import Index, IndexFile, OneWheel, PageOfLinks, Proof
from wheelyard.index.client.connection import Connection
from wheelyard.index.client.transport import local_path
from wheelyard.index.client.urls import is_url, shown
from wheelyard.passwords import without_secrets
from wheelyard.progress import Progress
from wheelyard.resolver.clients.settings import read_settings
from wheelyard.resolver.clients.uv_settings import UvIndex
from wheelyard.resolver.requirements_file import read_requirements_file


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


def configured_indexes(progress: Progress, *, expected: Sequence[str] = (), uv_files: bool = True) -> ConfiguredIndexes:
    """`expected` are the projects that the user named. Without `uv_files`, uv.toml and [tool.uv] are not read."""
    settings = read_settings(uv_files=uv_files)
    connection = _quiet(settings.connection)

    def opened(indexes: Sequence[UvIndex], proof: Proof) -> tuple[Index, ...]:
        present = {each.place: each for each in indexes if proof is not Proof.NONE or _may_exist(each.place)}
        return tuple(listing(place) if each.flat else simple(each, proof) for place, each in present.items())

    def simple(index: UvIndex, proof: Proof) -> Index:
        return Index(
            index.place,
            exact=True,
            proof=proof,
            expected=expected,
            refuses_missing=index.refuses_missing,
            connection=connection,
            progress=progress,
        )

    def listing(place: str) -> Index:
        if is_url(place) or (path := _path(place)).is_file():
            url = place if is_url(place) else path.resolve().as_uri()
            return PageOfLinks(url, connection=connection, progress=progress)
        return Index(path, exact=True, proof=Proof.NONE, progress=progress)

    return ConfiguredIndexes(
        first=opened(settings.first, Proof.UNLISTED),
        merged=opened(settings.merged, Proof.NONE),
        links=tuple(map(listing, filter(_may_exist, settings.links))),
    )


def index_of_wheel(place: str, progress: Progress) -> Index:
    """`place` is a wheel's URL or path. As for pip, it may hold ${VARIABLES}."""
    place = os.path.expandvars(place)
    url = place if "://" in place else _path(place).resolve().as_uri()
    if not is_url(url) and not _path(url).is_file():
        raise BadInputError(f"{shown(url)} is not a wheel's file.", "Give the path or the http(s) URL of a wheel.")
    return OneWheel(url, connection=connection_for(url), progress=progress)


def default_index() -> str:
    return read_settings().default


def configured_constraints(*, uv_files: bool = True) -> list[Requirement]:
    settings = read_settings(uv_files=uv_files)
    files = (read_requirements_file(place, connection_for, as_constraints=True) for place in settings.constraint_files)
    of_files = [constraint for file in files for constraint in file.constraints]
    return [*of_files, *(_constraint(text, "uv's constraint-dependencies") for text in settings.constraints)]


def connection_for(place: str) -> Connection:
    """For any URL that is read on the user's behalf."""
    return _quiet(read_settings().connection) if is_url(place) else Connection()


def _quiet(connection: Connection) -> Connection:
    if connection.trusted_hosts:
        # It would come with every request.
        warnings.filterwarnings("ignore", category=InsecureRequestWarning)
    return connection


def _path(place: str) -> Path:
    return local_path(place) or Path(place).expanduser()


def _may_exist(place: str) -> bool:
    """pip passes over a missing folder too."""
    return is_url(place) or _path(place).exists()


def _constraint(text: str, where: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement:
        raise BadInputError(f"{where}: {without_secrets(text)!r} is not a constraint.") from None
