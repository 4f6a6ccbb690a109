"""Which files are a project's sources: all that pip's build would see, less what other builds have left there."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, takewhile
from pathlib import Path
from typing import Literal

from wheelyard.errors import BadInputError
from wheelyard.files import sha256_of
from wheelyard.git import GitError, Repository
from wheelyard.report import report_path

# A virtual environment, a CMake or Meson build tree, and any cache that labels itself.
_MARKS_OF_GENERATED_FOLDERS = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "meson-private", "CACHEDIR.TAG")
# A build in the source folder leaves its marks beside these.
_MARKS_OF_SOURCES = ("CMakeLists.txt", "meson.build")
_OUTPUT_FILE = re.compile(r".*\.whl|.*\.(whl|tar\.gz)\.report\.json|\.[0-9a-f]+\.partial")
# Which of a folder's files are sources. Each takes in the next.
_Take = Literal["all", "new", "tracked"]


@dataclass(kw_only=True)
class SourceTree:
    project: Path
    # The top of the repository around the project, if there is one: a build may reach out to `../CMakeLists.txt`.
    root: Path
    # Files, links and folders, each after the folder that holds it.
    paths: list[Path] = field(default_factory=list)
    # The one at the root, submodules, and clones inside it.
    repositories: list[Repository] = field(default_factory=list)
    # How the list falls short of what a build in place would see.
    notes: list[str] = field(default_factory=list)

    @property
    def own_files(self) -> list[Path]:
        return [path for path in self.paths if path.is_relative_to(self.project) and not _is_folder(path)]


def list_sources(
    project: Path, *, is_sdist: bool = False, output: Path | None = None, leave_out: Collection[Path] = ()
) -> SourceTree:
    """What git tracks or an sdist holds is always listed. Of the rest, not `output`, nor `leave_out`."""
    tree = SourceTree(project=project, root=project)
    if is_sdist:
        tree.paths += _everything_in(project)
    else:
        _Lister(tree, output, leave_out).list_all()
    return tree


def plain_files(folder: Path) -> list[Path]:
    """The files and links of a folder that is not a project, like a recipe's, with no question to git."""
    found = []
    for path in sorted(folder.iterdir()):
        if not _is_folder(path):
            found += [path] if path.is_symlink() or path.is_file() else []
        elif path.name not in (".git", "__pycache__") and not _has_mark(path, _MARKS_OF_GENERATED_FOLDERS):
            found += plain_files(path)
    return found


