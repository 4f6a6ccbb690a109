"""One file that an index offers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urldefrag

from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import Version
from pypi_simple import DistributionPackage

from wheelyard.errors import BadInputError
from wheelyard.index.client.urls import is_url
from wheelyard.index.entries import GpuFacts
from wheelyard.wheel import WheelName

_OTHER_HASHES = ("sha512", "sha384", "sha224", "sha1", "md5")


@dataclass(frozen=True, kw_only=True)
class IndexFile:
    # Normalised.
    project: str
    filename: str
    url: str
    version: Version
    # None for an sdist.
    wheel: WheelName | None
    sha256: str | None = None
    # Its algorithm and value, from an index that gives no SHA-256.
    other_hash: tuple[str, str] | None = None
    size: int | None = None
    requires_python: str | None = None
    yanked: bool = False
    # Only a JSON page has it.
    uploaded: datetime | None = None
    has_metadata: bool = False
    metadata_sha256: str | None = None
    # Where the index's pages tell them; `Index.facts` always does.
    facts: GpuFacts | None = None


def project_of(filename: str) -> str:
    """The only project that `file_of` could find it to be of."""
    return canonicalize_name(filename.partition("-")[0] if filename.endswith(".whl") else filename.rpartition("-")[0])


def file_of(project: str, filename: str, url: str, **known: object) -> IndexFile | None:
    """None for what is not a wheel or an sdist of the project."""
    try:
        wheel = WheelName.parse(filename) if filename.endswith(".whl") else None
        name, version = (wheel.distribution, Version(wheel.version)) if wheel else parse_sdist_filename(filename)
    except (BadInputError, InvalidSdistFilename):
        return None
    if canonicalize_name(name) != project or {"/", "\\"} & set(filename):
        return None
    return IndexFile(project=project, filename=filename, url=url, version=version, wheel=wheel, **known)  # type: ignore[arg-type]


def known_hashes(digests: Mapping[str, str]) -> dict[str, object]:
    """For `file_of`, from hashes by their algorithm."""
    other = next(((name, digests[name]) for name in _OTHER_HASHES if name in digests), None)
    return {"sha256": digests.get("sha256"), "other_hash": other}


def linked_files(project: str, links: Iterable[DistributionPackage], page: str) -> list[IndexFile]:
    files = (
        file_of(
            project,
            each.filename,
            urldefrag(each.url).url,
            **known_hashes(each.digests),
            size=each.size,
            requires_python=each.requires_python,
            yanked=each.is_yanked,
            uploaded=each.upload_time and each.upload_time.replace(tzinfo=each.upload_time.tzinfo or UTC),
            has_metadata=bool(each.has_metadata),
            metadata_sha256=(each.metadata_digests or {}).get("sha256"),
        )
        for each in links
        # A server must not point at this machine's files.
        if is_url(each.url) or not is_url(page)
    )
    return list(filter(None, files))
