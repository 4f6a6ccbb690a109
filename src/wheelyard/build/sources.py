"""A private copy of the sources for each job, so that builds neither meet nor touch the user's tree."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.files import read_text, sha256_of

_NEVER_SOURCES = frozenset({".git", ".hg", ".svn", ".nox", ".tox", "__pycache__", "node_modules"})
# A virtual environment, a CMake or Meson build tree, and any cache that labels itself.
_MARKS_OF_GENERATED_FOLDERS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "meson-private", "CACHEDIR.TAG")


@dataclass(frozen=True, kw_only=True)
class SourceCopy:
    folder: Path
    sha256: str


def copy_sources(project: Path, destination: Path, *, leave_out: Collection[Path]) -> SourceCopy:
    """Copy the project, and what git tracks around it: a build may reach out to `../CMakeLists.txt`."""
    own_files = sorted(source_files(project, leave_out))
    repository, around = files_around(project)
    root = repository or project
    if repository:
        # Version plug-ins ask git.
        git_folder = ask_git(project, "rev-parse", "--absolute-git-dir")
        (destination / ".git").write_bytes(os.fsencode(f"gitdir: {git_folder}"))
    for path in own_files + around:
        _copy(path, destination / path.relative_to(root), root)
    copy = destination / project.relative_to(root)
    if (pyproject := copy / "pyproject.toml").is_file():
        # Backends read only plain UTF-8.
        text = read_text(pyproject)
        if text != pyproject.read_text(encoding="utf-8", errors="replace"):
            pyproject.unlink()
            pyproject.write_text(text, encoding="utf-8")
    return SourceCopy(folder=copy, sha256=files_sha256(project, own_files))


def files_around(project: Path) -> tuple[Path | None, list[Path]]:
    """The top of the repository that tracks the project, if one does, and its files outside the project."""
    if not ask_git(project, "ls-files", "-z"):
        return None, []
    root = Path(ask_git(project, "rev-parse", "--show-toplevel").removesuffix("\n"))
    tracked = (root / name for name in ask_git(root, "ls-files", "-z", "--recurse-submodules").split("\0"))
    return root, [path for path in tracked if not path.is_relative_to(project) and _is_copyable(path)]


def source_files(folder: Path, leave_out: Collection[Path] = ()) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name in _NEVER_SOURCES or path in leave_out:
            continue
        if _is_copyable(path):
            if not path.name.endswith((".whl.report.json", ".partial")):
                yield path
        elif path.is_dir() and not _is_generated(path):
            yield from source_files(path, leave_out)


def files_sha256(root: Path, files: Collection[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(files):
        content = sha256_of(path) if path.is_file() else path.readlink()
        digest.update(os.fsencode(f"{path.relative_to(root)}\0{content}\0"))
    return digest.hexdigest()


def _is_copyable(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _is_generated(folder: Path) -> bool:
    if folder.name == "build" and any(folder.glob("bdist.*")):
        # setuptools would put its stale content in the wheel.
        return True
    return any((folder / mark).exists() for mark in _MARKS_OF_GENERATED_FOLDERS)


def _copy(source: Path, destination: Path, root: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        if source.is_symlink():
            linked = Path(os.path.realpath(source))
            inside = linked.is_relative_to(root)
            destination.symlink_to(os.path.relpath(linked, source.parent) if inside else linked)
        else:
            shutil.copy2(source, destination)
            destination.chmod(destination.stat().st_mode | 0o200)
    except OSError as error:
        raise BadInputError(f"Cannot copy {source} for the build: {error.strerror}.") from error


def ask_git(folder: Path, *arguments: str) -> str:
    """git's answer; empty outside a repository, and without git."""
    if not shutil.which("git"):
        return ""
    result = subprocess.run(["git", "-C", str(folder), *arguments], capture_output=True, check=False)
    return os.fsdecode(result.stdout) if result.returncode == 0 else ""
