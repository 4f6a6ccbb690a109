"""The one set of settings that pip's and uv's add up to. uv's variables win, then uv's files, then pip's settings."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from wheelyard.index.client.connection import Connection
from wheelyard.index.client.urls import is_url, without_login
from wheelyard.resolver.clients.pip_settings import pip_forbids_indexes, pip_setting
from wheelyard.resolver.clients.uv_settings import UvFiles, UvIndex

_NAMED_INDEX = re.compile(r"([\w.-]+)=(.+)")


@dataclass(frozen=True, kw_only=True)
class Settings:
    # uv's rule: the first of these that has a name hides the later ones, and `merged`.
    first: tuple[UvIndex, ...]
    # pip's rule: the best version of all of them. The default index is the last.
    merged: tuple[UvIndex, ...]
    default: str
    default_is_uvs: bool
    no_index: bool
    uv_forbids_indexes: bool
    links: tuple[str, ...]
    constraint_files: tuple[str, ...]
    constraints: tuple[str, ...]
    connection: Connection


def read_settings(*, uv_files: bool = True) -> Settings:
    files = UvFiles.find() if uv_files else UvFiles()
    defaults = words_of("UV_DEFAULT_INDEX") or words_of("UV_INDEX_URL")
    variables = [_of_variable(text) for text in (*words_of("UV_INDEX"), *words_of("UV_EXTRA_INDEX_URL"))]
    named: dict[object, UvIndex] = {}
    for each in (*variables, *(_of_variable(text, default=True) for text in defaults[:1]), *files.indexes()):
        named.setdefault(each.name or each, _with_credentials(each))
    first = [each for each in named.values() if not each.default and not each.explicit]
    of_uv = next((each for each in named.values() if each.default), None)
    default = of_uv or UvIndex(place=pip_setting("index-url") or PYPI_SIMPLE_ENDPOINT)
    merged = [] if variables else [UvIndex(place=place) for place in _of_pip("extra-index-url")]
    merged += [] if default.explicit else [default]
    if (os.environ.get("UV_INDEX_STRATEGY") or files.value("index-strategy", str) or "").startswith("unsafe"):
        first, merged = [], [*first, *merged]
    no_index = pip_forbids_indexes() or bool(files.value("no-index", bool))
    return Settings(
        first=() if no_index else tuple(first),
        merged=() if no_index else tuple(merged),
        default=default.place,
        default_is_uvs=bool(of_uv),
        no_index=no_index,
        uv_forbids_indexes=bool(files.value("no-index", bool)),
        links=(*(words_of("UV_FIND_LINKS", ",") or _of_pip("find-links")), *files.places("find-links")),
        constraint_files=tuple(words_of("UV_CONSTRAINT") or _of_pip("constraint")),
        constraints=tuple(files.texts("constraint-dependencies")),
        connection=_connection(files),
    )


def words_of(variable: str, separator: str | None = None) -> list[str]:
    return [each.strip() for each in os.environ.get(variable, "").split(separator) if each.strip()]


def _of_pip(option: str) -> list[str]:
    return (pip_setting(option) or "").split()


def _connection(files: UvFiles) -> Connection:
    hosts = [*_of_pip("trusted-host"), *words_of("UV_INSECURE_HOST"), *files.texts("allow-insecure-host")]
    keyring = os.environ.get("UV_KEYRING_PROVIDER") or files.value("keyring-provider", str)
    ca, own = pip_setting("cert"), os.environ.get("SSL_CLIENT_CERT") or pip_setting("client-cert")
    return Connection(
        verify=str(Path(ca).expanduser()) if ca else True,
        # uv also takes a URL.
        trusted_hosts=tuple(host.lower().rpartition("://")[2].partition("/")[0] for host in hosts),
        proxy=pip_setting("proxy"),
        client_certificate=str(Path(own).expanduser()) if own else None,
        keyring=keyring or pip_setting("keyring-provider") or "auto",
    )


def _of_variable(text: str, *, default: bool = False) -> UvIndex:
    named = _NAMED_INDEX.fullmatch(text)
    return UvIndex(place=named[2] if named else text, name=named[1] if named else None, default=default)


def _with_credentials(index: UvIndex) -> UvIndex:
    """Those of an index with a name may be in variables of their own."""
    if not index.name or not is_url(index.place):
        return index
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.name).upper()
    user, password = (quote(os.environ.get(f"{prefix}_{each}", ""), safe="") for each in ("USERNAME", "PASSWORD"))
    if not user and not password:
        return index
    return replace(index, place=without_login(index.place).replace("://", f"://{user}:{password}@", 1))
