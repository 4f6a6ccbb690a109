"""Which entries the running commands use.

Each process lists them in a file, and holds a lock beside it that the system frees when the process dies. Call these
under the cache's lock `LEASES`, so that no entry is taken up between a look at the lists and its removal.
"""

from __future__ import annotations

import atexit
import os
import secrets
from contextlib import suppress
from pathlib import Path, PurePosixPath

import filelock

LEASES = "leases"

# This process's list in each cache, with its lock.
_own: dict[Path, tuple[Path, filelock.BaseFileLock]] = {}


def add_lease(folder: Path, name: str) -> None:
    if folder not in _own or not _own[folder][0].exists():
        listing = folder / f"{secrets.token_hex(8)}.txt"
        lock = filelock.FileLock(listing.with_suffix(".lock"), thread_local=False)
        lock.acquire()
        _own[folder] = listing, lock
        atexit.register(_give_up, listing, lock)
    with _own[folder][0].open("ab") as file:
        file.write(os.fsencode(name) + b"\n")


def leased_names(folder: Path) -> set[PurePosixPath]:
    """Also removes the lists of processes that were killed."""
    names: set[PurePosixPath] = set()
    for listing in folder.glob("*.txt"):
        lock = filelock.FileLock(listing.with_suffix(".lock"))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            with suppress(FileNotFoundError):
                names.update(map(PurePosixPath, os.fsdecode(listing.read_bytes()).splitlines()))
        else:
            _give_up(listing, lock)
    return names


def _give_up(listing: Path, lock: filelock.BaseFileLock) -> None:
    with suppress(OSError):
        listing.unlink(missing_ok=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