def files_sha256(root: Path, files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(files):
        content = sha256_of(path) if path.is_file() else path.readlink()
        digest.update(os.fsencode(f"{path.relative_to(root)}\0{content}\0"))
    return digest.hexdigest()


class _Lister:
    def __init__(self, tree: SourceTree, output: Path | None, leave_out: Collection[Path]) -> None:
        self._tree, self._output, self._leave_out = tree, output, leave_out
        # Both have the folders that lead to their files. The new are around the project, and not ignored.
        self._tracked: set[Path] = set()
        self._new: set[Path] = set()
        # The project, and what its links lead to.
        self._whole = {tree.project}
        self._generated: list[str] = []

    def list_all(self) -> None:
        tree = self._tree
        holder = next((path for path in (tree.project, *tree.project.parents) if _has_mark(path, [".git"])), None)
        if holder and self._add_repository(holder):
            tree.root = holder
        outer, notes = list(tree.repositories), list(tree.notes)
        while True:
            self._visit(tree.root, "all" if tree.root in self._whole else "new", has_repository=bool(outer))
            links = (path for path in tree.paths if path.is_symlink() and not self._whole.isdisjoint(path.parents))
            linked = {Path(os.path.realpath(link)) for link in links}
            more = {path for path in linked if tree.root in path.parents and self._whole.isdisjoint(path.parents)}
            if more <= self._whole:
                break
            self._whole |= more
            tree.paths, tree.repositories, tree.notes, self._generated = [], list(outer), list(notes), []
        if self._generated:
            tree.notes.append(
                f"not copied for the build, as environments or build trees: {', '.join(self._generated)} "
                "(git's tracked files always are)"
            )

    def _add_repository(self, folder: Path) -> bool:
        tree = self._tree
        try:
            repository = Repository.around(folder)
            tracked = repository.files()
        except GitError as error:
            tree.notes.append(f"what git tracks in {folder} is unknown, and the copy may lack some: {error.cause}")
            return False
        if repository.top != folder:
            return False
        tree.repositories.append(repository)
        self._tracked |= _with_folders(tracked, folder)
        # A repository that tracks nothing of the project may be a home folder's.
        if not folder.is_relative_to(tree.project) and tree.project in self._tracked:
            new = repository.files("--others", "--exclude-standard")
            self._new |= _with_folders((path for path in new if os.access(path, os.R_OK)), folder)
        return True

    def _visit(self, folder: Path, take: _Take, *, has_repository: bool) -> None:
        tree = self._tree
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            raise BadInputError(f"Cannot copy {folder} for the build: {error.strerror}.") from error
        for path in paths:
            if path.name == ".git" and has_repository:
                continue
            is_candidate = take == "all" or path in self._whole or (take == "new" and path in self._new)
            wanted = path == tree.project or (is_candidate and not self._is_left_out(path))
            if not (wanted or path in self._tracked or any(each.is_relative_to(path) for each in self._whole)):
                continue
            if _is_folder(path):
                tree.paths.append(path)
                inside: _Take = take if wanted or not is_candidate else "tracked"
                self._visit(
                    path,
                    "all" if wanted and path in self._whole else inside,
                    has_repository=_has_mark(path, [".git"]) and self._add_repository(path),
                )
                if self._output and self._output.is_relative_to(path) and tree.paths[-1] == path:
                    # setuptools would take it for a second package.
                    tree.paths.pop()
            elif path.is_symlink() or path.is_file():
                tree.paths.append(path)

    def _is_left_out(self, path: Path) -> bool:
        if path in self._leave_out or (path.parent == self._output and _is_output(path)):
            return True
        if not _is_folder(path):
            return False
        if path.name in ("__pycache__", ".nox", ".tox"):
            return True
        if path == self._output:
            return not (self._tree.project.is_relative_to(path) or _holds_package(path))
        if not self._is_generated(path):
            return False
        if not path.name.startswith("."):
            self._generated.append(os.path.relpath(path, self._tree.project))
        return True

    def _is_generated(self, folder: Path) -> bool:
        marks = [folder / mark for mark in _MARKS_OF_GENERATED_FOLDERS if os.path.lexists(folder / mark)]
        if folder.name == "build":
            # setuptools would put its stale content in the wheel.
            marks += (path for pattern in ("bdist.*", "lib.*-*", "temp.*-*") for path in folder.glob(pattern))
        if self._tracked.issuperset(marks) or _has_mark(folder, _MARKS_OF_SOURCES):
            return False
        if folder.name.startswith(".") or _has_mark(folder, ("CMakeFiles", "meson-private")):
            return True
        # Inside a package it may be data, like a template of an environment.
        packages = (parent for parent in folder.parents if self._tree.project in parent.parents)
        return not any(_has_mark(parent, ["__init__.py"]) for parent in packages)


def _is_output(path: Path) -> bool:
    """Without a report, an archive may be the sources of a library."""
    return bool(_OUTPUT_FILE.fullmatch(path.name)) or (path.name.endswith(".tar.gz") and report_path(path).exists())


def _with_folders(paths: Iterable[Path], top: Path) -> set[Path]:
    found: set[Path] = set()
    for path in paths:
        found.update(takewhile(lambda each: each != top and each not in found, chain([path], path.parents)))
    return found


def _holds_package(folder: Path) -> bool:
    return any(folder.glob("__init__.py")) or any(folder.glob("*/__init__.py"))


def _everything_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        yield path
        if _is_folder(path):
            yield from _everything_in(path)


def _has_mark(folder: Path, marks: Iterable[str]) -> bool:
    return any(os.path.lexists(folder / mark) for mark in marks)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
