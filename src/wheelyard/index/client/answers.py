"""Telling an index's answers from all else that a server may send: login pages, blank ones, half of one."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name
from pypi_simple import DistributionPackage, IndexPage, ProjectPage, UnsupportedRepoVersionError, parse_links_stream

from wheelyard.errors import CheckFailedError
from wheelyard.index.client.transport import BrokenOffError, Page
from wheelyard.index.client.urls import shown

T = TypeVar("T")

# Seconds before each further try.
PAUSES = (0.3, 0.6)
_HTML_TYPES = ("text/html", "application/vnd.pypi.simple.v1+html")
_JSON_TYPE = "application/vnd.pypi.simple.v1+json"
_VERSION_TAG = b"pypi:repository-version"
_LISTING_TITLE = re.compile(rb"<title>[^<]*\bsimple (index|list)", re.IGNORECASE)
_PAGE_TITLE = re.compile(rb"links for ([\w.-]+)", re.IGNORECASE)
_FAULTS = (UnsupportedRepoVersionError, ValueError)


class UnclearError(CheckFailedError):
    """An answer that neither gives what was asked for, nor shows that the index lacks it."""

    def __init__(self, cause: str, mend: str | None = None) -> None:
        super().__init__(cause, mend or "Check the index's URL, its login and its server, then run it again.")


def retrying(ask: Callable[[], T]) -> T:
    for pause in PAUSES:
        try:
            return ask()
        except (UnclearError, BrokenOffError):
            time.sleep(pause)
    return ask()


@dataclass(frozen=True, kw_only=True)
class Listing:
    """What a simple index's root page links to. Any web page has links, so they may not be projects."""

    names: frozenset[str]
    # It says itself that it is an index's.
    declared: bool


def name_in(url: str) -> str:
    """The project that this would be the page of."""
    path = unquote(urlsplit(url).path).removesuffix("index.html")
    return canonicalize_name(path.rstrip("/").rpartition("/")[2])


def is_closed(html: bytes) -> bool:
    return bool(re.search(rb"</(html|body)\s*>", html, re.IGNORECASE))


def may_go_on(page: Page) -> bool:
    """HTML needs no closing tags, so only a second reading shows whether more should have come."""
    return bool(re.search(rb"<(!doctype|html|body)\b", page.body, re.IGNORECASE)) and not is_closed(page.body)


def require_uncut(page: Page) -> None:
    html = page.body.lower()
    if not is_closed(html) and (html.rfind(b"<") > html.rfind(b">") or html.rfind(b"<a ") > html.rfind(b"</a")):
        raise UnclearError(f"The page {shown(page.url)} is cut short.")


def read_listing(page: Page) -> Listing:
    try:
        if page.kind.endswith("json"):
            names = IndexPage.from_json_data(json.loads(page.body)).projects
            return Listing(names=frozenset(map(canonicalize_name, names)), declared=True)
        require_uncut(page)
        # A mirror lists every public project, which is too much to make a tree of.
        links = parse_links_stream([page.body.decode(errors="replace")])
        declared = is_closed(page.body) and (_VERSION_TAG in page.body or bool(_LISTING_TITLE.search(page.body)))
        return Listing(names=frozenset(name_in(link.url) for link in links), declared=declared)
    except _FAULTS as error:
        raise _no_page(page, error) from error


def read_links(page: Page, project: str) -> list[DistributionPackage]:
    """Raises UnclearError unless it is the project's page, which may have no links."""
    if page.kind not in (*_HTML_TYPES, _JSON_TYPE):
        raise _no_page(page, f"its type is {page.kind}")
    try:
        if page.kind == _JSON_TYPE:
            parsed = ProjectPage.from_json_data(json.loads(page.body), page.url)
            titles = [parsed.project]
        else:
            require_uncut(page)
            parsed = ProjectPage.from_html(project, page.body, page.url)
            titles = [title.decode() for title in _PAGE_TITLE.findall(page.body) if is_closed(page.body)]
    except _FAULTS as error:
        raise _no_page(page, error) from error
    own = any(canonicalize_name(each.filename).startswith(f"{project}-") for each in parsed.packages)
    bare = not parsed.packages and _VERSION_TAG in page.body and is_closed(page.body)
    if not own and not bare and project not in {str(canonicalize_name(title)) for title in titles}:
        raise _no_page(page, f"it has no link to a file of {project}" if page.body.strip() else "it is empty")
    return parsed.packages


def _no_page(page: Page, why: object) -> UnclearError:
    return UnclearError(f"{shown(page.url)} is not a page of a simple index: {str(why).splitlines()[0]}.")
