"""Changing an environment all at once, or not at all. It runs inside install.py, on Python 3.10 or later."""

from __future__ import annotations

import errno
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wheelyard.deploy.bundle.standalone.record import InstallError

WORK_FOLDER = ".wheelyard-install"


class Changes:
    """New files wait in a folder, and old ones are moved into it. A journal lets the next run undo a killed one."""

    def __init__(self, folder: Path, roots: Collection[Path]) -> None:
        """Folders that become empty are removed, up to `roots`."""
        self.folder, self._roots = folder, {folder, *roots}
        self._journal = folder / "journal.json"
        self._count = 0
        self._staged: dict[Path, Path] = {}

    def stage(self, destination: Path) -> Path:
        """Where to write what will become `destination`. The name is short, for Windows' limit on paths."""
        self._staged[destination] = self._new_name()
        return self._staged[destination]

    def apply(self, old_files: Iterable[Path]) -> None:
        leaving = {path for path in (*old_files, *self._staged) if os.path.lexists(path)}
        folders = {path for path in leaving if path.is_dir() and not path.is_symlink()}
        leaving -= folders
        for folder in folders & self._staged.keys():
            if any(path not in leaving for path in folder.rglob("*") if not path.is_dir()):
                raise InstallError(f"The folder {folder} is where a file of the bundle must go.", "Move it away.")
        moves = [(path, self._new_name()) for path in (*sorted(leaving), *(folders & self._staged.keys()))]
        moves += [(staged, destination) for destination, staged in self._staged.items()]
        draft = self._new_name()
        with draft.open("w", encoding="ascii") as file:
            json.dump(moves, file, default=str)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._journal)
        for source, destination in moves:
            _move(source, destination)
        self._journal.unlink()
        for path in leaving:
            self._prune(path)

    def undo(self) -> bool:
        """Put back what an unfinished `apply` moved. It may itself be cut short and run again."""
        if not self._journal.exists():
            return False
        for move in reversed(json.loads(self._journal.read_bytes())):
            source, destination = map(Path, move)
            is_old_file = destination.parent == self.folder
            if os.path.lexists(destination) and (is_old_file or not os.path.lexists(source)):
                _move(destination, source)
            self._prune(destination)
        self._journal.unlink()
        return True

    def clear(self) -> None:
        for path in self.folder.iterdir():
            # Windows keeps a library that is in use; a later run removes it.
            with suppress(OSError):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                elif path.name != "lock":
                    path.unlink()

    def _new_name(self) -> Path:
        while True:
            self._count += 1
            if not os.path.lexists(path := self.folder / str(self._count)):
                return path

    def _prune(self, path: Path) -> None:
        with suppress(OSError):
            for folder in path.parents:
                if folder in self._roots:
                    break
                folder.rmdir()


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # Between file systems too, a name never stands for half a file.
        partial = destination.with_name(f"{WORK_FOLDER}.partial")
        try:
            shutil.copy2(source, partial, follow_symlinks=False)
            partial.replace(destination)
        finally:
            partial.unlink(missing_ok=True)
        source.unlink()


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(work: Path, place: Path) -> Iterator[None]:
    """Make the folder `work`, and keep other installers out of it. It is removed at the end, if it is empty."""
    busy, path = InstallError(f"Another install.py is at work in {place}.", "Wait for it to end."), work / "lock"
    work.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as lock:
        try:
            _lock(lock.fileno())
            # One that was just ending may have removed the file.
            if not os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                raise busy
        except (BlockingIOError, PermissionError, FileNotFoundError) as error:
            raise busy from error
        except OSError:
            pass  # Some network file systems have no locks.
        try:
            yield
        finally:
            if os.name == "nt":
                lock.close()
            with suppress(OSError):
                path.unlink()
                work.rmdir()


@contextmanager
def changing(site_packages: Path, roots: Collection[Path]) -> Iterator[Changes]:
    changes = Changes(site_packages / WORK_FOLDER, roots)
    with locked(changes.folder, site_packages):
        try:
            if changes.undo():
                print("Undid an install that was cut short.", file=sys.stderr)
            changes.clear()
            yield changes
        finally:
            # Should this fail, the old files and the journal stay for the next run.
            changes.undo()
            changes.clear()
