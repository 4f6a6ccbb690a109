"""Reading an index: wheelyard's static one, any simple index, or a plain folder of wheels."""

from __future__ import annotations

import functools
import hashlib
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urldefrag

from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import Version
from pypi_simple import ProjectPage, UnsupportedContentTypeError, UnsupportedRepoVersionError

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.gpu.manifest import MANIFEST, parse_manifest
from wheelyard.index.download import download
from wheelyard.index.entries import FORMAT_VERSION, MARKER, GpuFacts, file_location, parse_record, record_location
from wheelyard.index.transport import NoRangesError, RemoteFile, Transport, is_url, local_path
from wheelyard.passwords import without_secrets
from wheelyard.progress import Progress
from wheelyard.report import parse_versioned_json
from wheelyard.wheel import WheelName
from wheelyard.wheel.reader import MAX_READ_SIZE

ARCH_PLACEHOLDER = "{arch}"
_ACCEPT = {"Accept": "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"}


@dataclass(frozen=True, kw_only=True)
class IndexFile:
    filename: str
    url: str
    version: Version
    # None for an sdist.
    wheel: WheelName | None
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    yanked: bool = False
    has_metadata: bool = False
    metadata_sha256: str | None = None
    # Where the index's pages tell them; `Index.facts` always does.
    facts: GpuFacts | None = None


