"""Yanking and removing files of a static index, in a folder or on S3."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelyard.errors import BadInputError
from wheelyard.index.entries import MARKER, file_location
from wheelyard.index.places import store_at
from wheelyard.index.static import journal
from wheelyard.index.static.selection import Selection
from wheelyard.index.static.simple_pages import is_of_release, version_of
from wheelyard.index.static.site import lists_of_variants
from wheelyard.index.static.store import Record, Row, Store
from wheelyard.progress import Progress

# It is repeated for every file on the project's pages.
_MAX_REASON = 500
_VERSIONS_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class WithdrawnFile:
    # Normalised. A GPU part has a project of its own.
    project: str
    filename: str
    size: int
    # False if it was so already.
    changed: bool


def yank_files(
    release: str | Path, index: str | Path, *, reason: str = "", undo: bool = False, progress: Progress | None = None
) -> list[WithdrawnFile]:
    """Mark NAME==VERSION, with its GPU parts and splits, or one file as yanked, as PEP 592 has it.

    Installers then take it only where its version is pinned. `index` is a folder or s3://BUCKET/PREFIX.
    """
    selection, reason = Selection.parse(str(release)), " ".join(reason.split())
    if not selection.filename and not selection.pinned:
        raise BadInputError(f"{release} names no single version.", "Give NAME==VERSION, or the name of a file.")
    if undo and reason:
        raise BadInputError("--reason is for yanking, and --undo deletes the reason.", "Leave one of them out.")
    if len(reason) > _MAX_REASON or any(ord(each) < 32 or "\ud800" <= each <= "\udfff" for each in reason):
        raise BadInputError(f"The reason must be plain text of up to {_MAX_REASON} characters.", "Write it again.")
    store, files = _existing_store(index), []
    with journal.changing(store, progress or Progress(), "yank"):
        record_of = functools.cache(store.read_record)
        found = selection.rows(record_of)
        if not found[selection.project]:
            raise _not_found(store, selection, str(release), record_of)
        for project, rows in found.items():
            for row in rows:
                was = row.pop("yanked", None)
                # Yanking again with no reason keeps the one that was given.
                row.update({} if undo else {"yanked": reason or was or ""})
                files.append(_withdrawn(project, row, changed=row.get("yanked") != was))
            if version := selection.pinned:
                record = record_of(project)
                record.yanked = {old: why for old, why in record.yanked.items() if old not in selection.versions}
                record.yanked.update({} if undo else {version: rows[0]["yanked"]})
        # At every moment, a common wheel that is on offer has its parts.
        journal.commit(store, {name: record_of(name) for name in (reversed(found) if undo else found)})
    return files


def remove_files(
    releases: str | Path,
    index: str | Path,
    *,
    keep: int | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> list[WithdrawnFile]:
    """Delete NAME, NAME==VERSION or a range of versions, with their GPU parts and splits, or one file.

    `keep` spares that many of the newest releases, and the newest that is no pre-release. The index remembers each
    file's hash, and never gives its name to other bytes. `index` is a folder or s3://BUCKET/PREFIX.
    """
    selection, progress = Selection.parse(str(releases)), progress or Progress()
    if keep is not None and (keep < 1 or selection.filename):
        raise BadInputError("--keep takes 1 or more, and counts a project's releases.", "Write NAME --keep 7.")
    store = _existing_store(index)
    with nullcontext() if dry_run else journal.changing(store, progress, "remove"):
        record_of = functools.cache(store.read_record)
        found = selection.rows(record_of)
        if not found[selection.project] and not any(map(selection.covers, record_of(selection.project).removed)):
            raise _not_found(store, selection, str(releases), record_of)
        found = selection.beyond_newest(found, keep) if keep else found
        found = {project: rows for project, rows in found.items() if rows}
        if found and not dry_run:
            delete = [each for project, rows in found.items() for each in _take_out(project, record_of(project), rows)]
            journal.commit(store, {project: record_of(project) for project in found}, delete)
    return [_withdrawn(project, row, changed=True) for project, rows in found.items() for row in rows]


def _take_out(project: str, record: Record, rows: list[Row]) -> list[str]:
    """Returns the locations that are then of no use."""
    gone = {row["filename"]: row["sha256"] for row in rows}
    record.removed |= gone
    record.files = [row for row in record.files if row["filename"] not in gone]
    record.yanked = {
        version: reason
        for version, reason in record.yanked.items()
        if any(is_of_release(row["filename"], version) for row in record.files)
    }
    lists = lists_of_variants(rows).keys() - lists_of_variants(record.files).keys()
    return [file_location(project, name) for name in (*gone, *(f"{name}.metadata" for name in gone), *sorted(lists))]


def _existing_store(index: str | Path) -> Store:
    store = store_at(index)
    if not store:
        raise BadInputError(
            "Only an index in a folder or on S3 can be changed this way: servers share no protocol for it.",
            "Give the folder or the s3:// URL that it is served from, or use that server's own tools.",
        )
    store.check()
    if not store.is_index():
        raise BadInputError(f"{store.place} is not a wheelyard index: it has no {MARKER}.", "Check --index.")
    return store


def _withdrawn(project: str, row: Row, *, changed: bool) -> WithdrawnFile:
    return WithdrawnFile(project=project, filename=row["filename"], size=row["size"], changed=changed)


def _not_found(store: Store, selection: Selection, text: str, record_of: Callable[[str], Record]) -> BadInputError:
    versions = sorted({Version(version_of(row["filename"])) for row in record_of(selection.project).files})
    newest = ", ".join(map(str, versions[: -_VERSIONS_SHOWN - 1 : -1]))
    mend = f"Its newest versions of {selection.project}: {newest}." if versions else "Check the name and --index."
    return BadInputError(f"{store.place} has no {selection.filename or text}.", mend)
