"""A private copy of the sources for each job, so that builds neither meet nor touch the user's tree."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.project.sources.listing import SourceTree, files_sha256
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class SourceCopy:
    # The project's, at or below the job's folder `source`.
    folder: Path
    sha256: str


def copy_sources(workspace: Workspace, tree: SourceTree, *, for_container: bool = False) -> SourceCopy:
    """git gives the same answers in the copy as in the original."""
    destination = workspace.folder("source")
    for note in tree.notes:
        workspace.say(note)

    def copy_of(path: Path) -> Path:
        return destination / path.relative_to(tree.root)

    for path in tree.paths:
        workspace.stop_if_cancelled()
        try:
            with workspace.cache.naming_full_disk():
                _copy(path, copy_of(path))
        except OSError as error:
            raise BadInputError(f"Cannot copy {path} for the build: {error.strerror}.") from error
    rewritten = [path for path in tree.paths if path.is_symlink() and _mend_link(path, tree.root, destination)]
    if _make_plain_utf8(copy_of(tree.project / "pyproject.toml")):
        rewritten.append(tree.project / "pyproject.toml")
    # Submodules first, as the repository around them looks into them.
    for repository in reversed(tree.repositories):
        inside = [path for path in rewritten if path.is_relative_to(repository.top)]
        repository.copy_to(copy_of(repository.top), rewritten=inside, self_contained=for_container)
    return SourceCopy(folder=copy_of(tree.project), sha256=files_sha256(tree.project, tree.own_files))


def _copy(source: Path, destination: Path) -> None:
    if source.is_symlink():
        destination.symlink_to(os.readlink(source), source.is_dir())  # noqa: PTH115  # Path would tidy its spelling.
    elif source.is_dir():
        destination.mkdir()
    else:
        shutil.copy2(source, destination)
        destination.chmod(destination.stat().st_mode | 0o200)


def _mend_link(link: Path, root: Path, destination: Path) -> bool:
    """Make its copy lead to the copy of what it leads to, or else to that itself. False if it does as it is."""
    copy, linked = destination / link.relative_to(root), Path(os.path.realpath(link))
    if linked.is_relative_to(root):
        inside = destination / linked.relative_to(root)
        if inside.exists() or not linked.exists():
            if Path(os.path.realpath(copy)) == inside:
                return False
            linked = Path(os.path.relpath(inside, copy.parent))
    copy.unlink()
    copy.symlink_to(linked, link.is_dir())
    return True


def _make_plain_utf8(pyproject: Path) -> bool:
    """Backends read nothing else. False if it is already."""
    if not pyproject.is_file() or (text := read_text(pyproject)) == pyproject.read_text("utf-8", "replace"):
        return False
    pyproject.unlink()
    pyproject.write_text(text, encoding="utf-8")
    return True
