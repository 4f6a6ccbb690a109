"""Unpacking an sdist, with nothing written outside the folder given."""

from __future__ import annotations

import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from wheelyard.disk import TEMPORARY_MEND, naming_full_disk
from wheelyard.errors import BadInputError
from wheelyard.sizes import format_size

MAX_MEMBERS = 500_000
MAX_UNPACKED_SIZE = 20 * 10**9
# They describe the member that follows them.
_EXTENSION_HEADERS = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)


def unpack_sdist(sdist: Path, destination: Path) -> Path:
    """Return the project's folder."""
    try:
        with tarfile.open(sdist) as archive:
            _skim(archive, sdist)
        with tarfile.open(sdist) as archive, naming_full_disk(destination, TEMPORARY_MEND):
            _unpack(archive, sdist, destination)
    # The last three: a hard link to nothing, a loop of links, and a time out of range.
    except (tarfile.TarError, EOFError, zlib.error, OSError, KeyError, RuntimeError, OverflowError) as error:
        raise BadInputError(
            f"Cannot unpack {sdist} as an sdist: {str(error).splitlines()[0].rstrip(':')}.",
            "Give a project's folder or its .tar.gz. If this is one, download it again.",
        ) from error
    # macOS's tar adds a ._NAME file beside each member.
    tops = [path for path in destination.iterdir() if not path.name.startswith("._")]
    return tops[0] if len(tops) == 1 and tops[0].is_dir() else destination


def _skim(archive: tarfile.TarFile, sdist: Path) -> None:
    """Apply the limits before anything is written. tarfile would take ten times as long over these headers."""
    archive.fileobj.seek(0)
    count = size = place = 0
    # Each is a whole number of blocks, so no header lies across two.
    while chunk := archive.fileobj.read(2**20):
        while place < len(chunk):
            try:
                length = int(chunk[place + 124 : place + 135], 8)
            except ValueError:
                # The end, or a size in a rarer form. Unpacking applies the limits too.
                return
            if chunk[place + 156 : place + 157] not in _EXTENSION_HEADERS:
                count, size = count + 1, size + length
                _require_within_limits(sdist, count, size)
            place += tarfile.BLOCKSIZE + abs(length) + -abs(length) % tarfile.BLOCKSIZE
        place -= len(chunk)


def _require_within_limits(sdist: Path, count: int, size: int) -> None:
    if count > MAX_MEMBERS or size > MAX_UNPACKED_SIZE:
        raise BadInputError(
            f"{sdist} is too large: the limits are {MAX_MEMBERS:,} members and "
            f"{format_size(MAX_UNPACKED_SIZE)} unpacked.",
            "Unpack it yourself, and give its folder.",
        )


def _unpack(archive: tarfile.TarFile, sdist: Path, destination: Path) -> None:
    # tarfile's own filter would do most of this, but Debian 12's Python lacks it.
    destination = destination.resolve()
    links: list[tarfile.TarInfo] = []
    size = 0
    for count, member in enumerate(archive, 1):
        # A hard link is unpacked as a copy.
        size += (archive.getmember(member.linkname) if member.islnk() else member).size
        _require_within_limits(sdist, count, size)
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts:
            raise _escape(sdist, member)
        path = destination / name
        if member.issym():
            links.append(member)
        elif member.isdir():
            path.mkdir(parents=True, exist_ok=True)
        elif content := archive.extractfile(member):
            path.parent.mkdir(parents=True, exist_ok=True)
            with content, path.open("wb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(0o755 if member.mode & 0o100 else 0o644)
            os.utime(path, (member.mtime, member.mtime))
    # Links come last, so that no file is written through one.
    for member in links:
        path = destination / member.name
        if not path.parent.resolve().is_relative_to(destination):
            raise _escape(sdist, member)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(member.linkname)
    for member in links:
        if not Path(os.path.realpath(destination / member.name)).is_relative_to(destination):
            raise _escape(sdist, member)


def _escape(sdist: Path, member: tarfile.TarInfo) -> BadInputError:
    return BadInputError(f"{sdist}: {member.name!r} leads out of the archive.", "Do not build this sdist.")
