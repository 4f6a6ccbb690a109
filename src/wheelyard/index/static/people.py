"""Keeping the pages for people up to date. The catalog holds all that the front page shows."""

from __future__ import annotations

from collections.abc import Callable
from email.parser import HeaderParser
from typing import Any

from wheelyard.index.entries import file_location
from wheelyard.index.static.front_page import front_page, page_location, project_page
from wheelyard.index.static.overview import current_release, date_of, is_yanked, platform_of, releases_of, ways_of
from wheelyard.index.static.simple_pages import HTML_PAGE, version_of
from wheelyard.index.static.store import Row, Store

_MAX_SUMMARY = 512


def catalog_entry(rows: list[Row]) -> dict[str, Any]:
    parts = sorted({part["name"] for row in rows for part in row["facts"].get("parts", ())})
    if parts:
        return {"gpu": True, "parts": parts}
    return {"gpu": True} if any(row["facts"].get("gpu") for row in rows) else {}


def write_for_people(
    store: Store, projects: dict[str, dict[str, Any]], changed: set[str], rows_of: Callable[[str], list[Row]]
) -> None:
    """Each entry of `projects` gains `shown`, for the catalog to keep until that project changes."""
    parts = {name: entry["parts"] for name, entry in projects.items() if "parts" in entry}
    for name, entry in sorted(projects.items()):
        # A part shows in its common wheel's table.
        outdated = "shown" not in entry or not changed.isdisjoint([name, *parts.get(name, ())])
        if outdated and (releases := releases_of(rows_of(name))):
            release = current_release(releases)
            entry["shown"] = _shown(store, name, release, releases)
            page = project_page(name, entry["shown"], ways_of(name, release, rows_of), releases)
            store.write(page, page_location(name))
    hidden = set().union(*parts.values())
    listed = {name: entry for name, entry in sorted(projects.items()) if name not in hidden and "shown" in entry}
    store.write(front_page(listed), HTML_PAGE)


def _shown(store: Store, project: str, release: list[Row], releases: list[list[Row]]) -> dict[str, Any]:
    stored = (store.read(f"{file_location(project, row['filename'])}.metadata") for row in release)
    metadata = next(filter(None, stored), b"").decode("utf-8-sig", errors="replace")
    return {
        "version": version_of(release[0]["filename"]),
        "summary": HeaderParser().parsestr(metadata).get("Summary", "")[:_MAX_SUMMARY],
        "date": date_of(release),
        "platforms": sorted({platform_of(row) for row in release if not is_yanked(row)}),
        # Those that someone would else expect to get.
        "yanked": [
            version_of(each[0]["filename"])
            for each in releases[: releases.index(release) + 1]
            if all(map(is_yanked, each))
        ][:3],
    }
