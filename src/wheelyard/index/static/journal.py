"""Changing a static index so that a kill at any moment leaves it valid, and the next writer finishes the change.

A change is first written down: the projects whose pages will be out of date and, for a yank or a removal, their new
records and the files to delete. Then come the records, the pages, which follow from the records alone, and last the
deletions. So no page ever links to a file that is not there.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from wheelyard.errors import BadInputError
from wheelyard.index.entries import FORMAT_VERSION, MARKER, record_location
from wheelyard.index.static.site import update_pages
from wheelyard.index.static.store import WORK_FOLDER, Record, Store, encode_json
from wheelyard.progress import Progress

_JOURNAL = f"{WORK_FOLDER}/pending.json"


@contextmanager
def changing(store: Store, progress: Progress, job: str) -> Iterator[None]:
    """Holds the lock of an index in which no change is half done."""
    with store.locked(progress, job):
        # It may have been upgraded while this run waited.
        store.is_index()
        if left := store.read_json(_JOURNAL, "index journal"):
            progress.message(job, f"Finishing a change to {store.place} that an earlier run left undone.")
            records = {name: Record(**fields) for name, fields in left.get("records", {}).items()}
            # On S3, a run that stalled may write its journal after the next has changed those records.
            is_current = all(
                _stored_hash(store, name) in (left["replaces"][name], hashlib.sha256(record.encode(name)).hexdigest())
                for name, record in records.items()
            )
            records, delete = (records, left.get("delete", ())) if is_current else ({}, ())
            _carry_out(store, left.get("projects", ()), records, delete)
        yield


def begin(store: Store, projects: Iterable[str], **plan: object) -> None:
    # A wheelyard that knows only format 1 must write here no more: it would forget what is yanked and removed.
    store.write(encode_json({"format_version": FORMAT_VERSION}), MARKER)
    store.write(encode_json({"format_version": FORMAT_VERSION, "projects": sorted(projects), **plan}), _JOURNAL)


def finish(
    store: Store, projects: Iterable[str], record_of: Callable[[str], Record], delete: Iterable[str] = ()
) -> None:
    update_pages(store, set(projects), lambda name: record_of(name).files)
    for location in delete:
        store.delete(location)
    store.delete(_JOURNAL)


def commit(store: Store, records: Mapping[str, Record], delete: Sequence[str] = ()) -> None:
    """All of it happens, or none. The records are written in their order."""
    _check_locations(store, records, delete)
    planned = {name: vars(record) for name, record in records.items()}
    begin(
        store, records, records=planned, replaces={name: _stored_hash(store, name) for name in records}, delete=delete
    )
    _carry_out(store, records, records, delete)


def _carry_out(store: Store, projects: Iterable[str], records: Mapping[str, Record], delete: Sequence[str]) -> None:
    _check_locations(store, records, delete)
    for name, record in records.items():
        store.write_record(name, record)
    finish(store, projects, functools.cache(store.read_record), delete)


def _stored_hash(store: Store, project: str) -> str:
    return hashlib.sha256(store.read(record_location(project)) or b"").hexdigest()


def _check_locations(store: Store, projects: Iterable[str], delete: Iterable[str]) -> None:
    """They come from the index's own files, which may be damaged, and must not lead out of it."""
    for location in (*(f"files/{name}/record" for name in projects), *delete):
        top, *rest = location.split("/")
        if top != "files" or len(rest) != 2 or {"", ".", ".."} & set(rest) or {"\\", ":"} & set(location):
            raise BadInputError(
                f"A record or {_JOURNAL} in {store.place} is damaged: it names {location!r}.",
                "Restore it from a backup.",
            )
