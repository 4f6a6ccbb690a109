"""An index that `wheelyard publish` wrote, in a folder or behind any server of files."""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from urllib.parse import quote, urlsplit

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.client.answers import UnclearError, retrying
from wheelyard.index.client.file import IndexFile, file_of
from wheelyard.index.client.rate import RateLimitedError
from wheelyard.index.client.simple import Proof, without_files
from wheelyard.index.client.transport import ForbiddenError, LedAwayError, Page, Transport, UnreachableError
from wheelyard.index.client.urls import shown
from wheelyard.index.entries import CATALOG, FORMAT_VERSION, MARKER, file_location, parse_record, record_location
from wheelyard.report import parse_versioned_json


def find_static(transport: Transport, root: str, proof: Proof) -> StaticIndex | None:
    def read(name: str) -> Page | None:
        """None if the answer is neither the file nor "not found"."""
        url = f"{root}/{name}"
        try:
            # pypiserver takes the name for a project's, and sends it on to the public index.
            page = transport.page(url, follow=lambda target: target.partition("?")[0].endswith(f"/{name}"))
        except (LedAwayError, RateLimitedError, UnreachableError):
            raise
        except CheckFailedError:
            return None
        if not page.found or b"format_version" not in page.body:
            return None if page.found or page.leads_to else page
        parse_versioned_json(_json_text(page.body, url), shown(url), "index", FORMAT_VERSION)
        return page

    # Other servers refuse unknown paths in many ways, so after a refusal a second file decides.
    page = retrying(lambda: read(MARKER)) or retrying(lambda: read(CATALOG))
    return StaticIndex(transport, root, page.url, proof) if page and page.found else None


class StaticIndex:
    """`marker` is the URL that its first file came from, after redirects."""

    def __init__(self, transport: Transport, root: str, marker: str, proof: Proof) -> None:
        self._transport, self._root, self._proof = transport, root, proof
        self._servers = {urlsplit(url).netloc.lower() for url in (root, marker)}

    def files(self, project: str) -> list[IndexFile]:
        return retrying(lambda: self._files(project))

    def _files(self, project: str) -> list[IndexFile]:
        url = f"{self._root}/{record_location(project)}"
        try:
            data = self._read(url)
        except ForbiddenError:
            # A store that may not be listed answers so for a missing file. Only the catalog can tell which it is.
            if self._projects is None or project in self._projects:
                raise
            return []
        if data is None:
            if self._proof is not Proof.NONE and project in (self._projects or ()):
                raise without_files(shown(self._root), project)
            return []
        record = parse_record(_json_text(data, url), shown(url))
        if record.removed and not record.files and self._proof is not Proof.NONE:
            raise CheckFailedError(
                f"Every file of {project} was removed from {shown(self._root)}. No other index may supply it.",
                f"Publish {project} there again.",
            )
        found = (
            file_of(
                project,
                entry.filename,
                f"{self._root}/{quote(file_location(project, entry.filename))}",
                sha256=entry.sha256,
                size=entry.size,
                requires_python=entry.requires_python,
                has_metadata=bool(entry.metadata_sha256),
                metadata_sha256=entry.metadata_sha256,
                yanked=entry.yanked is not None,
                uploaded=_time(entry.uploaded),
                facts=entry.facts,
            )
            for entry in record.files
        )
        if not (files := list(filter(None, found))) and self._proof is not Proof.NONE:
            raise without_files(shown(self._root), project)
        return files

    def _read(self, url: str) -> bytes | None:
        page = self._transport.page(url)
        if page.found and urlsplit(page.url).netloc.lower() not in self._servers:
            raise UnclearError(f"{shown(url)} leads out of the index, to {shown(page.url)}.")
        return page.body if page.found else None

    @cached_property
    def _projects(self) -> frozenset[str] | None:
        url = f"{self._root}/{CATALOG}"
        if (data := self._read(url)) is None and self._proof is not Proof.FULL:
            return None
        if data is not None:
            with suppress(BadInputError):
                names = parse_versioned_json(_json_text(data, url), url, "catalog", FORMAT_VERSION).get("projects")
                if isinstance(names, dict):
                    return frozenset(names)
        raise UnclearError(
            f"{shown(url)} is missing or damaged, so the index's projects are not known.",
            "If the index is a copy, finish the copy. Else delete that file, and publish anything again to mend it.",
        )


def _time(text: str | None) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text or "")
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    return None


def _json_text(data: bytes, url: str) -> str:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UnclearError(f"{shown(url)} is not valid JSON: {error}.") from error
    return text
