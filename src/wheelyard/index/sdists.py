"""What an index asks of an sdist."""

from __future__ import annotations

import tarfile
import zlib
from pathlib import Path

from packaging.metadata import RawMetadata, parse_email
from packaging.utils import InvalidSdistFilename, canonicalize_name, canonicalize_version, parse_sdist_filename


class UnsoundSdistError(Exception):
    """Its text is the reason."""


def read_sdist(path: Path) -> RawMetadata:
    """Its PKG-INFO, which has the name and the version of its file name."""
    # Slow to import.
    from twine.exceptions import InvalidDistribution
    from twine.sdist import TarGzSDist

    try:
        project, version = parse_sdist_filename(path.name)
    except InvalidSdistFilename as error:
        raise UnsoundSdistError("Its name is not NAME-VERSION.tar.gz.") from error
    try:
        fields = parse_email(TarGzSDist(str(path)).read())[0]
    except (InvalidDistribution, tarfile.TarError, zlib.error, EOFError, OSError, ValueError) as error:
        raise UnsoundSdistError(f"It is not a readable sdist: {error}") from error
    name, stated = fields.get("name", ""), fields.get("version", "")
    if (canonicalize_name(name), canonicalize_version(stated)) != (project, canonicalize_version(version)):
        raise UnsoundSdistError(f"Its PKG-INFO is that of {name} {stated}.")
    return fields
