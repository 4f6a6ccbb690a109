"""Packing an sdist again, so that the same files give the same bytes. setuptools records the time and the user."""

from __future__ import annotations

import gzip
import tarfile
import zlib
from pathlib import Path

from wheelyard.errors import CheckFailedError
from wheelyard.wheel.zipformat import FIRST_EPOCH

# hatchling's. West of Greenwich a wheel's own default is in 1979, which some backends cannot put in a zip.
_DEFAULT_TIME = 1580601600


def repack_sdist(made: Path, destination: Path, epoch: int) -> None:
    time = epoch if epoch > FIRST_EPOCH else _DEFAULT_TIME
    try:
        with (
            tarfile.open(made) as old,
            destination.open("wb") as file,
            gzip.GzipFile("", "wb", fileobj=file, mtime=time) as stream,
            tarfile.open(fileobj=stream, mode="w", format=tarfile.PAX_FORMAT) as new,
        ):
            for member in old:
                plain = tarfile.TarInfo(member.name)
                plain.type, plain.linkname, plain.size, plain.mtime = member.type, member.linkname, member.size, time
                plain.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
                new.addfile(plain, old.extractfile(member) if member.isfile() else None)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise CheckFailedError(f"The build backend's {made.name} is not a readable .tar.gz: {error}") from error
