"""A wheel's table of contents, and what is refused from the table alone, before anything is unpacked."""

from __future__ import annotations

import re
import stat
import struct
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

from wheelyard.errors import BadInputError
from wheelyard.sizes import format_size
from wheelyard.wheel.zipformat import ENCRYPTED_FLAG, LOCAL_HEADER

MAX_MEMBERS = 1_000_000
MAX_UNPACKED_SIZE = 200 * 10**9
# Real libraries pack 3 to 10 times, and zeros 1,000 times. Small data may pack as well as it likes.
MAX_RATIO = 250
RATIO_APPLIES_FROM = 250 * 10**6

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_DRIVE = re.compile(r"(^|/)[A-Za-z]:")


class BadWheelError(BadInputError):
    """The file can be read, but is not a sound wheel."""

    def __init__(self, cause: str, mend: str | None = None, *, member: str | None = None) -> None:
        super().__init__(cause, mend or "Download or build the wheel again.")
        self.member = member


@dataclass(frozen=True, kw_only=True, slots=True)
class Member:
    name: str
    size: int
    compressed_size: int
    executable: bool
    method: int
    crc: int
    header_offset: int


def name_fault(name: str) -> str | None:
    """Why `name` is unsafe to unpack on some system, if it is."""
    parts = name.split("/")
    if _CONTROL_CHARACTER.search(name):
        return "has a control character"
    if "\\" in name:
        return "has a backslash"
    if name.startswith("/") or _DRIVE.search(name):
        return "is an absolute path"
    if ".." in parts:
        return "leads out of its folder"
    if "" in parts or "." in parts:
        return "has an empty or '.' part"
    return None


def read_members(file: BinaryIO, label: str) -> dict[str, Member]:
    """The files of the archive, in its order. Errors start with `label`."""
    try:
        with zipfile.ZipFile(file) as archive:
            entries, directory_offset = archive.infolist(), archive.start_dir
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, struct.error) as error:
        raise BadWheelError(f"{label} is truncated, damaged or not a zip archive ({error}).") from error
    _check_totals(entries, label)
    _check_extents(entries, directory_offset, label)

    members: dict[str, Member] = {}
    for entry in entries:
        # `filename` is already cleaned up, differently on each host.
        name = entry.orig_filename
        if fault := name_fault(name.removesuffix("/")):
            raise _refusal(label, name, f"is unsafe: its name {fault}", "Do not install this wheel.")
        if name in members:
            raise _refusal(label, name, "is in the archive twice")
        if entry.flag_bits & ENCRYPTED_FLAG:
            raise _refusal(label, name, "is encrypted", "Pack the wheel without a password.")
        if not name.endswith("/"):
            members[name] = _member(entry)
    _check_no_file_is_a_folder(members, label)
    return members


def _member(entry: zipfile.ZipInfo) -> Member:
    mode = entry.external_attr >> 16
    return Member(
        name=entry.orig_filename,
        size=entry.file_size,
        compressed_size=entry.compress_size,
        executable=bool(mode & 0o111) and not stat.S_ISLNK(mode),
        method=entry.compress_type,
        crc=entry.CRC,
        header_offset=entry.header_offset,
    )


def _refusal(label: str, name: str, fault: str, mend: str | None = None) -> BadWheelError:
    return BadWheelError(f"{label}: {name!r} {fault}.", mend, member=name)


def _is_bomb(size: int, compressed_size: int) -> bool:
    return size > MAX_UNPACKED_SIZE or size > max(RATIO_APPLIES_FROM, compressed_size * MAX_RATIO)


def _check_totals(entries: Sequence[zipfile.ZipInfo], label: str) -> None:
    if len(entries) > MAX_MEMBERS:
        raise BadWheelError(
            f"{label} has {len(entries):,} members; the limit is {MAX_MEMBERS:,}.",
            "Split it into several wheels.",
        )
    suspects = [entry for entry in entries if _is_bomb(entry.file_size, entry.compress_size)] or entries
    size = sum(entry.file_size for entry in suspects)
    compressed_size = sum(entry.compress_size for entry in suspects)
    if _is_bomb(size, compressed_size):
        name = max(suspects, key=lambda entry: entry.file_size).orig_filename
        raise BadWheelError(
            f"{label} looks like a zip bomb: {format_size(compressed_size)} would unpack to "
            f"{format_size(size)}. Its largest part is {name!r}.",
            f"The limits are {format_size(MAX_UNPACKED_SIZE)} in all, and a ratio of {MAX_RATIO} "
            f"past {format_size(RATIO_APPLIES_FROM)}.",
            member=name,
        )


def _check_extents(entries: Sequence[zipfile.ZipInfo], directory_offset: int, label: str) -> None:
    """Members that share their bytes are the other way to build a bomb."""
    ordered = sorted(entries, key=lambda entry: entry.header_offset)
    starts = [*(entry.header_offset for entry in ordered), directory_offset]
    for entry, (start, next_start) in zip(ordered, pairwise(starts), strict=True):
        if start < 0 or start + LOCAL_HEADER.size + entry.compress_size > next_start:
            raise _refusal(label, entry.orig_filename, "overlaps another member or lies outside the archive")


def _check_no_file_is_a_folder(names: Collection[str], label: str) -> None:
    # With "/" as the lowest character, a folder's content sorts directly after a file of its name.
    for name, following in pairwise(sorted(names, key=lambda name: name.replace("/", "\0"))):
        if following.startswith(name + "/"):
            raise _refusal(label, name, "is both a file and a folder")
