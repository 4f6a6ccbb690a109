"""RECORD lists every member, and nothing else, with its true hash and size."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.scan import STRONG_HASHES
from wheelyard.audit.subject import Subject
from wheelyard.wheel import RecordEntry
from wheelyard.wheel.record import UNRECORDED_FILES

_MEND = "Download or build the wheel again. After a deliberate change, `wheel pack` writes a new RECORD."


def check_record(subject: Subject) -> Iterator[Finding]:
    if subject.record is None:
        return
    exempt = {f"{subject.dist_info}/{name}" for name in UNRECORDED_FILES}
    entries: dict[str, RecordEntry] = {}
    for entry in subject.record:
        # Some tools list folders.
        if entry.path in exempt or entry.path.endswith("/"):
            continue
        if entries.setdefault(entry.path, entry) != entry:
            yield _error("record-hash", entry.path, "has two rows in RECORD that differ")
        elif entry.path not in subject.members:
            yield _error("record-absent", entry.path, "is listed in RECORD, but is not in the wheel")

    for name, member in subject.members.items():
        if name in entries:
            yield from _check_entry(entries[name], member.size, subject.scans[name].hash)
        elif name not in exempt:
            yield _error("record-unlisted", name, "is in the wheel, but is missing from RECORD")


def _check_entry(entry: RecordEntry, size: int, true_hash: str | None) -> Iterator[Finding]:
    if true_hash is None:
        return
    if entry.hash.partition("=")[0] not in STRONG_HASHES:
        yield _error("record-hash", entry.path, "has no hash in RECORD that is sha256 or stronger")
    elif entry.hash.rstrip("=") != true_hash:
        yield _error("record-hash", entry.path, f"has the hash {true_hash}, but RECORD says {entry.hash}")
    elif entry.size not in ("", str(size)):
        yield _error("record-size", entry.path, f"has {size} bytes, but RECORD says {entry.size}")


def _error(rule: str, member: str, fault: str) -> Finding:
    return Finding(rule, "error", member, f"{member} {fault}.", _MEND)
