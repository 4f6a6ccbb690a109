"""Putting many files into a folder as one change, whatever ends the run and whoever else writes there."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from wheelyard.errors import CheckFailedError
from wheelyard.files import make_output_folder, write_text
from wheelyard.progress import Progress
from wheelyard.stand_in import standing_in

_WORK, _LOCK = ".wheelyard.partial", ".wheelyard-lock.partial"
_JOURNAL = "moves.json"
# Work folders as earlier releases named them.
_ABANDONED = f".{'[0-9a-f]' * 12}.partial/new"


@contextmanager
def staged_folder(folder: Path, progress: Progress, job: str, *, whole: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace their namesakes in `folder`; others stay.

    A top folder that is named in `whole` replaces all of its namesake. A run waits for any other on the same `folder`.
    """
    # A folder that exists is worked in, as it may be a mount point. A new one gets its name only when it is whole.
    hidden = f".wheelyard-{hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:12]}"
    beside, stand_in, outer_lock = (folder.parent / f"{hidden}{end}.partial" for end in ("", "-shown", "-lock"))
    on_wait = functools.cache(lambda: progress.message(job, f"waiting for another run to finish with {folder}"))
    with ExitStack() as held:
        if not folder.exists() or outer_lock.exists():
            make_output_folder(folder.parent)
            held.enter_context(_locked(outer_lock, on_wait))
            shutil.rmtree(beside, ignore_errors=True)
        work = beside
        if folder.exists():
            held.enter_context(_locked(make_output_folder(folder) / _LOCK, on_wait))
            work = folder / _WORK
            _clear(work, folder)
            for abandoned in folder.glob(_ABANDONED):
                shutil.rmtree(abandoned.parent, ignore_errors=True)
        shutil.rmtree(stand_in, ignore_errors=True)
        held.callback(_clear, work, folder)
        (new := work / "new").mkdir(parents=True)
        yield new
        if not folder.exists():
            new.rename(folder)
            return
        names = list(_units(new, folder, whole))
        with standing_in(folder, stand_in, new, names, leave_out=_WORK) as real:
            _move_in(real / _WORK if work != beside else work, real, names)


def _units(new: Path, folder: Path, whole: Collection[str]) -> Iterator[Path]:
    """What moves in one piece."""
    for path in sorted(new.iterdir()):
        if path.name in whole or not (folder / path.name).is_dir():
            yield Path(path.name)
        elif path.is_dir():
            yield from (path.name / inner for inner in _units(path, folder / path.name, ()))
        else:
            raise CheckFailedError(f"Cannot write {folder / path.name}: a folder has that name.", "Move it away.")


def _move_in(work: Path, folder: Path, names: Sequence[Path]) -> None:
    """All that is old leaves before anything new comes, so the two are never mixed."""
    write_text(work / _JOURNAL, json.dumps(list(map(str, names))))
    try:
        for number, name in enumerate(names):
            if os.path.lexists(folder / name):
                (folder / name).rename(work / str(number))
        for name in reversed(names):
            (work / "new" / name).rename(folder / name)
        (work / _JOURNAL).unlink()
    finally:
        _undo(work, folder)


def _undo(work: Path, folder: Path) -> None:
    """It may itself be cut short and run again."""
    if not (work / _JOURNAL).exists():
        return
    names = json.loads((work / _JOURNAL).read_bytes())
    for name in names:
        if not os.path.lexists(work / "new" / name) and os.path.lexists(folder / name):
            (folder / name).rename(work / "new" / name)
    for number, name in enumerate(names):
        if os.path.lexists(old := work / str(number)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            old.replace(folder / name)
    (work / _JOURNAL).unlink()


def _clear(work: Path, folder: Path) -> None:
    _undo(work, folder)
    shutil.rmtree(work, ignore_errors=True)


@contextmanager
def _locked(path: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """The holder removes the file, so a lock counts only if the name still stands for the file that was locked."""
    lock = filelock.FileLock(path)
    while True:
        with ExitStack() as attempt:
            # Windows removes no file that is open, which serves as well.
            pinned = None if os.name == "nt" else attempt.enter_context(path.open("ab"))
            try:
                attempt.enter_context(lock.acquire(timeout=0))
            except filelock.Timeout:
                on_wait()
                attempt.enter_context(lock.acquire())
            if not pinned or (path.exists() and os.path.samestat(os.fstat(pinned.fileno()), path.stat())):
                attempt.callback(_remove, path)
                yield
                return


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
