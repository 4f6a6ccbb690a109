"""Putting many files into a folder as one change, whatever ends the run and whoever else writes there."""

from __future__ import annotations

import ctypes
import errno
import functools
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from wheelyard.errors import CheckFailedError
from wheelyard.files import make_output_folder, write_text
from wheelyard.progress import Progress

_WORK, _LOCK = ".wheelyard.partial", ".wheelyard-lock.partial"
_JOURNAL = "moves.json"
# Work folders as earlier releases named them.
_ABANDONED = f".{'[0-9a-f]' * 12}.partial/new"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
# More would be no output folder, but something like a home.
_MOST_FILES = 5000


@contextmanager
def staged_folder(
    folder: Path,
    progress: Progress,
    job: str,
    *,
    whole: Collection[str] = (),
    check: Callable[[Path], None] = lambda folder: None,
) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace their namesakes in `folder`; others stay.

    A top folder that is named in `whole` replaces all of its namesake. A run waits for any other on the same `folder`.
    `check` raises if `folder` must not be written. It is asked before the block, and after it.
    """
    if folder.exists() and not folder.is_dir():
        check(folder)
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
        # Only now is a folder whole again that a killed run was changing.
        check(folder)
        (new := work / "new").mkdir(parents=True)
        yield new
        check(folder)
        if not folder.exists():
            new.rename(folder)
            return
        names = list(_units(new, folder, whole))
        with _standing_in(folder, stand_in, new, names, leave_out=_WORK) as real:
            _move_in(real / _WORK if work != beside else work, real, names)


def is_work_file(path: Path) -> bool:
    return path.match(".*.partial")


def is_unused(folder: Path) -> bool:
    """Whether it is new, or empty but for work files."""
    return not folder.exists() or (folder.is_dir() and all(map(is_work_file, folder.iterdir())))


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


@contextmanager
def _standing_in(folder: Path, spare: Path, new: Path, names: Collection[Path], *, leave_out: str) -> Iterator[Path]:
    """Yield where the real folder is. Meanwhile its name shows hard links to its files, with `names` from `new`.

    So no kill leaves a mix. Where that cannot be done, as on a mount point, the folder stays where it is.
    """
    real, links = folder.stat(), dict[Path, int]()

    def is_away() -> bool:
        return not os.path.samestat(folder.stat(), real)

    try:
        with suppress(OSError):
            # A kill would leave a shell that works there in the hidden one, and a link leads back to the real one.
            linked = any((folder / parent).is_symlink() for name in names for parent in name.parents)
            if not linked and not Path.cwd().is_relative_to(folder):
                _link(folder, spare, {folder / leave_out, *(folder / name for name in names)}, links)
                for name in names:
                    _link(new / name, spare / name, (), links)
                _exchange(folder, spare)
        yield spare if is_away() else folder
    finally:
        if is_away():
            _exchange(folder, spare)
            _keep_arrivals(spare, folder, links)
        shutil.rmtree(spare, ignore_errors=True)


def _link(source: Path, copy: Path, leave_out: Collection[Path], links: dict[Path, int]) -> None:
    if len(links) > _MOST_FILES:
        raise OSError(errno.EMLINK, "too many files")
    if source.is_symlink() or not source.is_dir():
        os.link(source, copy, follow_symlinks=False)
    else:
        copy.mkdir()
        for path in source.iterdir():
            if path not in leave_out:
                _link(path, copy / path.name, leave_out, links)
        # The owner must be able to remove the copy.
        copy.chmod(source.stat().st_mode | 0o700)
    links[copy] = copy.lstat().st_ino


def _keep_arrivals(stand_in: Path, folder: Path, links: dict[Path, int]) -> None:
    """Another program may have written under the name in the meantime."""
    for path in stand_in.iterdir():
        with suppress(FileNotFoundError):
            if links.get(path) != path.lstat().st_ino:
                path.replace(folder / path.name)
            elif path.is_dir() and not path.is_symlink():
                _keep_arrivals(path, folder / path.name, links)


def _exchange(first: Path, second: Path) -> None:
    swap = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None) if sys.platform == "linux" else None
    if not swap or swap(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno() or errno.ENOSYS, "cannot swap two folders", str(first))