class Index:
    """`location` is a folder or a URL, with or without its last `simple/`. Answers are remembered.

    `{arch}` in a URL stands for each of `arch_labels`, and those indexes are read as one. With `exact`, it is a
    simple index at just this URL, as pip's index-url is.
    """

    def __init__(
        self,
        location: str | Path,
        *,
        arch_labels: Sequence[str] = (),
        exact: bool = False,
        verify: str | bool = True,
        progress: Progress | None = None,
    ) -> None:
        text = str(location)
        self.location = without_secrets(text)
        self._transport = Transport(text, verify=verify)
        self._arch_labels, self._exact, self._progress = arch_labels, exact, progress or Progress()
        self._folder = None if is_url(text) else (local_path(text) or Path(text)).resolve()
        if self._folder and not self._folder.is_dir():
            raise BadInputError(f"The index {self.location} is not a folder.", "Give a folder, or an http(s) URL.")
        self._root = (self._folder.as_uri() if self._folder else self.location).rstrip("/")
        self.files = functools.cache(self._files)
        self._dist_info = functools.cache(self._read_dist_info)

    def download(self, file: IndexFile) -> Path:
        def show(done: int, total: int) -> None:
            self._progress.downloading("download", file.filename, done, total)

        return download(self._transport, file.url, file.filename, file.sha256, show)

    def metadata(self, wheel: IndexFile) -> bytes:
        served = self._transport.read(f"{wheel.url}.metadata") if wheel.has_metadata else None
        if served and wheel.metadata_sha256 in (None, hashlib.sha256(served).hexdigest()):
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
        """Every wheel and sdist of the project; none if the index does not know it."""
        project = canonicalize_name(project)
        if self._static_root:
            found = self._from_record(self._static_root, project)
        elif self._folder and not any((self._folder / each / "index.html").is_file() for each in (project, "simple")):
            found = (_file(project, path.name, path.as_uri(), size=path.stat().st_size) for path in self._loose_files)
        else:
            found = (file for root in self._simple_roots for file in self._from_page(root, project))
        return tuple({file.filename: file for file in found if file}.values())

    @cached_property
    def _static_root(self) -> str | None:
        if self._exact or ARCH_PLACEHOLDER in self._root:
            return None
        root = self._root.removesuffix("/simple")
        try:
            marker = self._transport.read(f"{root}/{MARKER}")
        except CheckFailedError:
            # Other servers refuse unknown paths in many ways. A real fault shows again on the project's page.
            return None
        if not marker or b"format_version" not in marker:
            return None
        parse_versioned_json(marker.decode(errors="replace"), f"{root}/{MARKER}", "index", FORMAT_VERSION)
        return root

    @cached_property
    def _simple_roots(self) -> list[str]:
        roots = [self._root.replace(ARCH_PLACEHOLDER, label) for label in self._arch_labels] or [self._root]
        if self._exact:
            return [self._root]
        found = [simple for root in dict.fromkeys(roots) if (simple := self._find_simple(root))]
        if not found:
            # Else a mistyped URL would quietly hand every name to the public index.
            raise BadInputError(f"There is no index at {self.location}.", "Check the URL.")
        return found

    def _find_simple(self, root: str) -> str | None:
        for candidate in [root] if root.endswith("simple") else [f"{root}/simple", f"{root}/+simple", root]:
            if self._folder:
                if candidate == root or self._transport.read(f"{candidate}/index.html") is not None:
                    return candidate
                continue
            with self._transport.get(f"{candidate}/", _ACCEPT) as answer:
                if answer.ok:
                    return candidate
        return None

    @cached_property
    def _loose_files(self) -> list[Path]:
        assert self._folder
        # A split's output folder has one level of folders, like sm86/.
        return sorted(path for pattern in ("*", "sm*/*") for path in self._folder.glob(pattern) if path.is_file())

    def _from_record(self, root: str, project: str) -> Iterator[IndexFile | None]:
        url = f"{root}/{record_location(project)}"
        data = self._transport.read(url)
        for entry in parse_record(data.decode(errors="replace"), url).files if data is not None else ():
            yield _file(
                project,
                entry.filename,
                f"{root}/{quote(file_location(project, entry.filename))}",
                sha256=entry.sha256,
                size=entry.size,
                requires_python=entry.requires_python,
                has_metadata=bool(entry.metadata_sha256),
                metadata_sha256=entry.metadata_sha256,
                facts=entry.facts,
            )

    def _from_page(self, root: str, project: str) -> Iterator[IndexFile | None]:
        page = self._read_page(f"{root}/{project}/", project)
        for each in page.packages if page else ():
            # A server must not point at this machine's files.
            if self._folder or is_url(each.url):
                yield _file(
                    project,
                    each.filename,
                    urldefrag(each.url).url,
                    sha256=each.digests.get("sha256"),
                    size=each.size,
                    requires_python=each.requires_python,
                    yanked=each.is_yanked,
                    has_metadata=bool(each.has_metadata),
                    metadata_sha256=(each.metadata_digests or {}).get("sha256"),
                )

    def _read_page(self, url: str, project: str) -> ProjectPage | None:
        try:
            if self._folder:
                html = self._transport.read(f"{url}index.html")
                return ProjectPage.from_html(project, html, base_url=url) if html is not None else None
            # pypiserver sends a name that it lacks on to the public index, whose files are not its own.
            with self._transport.get(url, _ACCEPT, leave_host=self._exact) as answer:
                return ProjectPage.from_response(answer, project) if answer.status_code == 200 else None
        except (UnsupportedContentTypeError, UnsupportedRepoVersionError, ValueError) as error:
            raise CheckFailedError(f"{url} is not a page of a simple index: {error}", "Check the URL.") from error

    def _read_dist_info(self, wheel: IndexFile) -> dict[str, bytes]:
        try:
            if not self._folder:
                with suppress(NoRangesError):
                    return _small_files(io.BufferedReader(RemoteFile(self._transport, wheel.url), 2**17))
            return _small_files(local_path(wheel.url) or self.download(wheel))
        except zipfile.BadZipFile as error:
            raise CheckFailedError(f"{wheel.filename} in {self.location} is damaged: {error}.") from error


def _small_files(wheel: Path | io.BufferedReader[RemoteFile]) -> dict[str, bytes]:
    with zipfile.ZipFile(wheel) as archive:
        places = ((member, *member.filename.partition("/")[::2]) for member in archive.infolist())
        return {
            name: archive.read(member)
            for member, folder, name in places
            if folder.endswith(".dist-info") and name in ("METADATA", MANIFEST) and member.file_size <= MAX_READ_SIZE
        }


def _file(project: str, filename: str, url: str, **known: object) -> IndexFile | None:
    """None for what is not a wheel or an sdist of the project."""
    try:
        wheel = WheelName.parse(filename) if filename.endswith(".whl") else None
        name, version = (wheel.distribution, Version(wheel.version)) if wheel else parse_sdist_filename(filename)
    except (BadInputError, InvalidSdistFilename):
        return None
    if canonicalize_name(name) != project or {"/", "\\"} & set(filename):
        return None
    return IndexFile(filename=filename, url=url, version=version, wheel=wheel, **known)  # type: ignore[arg-type]
