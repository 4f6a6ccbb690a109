"""Showing a folder's final content under its name while the folder itself is changed, so that no kill leaves a mix."""

from __future__ import annotations

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
# More would be no output folder, but something like a home.
_MOST_FILES = 5000


@contextmanager
def standing_in(folder: Path, spare: Path, new: Path, names: Collection[Path], *, leave_out: str) -> Iterator[Path]:
    """Yield where the real folder is. Meanwhile its name shows hard links to its files, with `names` from `new`.

    Where that cannot be done, as on a mount point, the folder stays where it is.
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
