"""The RECORD file: a hash and a size for each member."""

from __future__ import annotations

import base64
import csv
import io
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from wheelyard.wheel.members import BadWheelError

# RECORD cannot hold its own hash, nor those of its signatures.
UNRECORDED_FILES = ("RECORD", "RECORD.jws", "RECORD.p7s")


@dataclass(frozen=True, slots=True)
class RecordEntry:
    """One row, as written: `hash` is like `sha256=DIGEST`, and it and `size` may be empty."""

    path: str
    hash: str
    size: str


def record_hash(algorithm: str, digest: bytes) -> str:
    return f"{algorithm}={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}"


def parse_record(text: str, member: str) -> tuple[RecordEntry, ...]:
    rows = csv.reader(io.StringIO(text, newline=""))
    entries = []
    try:
        for row in filter(None, rows):
            if len(row) != 3:
                raise csv.Error(f"{len(row)} fields in place of path, hash and size")
            entries.append(RecordEntry(*row))
    except csv.Error as error:
        raise BadWheelError(f"{member}, line {rows.line_num}: {error}.", member=member) from error
    return tuple(entries)


def format_record(entries: Iterable[RecordEntry]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(astuple(entry) for entry in entries)
    return text.getvalue().encode()
