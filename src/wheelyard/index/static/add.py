"""Adding files to a static index. docs/reference/formats.md describes the layout.

The order keeps the index valid at every moment: a note in the journal, the files, their records, then the pages.
"""

from __future__ import annotations

import functools
import gc
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.entries import Entry, Item, file_location
from wheelyard.index.static import journal
from wheelyard.index.static.simple_pages import is_of_release
from wheelyard.index.static.site import lists_of_variants
from wheelyard.index.static.store import FolderStore, Record, Row, Store
from wheelyard.progress import Progress
from wheelyard.sizes import format_size

_LEFT_OUT_IF_EMPTY = frozenset({"variant", "uploaded", "yanked", "accepted"})


def add_to_folder(
    folder: Path, items: Sequence[Item], *, dry_run: bool = False, progress: Progress | None = None
) -> dict[str, bool]:
    return add_to_store(FolderStore(folder), items, dry_run=dry_run, progress=progress or Progress())


def add_to_store(store: Store, items: Sequence[Item], *, dry_run: bool, progress: Progress) -> dict[str, bool]:
    """For each file name, whether it was new. Other bytes under a published name raise before anything is written."""
    store.check()
    _check_names(items)
    for item in items:
        if store.max_file_size and item.entry.size > store.max_file_size:
            raise CheckFailedError(
                f"{item.path} is over {format_size(store.max_file_size)}, the limit for a file in {store.place}.",
                "Make it smaller with `wheelyard split`.",
            )
    projects, record_of = {item.project for item in items}, functools.cache(store.read_record)
    if dry_run:
        return _merge(store, items, record_of, progress)
    with journal.changing(store, progress, "publish"), _without_cycle_collection():
        is_new = _merge(store, items, record_of, progress)
        journal.begin(store, projects)
        for item in items:
            progress.output("publish", f"copy {item.entry.filename}")
            location = file_location(item.project, item.entry.filename)
            store.copy_in(item.path, location, item.entry.sha256)
            if item.metadata is not None:
                store.write(item.metadata, f"{location}.metadata")
        naming_parts = {item.project for item in items if item.entry.facts.parts}
        for project in sorted(projects, key=lambda name: (name in naming_parts, name)):
            store.write_record(project, record_of(project))
        journal.finish(store, projects, record_of)
        record_of.cache_clear()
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


def _merge(
    store: Store, items: Sequence[Item], record_of: Callable[[str], Record], progress: Progress
) -> dict[str, bool]:
    """Adds the items to their projects' records, in memory."""
    records = [record_of(project) for project in {item.project for item in items}]
    # Letter case does not part two names on the disks of Windows and macOS.
    published = {row["filename"].lower(): row for record in records for row in record.files}
    removed = {name.lower(): name for record in records for name in record.removed}
    is_new: dict[str, bool] = {}
    for item in items:
        entry, record = item.entry, record_of(item.project)
        row = published.get(entry.filename.lower())
        is_new.setdefault(entry.filename, row is None)
        if row is None:
            name = removed.get(entry.filename.lower(), entry.filename)
            if (was := record.removed.pop(name, entry.sha256)) != entry.sha256:
                raise CheckFailedError(
                    f"{name} was removed from {store.place}, and had other bytes: SHA-256 {was} then, "
                    f"{entry.sha256} here.",
                    "Caches and lock files remember a name's bytes. Give the new file a new version.",
                )
            published[entry.filename.lower()] = row = _new_row(entry, record)
            record.files.append(row)
        else:
            _refresh(store, row, entry)
        if "yanked" in row:
            progress.message("publish", f"warning: {entry.filename} is yanked, until `wheelyard yank --undo`.")
    for project in {item.project for item in items if item.entry.variant}:
        lists_of_variants(record_of(project).files)
    return is_new


def _new_row(entry: Entry, record: Record) -> Row:
    row = _row_of(entry) | {"uploaded": _now()}
    for version, reason in record.yanked.items():
        if is_of_release(entry.filename, version):
            row["yanked"] = reason
    return row


def _refresh(store: Store, row: Row, entry: Entry) -> None:
    if row["sha256"] != entry.sha256:
        raise CheckFailedError(
            f"{row['filename']} is already in {store.place} with other bytes: "
            f"SHA-256 {row['sha256']} there, {entry.sha256} here.",
            "A published file never changes. Give the new one a new version.",
        )
    if row["filename"] != entry.filename:
        raise CheckFailedError(f"{entry.filename} is already in {store.place} as {row['filename']}.", "Rename it.")
    # The same bytes may have been tested since, and an earlier release may have misjudged their GPU code.
    row.update({"evidence": entry.evidence, "gpu_evidence": entry.gpu_evidence} if entry.evidence else {})
    row.update({key: value for key, value in _row_of(entry).items() if key in ("facts", "accepted")})


def _row_of(entry: Entry) -> Row:
    row: Row = json.loads(json.dumps(asdict(entry)))
    return {key: value for key, value in row.items() if value or key not in _LEFT_OUT_IF_EMPTY}


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
