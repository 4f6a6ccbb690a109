"""An index, of whichever kind: its projects' files, their metadata and their content."""

from __future__ import annotations

import functools
import hashlib
import io
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Protocol
from urllib.parse import parse_qsl, unquote, urldefrag, urlsplit

from packaging.utils import canonicalize_name
from pypi_simple import DistributionPackage, ProjectPage

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.gpu.manifest import MANIFEST, parse_manifest
from wheelyard.index.client.answers import UnclearError, require_uncut, retrying
from wheelyard.index.client.connection import Connection
from wheelyard.index.client.download import download
from wheelyard.index.client.file import IndexFile, file_of, known_hashes, linked_files, project_of
from wheelyard.index.client.folder import FolderIndex
from wheelyard.index.client.simple import Proof, SimpleServer, find_home, no_index_at
from wheelyard.index.client.static import find_static
from wheelyard.index.client.transport import (
    ForbiddenError,
    NoRangesError,
    RefusedError,
    RejectedError,
    RemoteFile,
    Transport,
    local_path,
)
from wheelyard.index.client.urls import is_url, require_folder, shown, without_login
from wheelyard.index.entries import MARKER, GpuFacts
from wheelyard.index.s3 import is_s3
from wheelyard.progress import Progress
from wheelyard.wheel.reader import MAX_READ_SIZE

ARCH_PLACEHOLDER = "{arch}"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError)


class _Source(Protocol):
    def files(self, project: str) -> list[IndexFile]: ...


class Index:
    """`location` is a folder or a URL, with or without its last `simple/`. Answers are remembered.

    `files` is empty only if there is `proof` that the index lacks the project. Any other answer is asked for again,
    and is then an error, so no caller can take a fault for leave to use another index.

    `{arch}` in a URL stands for each of `arch_labels`, and those indexes are read as one; a project that only those of
    `other_labels` have is an error. With `exact`, it is a simple index at just this URL, as pip's index-url is.
    `expected` are the projects that the user named. No redirect may lead to the index `public`.
    `refuses_missing` is the user's word that 403 means "no such project" there.
    """

    def __init__(
        self,
        location: str | Path,
        *,
        arch_labels: Sequence[str] = (),
        other_labels: Sequence[str] = (),
        exact: bool = False,
        proof: Proof = Proof.UNLISTED,
        expected: Sequence[str] = (),
        refuses_missing: bool = False,
        public: str | None = None,
        connection: Connection | None = None,
        progress: Progress | None = None,
    ) -> None:
        text = str(location)
        self._folder = None if is_url(text) else require_folder(text, local_path(text) or Path(text))
        self._root = (self._folder.as_uri() if self._folder else without_login(text)).rstrip("/")
        self.location = text if self._folder else shown(text)
        self._arch_labels, self._exact, self._progress = arch_labels, exact, progress or Progress()
        self._other_labels = other_labels if ARCH_PLACEHOLDER in self._root else ()
        self._proof, self._expected = proof, list(map(canonicalize_name, expected))
        self._transport = Transport(text, connection=connection, public=public, progress=progress)
        self._refuses_missing, self._rejections = refuses_missing, list[RejectedError]()
        self._simple_at = functools.cache(self._find_simple)
        self.files = functools.cache(self._files)
        self._dist_info = functools.cache(lambda wheel: retrying(lambda: self._read_dist_info(wheel)))
        self._download_unhashed = functools.cache(lambda file: retrying(lambda: self._check_zip(file)))

    def download(self, file: IndexFile) -> Path:
        if file.sha256 or file.other_hash or not file.wheel or not is_url(file.url):
            return self._download(file)
        return self._download_unhashed(file)

    def metadata(self, wheel: IndexFile) -> bytes:
        served = retrying(lambda: self._transport.read(f"{wheel.url}.metadata")) if wheel.has_metadata else None
        if served and wheel.metadata_sha256 == hashlib.sha256(served).hexdigest():
            return served
        if served and not wheel.metadata_sha256 and _is_whole_metadata(served):
            return served
        if "METADATA" not in self._dist_info(wheel):
            raise CheckFailedError(f"{wheel.filename} in {self.location} has no METADATA.")
        return self._dist_info(wheel)["METADATA"]

    def facts(self, file: IndexFile) -> GpuFacts:
        """On an index that is not wheelyard's own, only a split is known to have GPU code."""
        if file.facts or not file.wheel or MANIFEST not in self._dist_info(file):
            return file.facts or GpuFacts()
        manifest = parse_manifest(self._dist_info(file)[MANIFEST], f"{file.filename}: {MANIFEST}")
        return GpuFacts.of(manifest)

    def _files(self, project: str) -> tuple[IndexFile, ...]:
        """Every wheel and sdist of the project."""
        project = canonicalize_name(project)
        found = {file.filename: file for source in self._sources for file in source.files(project)}
        for label, source in () if found else self._other_sources:
            if source.files(project):
                raise CheckFailedError(
                    f"{self.location} has {project} for {label}, and not for this machine's GPUs.",
                    "Publish a build for them.",
                )
        return tuple(found.values())

    @cached_property
    def _sources(self) -> list[_Source]:
        may_be_static = not self._exact and ARCH_PLACEHOLDER not in self._root
        if may_be_static and (static := find_static(self._transport, self._root.removesuffix("/simple"), self._proof)):
            return [static]
        if is_s3(self._root):
            # Read once more, for the error that a search among kinds of index passes over.
            self._transport.read(f"{self._root}/{MARKER}")
            raise BadInputError(f"{self.location} is not a wheelyard index: it has no {MARKER}.", "Check its prefix.")
        if self._folder:
            return [FolderIndex(self._folder, self._proof, exact=self._exact)]
        if self._exact:
            return [self._server(self._root, None)]
        roots = [self._root.replace(ARCH_PLACEHOLDER, label) for label in self._arch_labels] or [self._root]
        found = [source for root in dict.fromkeys(roots) if (source := self._simple_at(root))]
        if not found:
            raise self._rejections[0] if self._rejections else no_index_at(self.location)
        self._require_no_refusal(found)
        return [*found]

    @cached_property
    def _other_sources(self) -> list[tuple[str, _Source]]:
        """An index that was not found is looked for once more."""
        roots = {label: self._root.replace(ARCH_PLACEHOLDER, label) for label in self._other_labels}
        found = {label: self._simple_at(root) or self._find_simple(root) for label, root in roots.items()}
        self._require_no_refusal([source for source in found.values() if source])
        return [(label, source) for label, source in found.items() if source and source not in self._sources]

    def _require_no_refusal(self, found: Sequence[SimpleServer]) -> None:
        """The index of one GPU may be missing, but not closed to us."""
        for error in self._rejections if ARCH_PLACEHOLDER in self._root else ():
            if not (isinstance(error, ForbiddenError) and any(source.forbids_missing for source in found)):
                raise error

    def _find_simple(self, root: str) -> SimpleServer | None:
        candidates = [root] if root.endswith("simple") else [f"{root}/simple", f"{root}/+simple", root]
        rejections = []
        for candidate in candidates:
            try:
                if home := find_home(self._transport, candidate):
                    return self._server(candidate, home)
            except RejectedError as error:
                if isinstance(error, RefusedError) and not isinstance(error, ForbiddenError):
                    raise
                rejections.append(error)
            # It may have no root page, as CodeArtifact has none. Before a first upload, only its URL tells.
            server = self._server(candidate, candidate)
            if ARCH_PLACEHOLDER not in self._root and (
                server.serves_expected or (self._proof is Proof.NONE and root.endswith("simple"))
            ):
                return server
        self._rejections += rejections
        return None

    def _server(self, root: str, home: str | None) -> SimpleServer:
        known = self._proof, self._expected, self._progress
        return SimpleServer(self._transport, root, home, *known, refuses_missing=self._refuses_missing)

    def _download(self, file: IndexFile) -> Path:
        def show(done: int, total: int) -> None:
            self._progress.downloading("download", file.filename, done, total)

        algorithm, digest = file.other_hash if file.other_hash and not file.sha256 else ("sha256", file.sha256)
        return download(self._transport, file.url, file.filename, digest, show, algorithm=algorithm)

    def _check_zip(self, wheel: IndexFile) -> Path:
        """With no hash, only the wheel's own checksums show that all of it came."""
        path = self._download(wheel)
        with suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:
                return path
        raise UnclearError(f"{wheel.filename} came damaged from {self.location}, which gives no hash of it.")

    def _read_dist_info(self, wheel: IndexFile) -> dict[str, bytes]:
        try:
            if not self._folder:
                with suppress(NoRangesError):
                    return _small_files(io.BufferedReader(RemoteFile(self._transport, wheel.url), 2**17))
            return _small_files(local_path(wheel.url) or self.download(wheel))
        except _DAMAGE as error:
            raise UnclearError(f"{wheel.filename} in {self.location} is damaged: {error}.") from error


