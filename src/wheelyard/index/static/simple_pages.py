"""The pages that installers read: PEP 503 HTML and PEP 691 JSON, with relative links."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from html import escape
from urllib.parse import quote

from packaging.specifiers import Specifier

from wheelyard.index.entries import file_location
from wheelyard.index.static.store import Row, encode_json
from wheelyard.wheel.name import without_variant

HTML_PAGE, JSON_PAGE = "index.html", "index.json"
_API_VERSION = "1.1"
_PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)

Pages = dict[str, bytes]


def version_of(filename: str) -> str:
    if filename.endswith(".whl"):
        return filename.split("-", 2)[1]
    return filename.removesuffix(".tar.gz").removesuffix(".zip").rpartition("-")[2]


def is_of_release(filename: str, version: str) -> bool:
    """As for pip, 1.0 takes in 1.0+cu12."""
    return Specifier(f"=={version}").contains(version_of(filename), prereleases=True)


def tags_of(filename: str) -> list[str]:
    """A wheel's Python, ABI and platform, as its name has them."""
    return without_variant(filename).removesuffix(".whl").split("-")[-3:]


def listing_pages(projects: Sequence[str]) -> Pages:
    return {
        HTML_PAGE: _html("Simple index", [f'<a href="{name}/">{name}</a><br>' for name in projects]),
        JSON_PAGE: _json({"projects": [{"name": name} for name in projects]}),
    }


def project_pages(project: str, rows: Sequence[Row], variant_lists: Mapping[str, int]) -> Pages:
    """For `simple/PROJECT/`. `variant_lists` has the size of each NAME-VERSION-variants.json."""
    folder, escaped = f"../../{file_location(project, '')}", functools.cache(escape)
    anchors, files = [], []
    for row in rows:
        name, sha256 = row["filename"], row["sha256"]
        link, text = (name, name) if _PLAIN_NAME.fullmatch(name) else (quote(name), escape(name))
        file = {"filename": name, "url": folder + link, "hashes": {"sha256": sha256}, "size": row["size"]}
        attributes = ""
        if python := row.get("requires_python"):
            file["requires-python"] = python
            attributes = f' data-requires-python="{escaped(python)}"'
        if metadata := row.get("metadata_sha256"):
            # PEP 714: older pips read the old name in HTML, and fail on it in JSON.
            file["core-metadata"] = {"sha256": metadata}
            attributes += f' data-core-metadata="sha256={metadata}" data-dist-info-metadata="sha256={metadata}"'
        if uploaded := row.get("uploaded"):
            file["upload-time"] = uploaded
        if (reason := row.get("yanked")) is not None:
            file["yanked"] = reason or True
            attributes += f' data-yanked="{escaped(reason)}"'
        files.append(file)
        anchors.append(f'<a href="{folder}{link}#sha256={sha256}"{attributes}>{text}</a><br>')
    for name in variant_lists:
        # With no hash, as the list grows while a release is published.
        files.append({"filename": name, "url": folder + quote(name), "hashes": {}, "size": variant_lists[name]})
        anchors.append(f'<a href="{folder}{quote(name)}">{escape(name)}</a><br>')
    versions = list(dict.fromkeys(version_of(row["filename"]) for row in rows))
    return {
        HTML_PAGE: _html(f"Links for {project}", anchors),
        JSON_PAGE: _json({"name": project, "versions": versions, "files": files}),
    }


def one_level_down(pages: Pages) -> Pages:
    """A project's pages, for `sm86/simple/PROJECT/`. Quotes in texts are escaped, so only links match."""
    starts = {HTML_PAGE: b'<a href="', JSON_PAGE: b'"url":"'}
    return {name: data.replace(starts[name], starts[name] + b"../") for name, data in pages.items()}


def _html(title: str, lines: list[str]) -> bytes:
    head = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta name="pypi:repository-version" content="{_API_VERSION}"><title>{title}</title></head><body>'
    )
    return "\n".join([head, *lines, "</body></html>\n"]).encode()


def _json(content: dict[str, object]) -> bytes:
    return encode_json({"meta": {"api-version": _API_VERSION}, **content})
