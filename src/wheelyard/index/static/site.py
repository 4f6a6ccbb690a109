"""Bringing a static index's pages in line with its records, without reading those of unchanged projects."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import groupby

from wheelyard.gpu.compatibility import KNOWN_GPUS
from wheelyard.index.entries import CATALOG, FORMAT_VERSION, file_location
from wheelyard.index.static.front_page import page_location
from wheelyard.index.static.people import catalog_entry, write_for_people
from wheelyard.index.static.simple_pages import Pages, listing_pages, one_level_down, project_pages
from wheelyard.index.static.store import Row, Store, encode_json
from wheelyard.index.static.sub_indexes import SubIndexRows, root_rows, simple_location
from wheelyard.wheel.variant import variant_lists


def update_pages(store: Store, changed: set[str], rows_of: Callable[[str], list[Row]]) -> None:
    catalog = store.read_json(CATALOG, "index catalog") or {}
    projects, old_gpus = catalog.get("projects", {}), set(catalog.get("gpus", ()))
    if catalog.get("format_version") == FORMAT_VERSION:
        # A run may have ended before it wrote a new project's record.
        changed = {name for name in changed if rows_of(name) or name in projects}
    else:
        changed = set(store.projects())
        # One whose splits are all removed has users still.
        folders = store.names_in("")
        old_gpus |= {gpu for gpu in KNOWN_GPUS if simple_location(gpu).partition("/")[0] in folders}
    splits = {name: SubIndexRows(rows_of(name)) for name in changed}
    gpus = sorted(old_gpus.union(*(each.gpus for each in splits.values())))
    for name in changed:
        projects[name] = catalog_entry(rows_of(name)) if rows_of(name) else {"removed": True}

    # A new sub-index needs a page of every project.
    outdated = changed if old_gpus.issuperset(gpus) else projects
    for name in sorted(outdated, key=lambda name: ("parts" in projects[name], name)):
        rows = rows_of(name)
        _write_project(store, name, rows, splits[name] if name in splits else SubIndexRows(rows), gpus)
    _write(store, listing_pages(sorted(projects)), map(simple_location, [None, *gpus]))
    # A project with no files stays listed, so that no public project of its name is ever taken for it.
    emptied = {name for name, entry in projects.items() if entry.get("removed")}
    shown = {name: entry for name, entry in projects.items() if name not in emptied}
    write_for_people(store, shown, changed, rows_of)
    for name in changed & emptied:
        store.delete(page_location(name))
    store.write(encode_json({"format_version": FORMAT_VERSION, "gpus": gpus, "projects": projects}), CATALOG)


def lists_of_variants(rows: list[Row]) -> dict[str, str]:
    """Raises CheckFailedError if a release's variants contradict each other."""
    return variant_lists({row["filename"]: row["variant"] for row in rows if row.get("variant")})


def _write_project(store: Store, name: str, rows: list[Row], splits: SubIndexRows, gpus: list[int]) -> None:
    listed = root_rows(rows)
    lists = lists_of_variants(rows)
    for filename, text in lists.items():
        store.write(text.encode(), file_location(name, filename))
    pages = project_pages(name, listed, {filename: len(text) for filename, text in lists.items()})
    _write(store, pages, [f"{simple_location()}/{name}"])
    if len(listed) < len(rows):
        # Neighbouring GPUs often run the same splits.
        for chosen, sharing in groupby(gpus, splits.of):
            folders = (f"{simple_location(gpu)}/{name}" for gpu in sharing)
            _write(store, one_level_down(project_pages(name, chosen, {})), folders)
    elif gpus:
        _write(store, one_level_down(pages), (f"{simple_location(gpu)}/{name}" for gpu in gpus))


def _write(store: Store, pages: Pages, folders: Iterable[str]) -> None:
    folders = list(folders)
    for page, data in pages.items():
        store.write(data, *(f"{folder}/{page}" for folder in folders))
