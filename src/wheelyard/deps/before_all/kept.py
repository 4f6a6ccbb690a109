"""What `before-all` made, as a cache entry: its private folders, and its changes to the sources."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

States = dict[str, tuple[int, int]]


def states_of(tree: Path) -> States:
    def state(path: Path) -> tuple[int, int]:
        return (0, 0) if _is_folder(path) else (path.lstat().st_size, path.lstat().st_ctime_ns)

    return {str(path.relative_to(tree)): state(path) for path in sorted(tree.rglob("*"))}


def keep_changes(tree: Path, before: States, entry: Path) -> list[str]:
    """Returns what was removed."""
    after = states_of(tree)
    for path in (path for path in after if after[path] != before.get(path)):
        _copy(tree / path, entry / path)
    return sorted(before.keys() - after.keys())


def replay_changes(entry: Path, removed: Sequence[str], tree: Path) -> None:
    for path in (tree / name for name in reversed(removed)):
        path.rmdir() if _is_folder(path) else path.unlink(missing_ok=True)
    for name in states_of(entry):
        _copy(entry / name, tree / name)


def relocate(prefix: Path, earlier: Sequence[str]) -> None:
    """CMake takes libraries only from folders that it knows, and so must be given the real one."""
    for path in (path for kind in ("*.pc", "*.la", "*.cmake", "*-config") for path in prefix.rglob(kind)):
        if path.is_file() and not path.is_symlink() and b"\0" not in (text := path.read_bytes()):
            for place in reversed(earlier):
                text = text.replace(os.fsencode(place), b"\0")
            path.chmod(path.stat().st_mode | 0o200)
            path.write_bytes(text.replace(b"\0", bytes(prefix)))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if not _is_folder(destination):
        destination.unlink(missing_ok=True)
    elif not _is_folder(source):
        shutil.rmtree(destination)
    destination.mkdir(exist_ok=True) if _is_folder(source) else shutil.copy2(source, destination, follow_symlinks=False)
