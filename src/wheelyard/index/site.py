"""Bringing a folder index's pages in line with its records, without reading those of unchanged projects."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from wheelyard.index.entries import FORMAT_VERSION
from wheelyard.index.simple_pages import Pages, listing_pages, one_level_down, project_pages
from wheelyard.index.store import Row, Store, encode_json
from wheelyard.index.sub_indexes import best_splits, root_rows, simple_location

# Follows from the records. Without it, every page is made again.
CATALOG = "catalog.json"


def update_pages(store: Store, changed: set[str], rows_of: Callable[[str], list[Row]]) -> None:
    catalog = store.read_json(CATALOG, "index catalog") or {}
    projects, old_gpus = catalog.get("projects", {}), set(catalog.get("gpus", ()))
    # A run may have ended before it wrote a new project's record.
    changed = {name for name in (changed if catalog else store.projects()) if rows_of(name)}
    splits = {name: best_splits(rows_of(name)) for name in changed}
    gpus = sorted(old_gpus.union(*splits.values()))
    for name in changed:
        projects[name] = {"parts": sorted({p["name"] for row in rows_of(name) for p in row["facts"].get("parts", ())})}

    # A new sub-index needs a page of every project.
    outdated = changed if old_gpus.issuperset(gpus) else projects
    for name in sorted(outdated, key=lambda name: (bool(projects[name]["parts"]), name)):
        rows = rows_of(name)
        _write_project(store, name, rows, splits[name] if name in splits else best_splits(rows), gpus)
    _write(store, listing_pages(sorted(projects)), map(simple_location, [None, *gpus]))
    store.write(encode_json({"format_version": FORMAT_VERSION, "gpus": gpus, "projects": projects}), CATALOG)


def _write_project(store: Store, name: str, rows: list[Row], splits: dict[int, list[Row]], gpus: list[int]) -> None:
    listed = root_rows(rows)
    pages = project_pages(name, listed)
    _write(store, pages, [f"{simple_location()}/{name}"])
    if len(listed) < len(rows):
        for gpu in gpus:
            _write(store, one_level_down(project_pages(name, splits.get(gpu, []))), [f"{simple_location(gpu)}/{name}"])
    elif gpus:
        _write(store, one_level_down(pages), (f"{simple_location(gpu)}/{name}" for gpu in gpus))


def _write(store: Store, pages: Pages, folders: Iterable[str]) -> None:
    folders = list(folders)
    for page, data in pages.items():
        store.write(data, *(f"{folder}/{page}" for folder in folders))
