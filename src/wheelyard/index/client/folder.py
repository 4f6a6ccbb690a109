"""A folder that wheelyard did not publish to: wheels that lie in it, or the pages of a simple index."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError
from wheelyard.index.client.answers import UnclearError, read_links, read_listing
from wheelyard.index.client.file import IndexFile, file_of, linked_files, project_of
from wheelyard.index.client.simple import Proof, without_files
from wheelyard.index.client.transport import Page, read_file

_PAGE = "index.html"
# A split's output has one level of folders, like sm86/ or cu12-sm86/.
_LOOSE = ("*", "sm*/*", "*-sm[0-9]*/*")


class FolderIndex:
    def __init__(self, folder: Path, proof: Proof, *, exact: bool) -> None:
        self._folder, self._proof = folder, proof
        self._must_hold_some = exact or proof is Proof.FULL
        self._roots = [folder] if exact else [folder / "simple", folder / "+simple", folder]

    def files(self, project: str) -> list[IndexFile]:
        if page := next(filter(_found, (read_file(root / project / _PAGE) for root in self._roots)), None):
            files = linked_files(project, read_links(page, project), page.url)
        else:
            loose = self._by_project.get(project, ())
            found = (file_of(project, path.name, path.as_uri(), size=size) for path, size in loose)
            files = list(filter(None, found))
        if files or self._proof is Proof.NONE:
            return files
        if page or project in self._listed:
            raise without_files(str(self._folder), project)
        if stray := self._traces.get(project):
            raise UnclearError(
                f"The index {self._folder} has {stray.relative_to(self._folder)}, and cannot offer {project} from it.",
                "Put its wheel, under its full name, in the index's own folder.",
            )
        if self._must_hold_some and not self._has_projects:
            raise BadInputError(
                f"The index {self._folder} holds no wheel, sdist or page of a project.",
                "Check the path, and that its disk is mounted.",
            )
        return []

    @cached_property
    def _loose_files(self) -> list[tuple[Path, int]]:
        paths = sorted(path for pattern in _LOOSE for path in self._folder.glob(pattern) if path.is_file())
        return [(path, path.stat().st_size) for path in paths]

    @cached_property
    def _by_project(self) -> dict[str, list[tuple[Path, int]]]:
        grouped = defaultdict(list)
        for path, size in self._loose_files:
            grouped[project_of(path.name)].append((path, size))
        return grouped

    @cached_property
    def _project_pages(self) -> list[Path]:
        return [path for root in self._roots for path in root.glob(f"*/{_PAGE}") if path.parent not in self._roots]

    @cached_property
    def _listed(self) -> set[str]:
        listings = filter(_found, (read_file(root / _PAGE) for root in self._roots))
        return {name for page in listings for name in read_listing(page).names}

    @cached_property
    def _traces(self) -> dict[str, Path]:
        """By project, what shows that the folder was meant to have it."""
        wheels = (path for pattern in ("*/*.whl", "*.whl") for path in self._folder.glob(pattern))
        traces: dict[str, Path] = {canonicalize_name(path.name.partition("-")[0]): path for path in wheels}
        folders = [path.parent for path in self._project_pages]
        folders += (path for root in self._roots if root.name.endswith("simple") for path in root.glob("*/"))
        return {**traces, **{canonicalize_name(path.name): path for path in folders}}

    @cached_property
    def _has_projects(self) -> bool:
        if any(path.name.endswith((".whl", ".tar.gz")) for path, _ in self._loose_files):
            return True
        return any(_is_project_page(path) for path in self._project_pages)


def _found(page: Page) -> bool:
    return page.found


def _is_project_page(path: Path) -> bool:
    try:
        read_links(read_file(path), canonicalize_name(path.parent.name))
    except UnclearError:
        return False
    return True
