"""What a static index stores about its files. docs/reference/formats.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from wheelyard.gpu.manifest import GpuSupport, Manifest, Part
from wheelyard.records import decode
from wheelyard.report import Evidence, parse_versioned_json

FORMAT_VERSION = 2
# Holds `format_version`, and marks a folder or a URL as such an index.
MARKER = "wheelyard-index.json"
# Names every project, and follows from the records. Without it, every page is made again.
CATALOG = "catalog.json"

Role = Literal["whole", "drop-in", "part", "common"]


@dataclass(frozen=True, kw_only=True)
class GpuFacts:
    role: Role = "whole"
    # None for a file with no GPU code.
    gpu: GpuSupport | None = None
    # A common wheel's.
    parts: tuple[Part, ...] = ()

    @classmethod
    def of(cls, manifest: Manifest) -> GpuFacts:
        return cls(role=manifest.role, gpu=manifest.gpu, parts=manifest.parts)


@dataclass(frozen=True, kw_only=True)
class AcceptedFinding:
    """An error of the audit that the publisher let through."""

    rule: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    filename: str
    sha256: str
    size: int
    requires_python: str | None = None
    # Of the METADATA that is stored beside a wheel, as PEP 658 has it.
    metadata_sha256: str | None = None
    # From the wheel's report; None if it had none.
    evidence: Evidence | None = None
    gpu_evidence: Literal["executed", "inspected"] | None = None
    facts: GpuFacts = GpuFacts()
    # A record lacks each of the keys below where it has its default.
    # The text of a wheel variant's variant.json.
    variant: str | None = None
    # In UTC, as in 2026-01-31T09:30:00Z. Format 1 did not record it.
    uploaded: str | None = None
    # The reason, which may be empty. None unless it is yanked.
    yanked: str | None = None
    accepted: tuple[AcceptedFinding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Item:
    """A file on its way to an index."""

    path: Path
    # Normalised.
    project: str
    entry: Entry
    # A wheel's METADATA. None for an sdist.
    metadata: bytes | None


@dataclass(frozen=True, kw_only=True)
class ProjectRecord:
    format_version: int = FORMAT_VERSION
    # Normalised.
    name: str
    files: tuple[Entry, ...] = ()
    # The SHA-256 of each file that was removed, by its name, which no other bytes may take.
    removed: Mapping[str, str] = field(default_factory=dict)
    # The reason for each version that was yanked as a whole. A file that joins one later is yanked too.
    yanked: Mapping[str, str] = field(default_factory=dict)

    def encode(self) -> bytes:
        return (json.dumps(asdict(self), separators=(",", ":")) + "\n").encode()


def record_location(project: str) -> str:
    return f"projects/{project}.json"


def file_location(project: str, filename: str) -> str:
    return f"files/{project}/{filename}"


def parse_record(text: str, where: str) -> ProjectRecord:
    return decode(ProjectRecord, parse_versioned_json(text, where, "index record", FORMAT_VERSION), where)
