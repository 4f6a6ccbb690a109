"""The archive can be uploaded and installed."""

from __future__ import annotations

import heapq
import zipfile
from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.subject import Subject
from wheelyard.sizes import format_size
from wheelyard.wheel import installed_path
from wheelyard.wheel.layout import SCHEMES


def check_install_paths(subject: Subject) -> Iterator[Finding]:
    ignores_case = any(platform.system in ("macos", "windows") for platform in subject.platforms)
    owners: dict[str, str] = {}
    for member, scan in subject.scans.items():
        path = installed_path(member)
        if path is None:
            message = f"{member} is in no folder of .data that installers know."
            yield Finding("install-path", "error", member, message, f"Move it into one of {', '.join(SCHEMES)}.")
            continue
        owner = owners.setdefault(path.casefold() if ignores_case else path, member)
        if subject.scans[owner].hash != scan.hash:
            message = f"{member} and {owner} differ, and are installed as the same file."
            yield Finding("install-path", "error", member, message, "Rename or remove one of them.")


def check_compression(subject: Subject) -> Iterator[Finding]:
    unusual = [m.name for m in subject.members.values() if m.method in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)]
    if unusual:
        message = f"{unusual[0]} is packed with bzip2 or LZMA, which not every installer and index takes."
        yield Finding("compression", subject.doubt, unusual[0], message, "Pack the wheel with deflate.")


def check_size(subject: Subject) -> Iterator[Finding]:
    if subject.max_size is None or subject.size <= subject.max_size:
        return
    largest = heapq.nlargest(3, subject.members.values(), key=lambda member: member.compressed_size)
    listing = ", ".join(f"{member.name} ({format_size(member.compressed_size)})" for member in largest)
    message = (
        f"The wheel is {format_size(subject.size)}, which is {format_size(subject.size - subject.max_size)} "
        f"over the limit of {format_size(subject.max_size)}. Its largest members, as packed: {listing}."
    )
    mend = "Strip the libraries, leave out what is not needed at run time, or raise --max-size."
    finding = Finding("max-size", "error", None, message, mend)
    yield subject.split_advisor.on_wheel(finding, subject.size, subject.max_size)
