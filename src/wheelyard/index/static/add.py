"""Adding files to a static index. docs/reference/formats.md describes the layout.

The order keeps the index valid at every moment: a note of the projects, their files, their records, then the pages,
which follow from the records alone. Whoever finds the note of an ended run writes those projects' pages too.
"""

from __future__ import annotations

import functools
import gc
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import explaining_write_errors
from wheelyard.index.entries import Entry, Item, file_location
from wheelyard.index.static.site import lists_of_variants, update_pages
from wheelyard.index.static.store import Row, Store
from wheelyard.progress import Progress

_LEFT_OUT_IF_EMPTY = frozenset({"variant", "uploaded", "yanked", "accepted"})


def add_to_folder(
    folder: Path, items: Sequence[Item], *, dry_run: bool = False, progress: Progress | None = None
) -> dict[str, bool]:
    """For each file name, whether it was new. Other bytes under a published name raise before anything is written."""
    store, progress = Store(folder), progress or Progress()
    store.check()
    _check_names(items)
    if dry_run:
        return _merge(store, items, functools.cache(store.read_rows))
    with explaining_write_errors(folder), store.locked(progress), _without_cycle_collection():
        rows_of = functools.cache(store.read_rows)
        is_new = _merge(store, items, rows_of)
        pending = store.begin(item.project for item in items)
        for item in items:
            progress.output("publish", f"copy {item.entry.filename}")
            location = file_location(item.project, item.entry.filename)
            store.copy_in(item.path, location, item.entry.sha256)
            if item.metadata is not None:
                store.write(item.metadata, f"{location}.metadata")
        naming_parts = {item.project for item in items if item.entry.facts.parts}
        for project in sorted({item.project for item in items}, key=lambda name: (name in naming_parts, name)):
            store.write_rows(project, rows_of(project))
        update_pages(store, pending, rows_of)
        store.finish()
        rows_of.cache_clear()
    return is_new


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Records have no cycles, and looking for some takes a third of the time on a project of 10,000 files."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check_names(items: Iterable[Item]) -> None:
    seen: dict[str, Item] = {}
    for item in items:
        name = item.entry.filename
        if not name.isprintable() or {"/", "\\", ":"} & set(name) or not item.project.replace("-", "").isalnum():
            raise BadInputError(f"{name!r} of {item.project!r} cannot be a file of an index.", "Rename it.")
        first = seen.setdefault(name.lower(), item)
        if (first.entry.filename, first.entry.sha256) != (name, item.entry.sha256):
            raise CheckFailedError(f"{first.path} and {item.path} differ and have one name.", "Publish one of them.")


def _merge(store: Store, items: Sequence[Item], rows_of: Callable[[str], list[Row]]) -> dict[str, bool]:
    """Adds the items to their projects' rows, in memory."""
    # Letter case does not part two names on the disks of Windows and macOS.
    published = {
        row["filename"].lower(): row for project in {item.project for item in items} for row in rows_of(project)
    }
    is_new: dict[str, bool] = {}
    for item in items:
        entry = item.entry
        row = published.get(entry.filename.lower())
        is_new.setdefault(entry.filename, row is None)
        if row is None:
            published[entry.filename.lower()] = row = _row_of(entry)
            rows_of(item.project).append(row)
        elif row["sha256"] != entry.sha256:
            raise CheckFailedError(
                f"{row['filename']} is already in {store.folder} with other bytes: "
                f"SHA-256 {row['sha256']} there, {entry.sha256} here.",
                "A published file never changes. Give the new one a new version.",
            )
        elif row["filename"] != entry.filename:
            raise CheckFailedError(f"{entry.filename} is already in {store.folder} as {row['filename']}.", "Rename it.")
        else:
            # The same bytes may have been tested since, and an earlier release may have misjudged their GPU code.
            row.update({"evidence": entry.evidence, "gpu_evidence": entry.gpu_evidence} if entry.evidence else {})
            row["facts"] = _row_of(entry)["facts"]
    for project in {item.project for item in items if item.entry.variant}:
        lists_of_variants(rows_of(project))
    return is_new


def _row_of(entry: Entry) -> Row:
    row: Row = json.loads(json.dumps(asdict(entry)))
    return {key: value for key, value in row.items() if value or key not in _LEFT_OUT_IF_EMPTY}