class PageOfLinks(Index):
    """A find-links page, which lists the files of every project."""

    def __init__(self, url: str, *, connection: Connection, progress: Progress) -> None:
        path = local_path(url)
        super().__init__(path.parent if path else url, exact=True, connection=connection, progress=progress)
        self._url, self.location = (url, url) if path else (without_login(url), self.location)

    @cached_property
    def _links(self) -> tuple[str, dict[str, list[DistributionPackage]]]:
        """The page's URL, and its links by project."""
        page, links = self._transport.page(self._url), defaultdict(list)
        require_uncut(page)
        for link in ProjectPage.from_html("", page.body, page.url).packages:
            links[project_of(link.filename)].append(link)
        return page.url, links

    def _files(self, project: str) -> tuple[IndexFile, ...]:
        project, (url, links) = canonicalize_name(project), retrying(lambda: self._links)
        return tuple(linked_files(project, links.get(project, ()), url))


class OneWheel(PageOfLinks):
    """A wheel's own URL, as a requirement gives it."""

    def _files(self, project: str) -> tuple[IndexFile, ...]:
        url, fragment = urldefrag(self._url)
        filename, hashes = unquote(urlsplit(url).path).rpartition("/")[2], dict(parse_qsl(fragment))
        file = file_of(canonicalize_name(project), filename, url, **known_hashes(hashes))
        if not file or not file.wheel:
            raise BadInputError(f"{shown(url)} is not a wheel of {project}.", "Give the URL of its wheel.")
        return (file,)


def _is_whole_metadata(served: bytes) -> bool:
    """It is no login page, and does not end amid its fields, where requirements would be lost."""
    return served.startswith(b"Metadata-Version:") and b"\n\n" in served.replace(b"\r", b"")


def _small_files(wheel: Path | io.BufferedReader[RemoteFile]) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as archive:
        places = ((member, *member.filename.partition("/")[::2]) for member in archive.infolist())
        return {
            name: archive.read(member)
            for member, folder, name in places
            if folder.endswith(".dist-info") and name in ("METADATA", MANIFEST) and member.file_size <= MAX_READ_SIZE
        }
