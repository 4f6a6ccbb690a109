"""One file on its way to an index."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from wheelyard.index.entries import Entry


@dataclass(frozen=True, kw_only=True)
class Item:
    path: Path
    # Normalised.
    project: str
    entry: Entry
    # A wheel's METADATA. None for an sdist.
    metadata: bytes | None
