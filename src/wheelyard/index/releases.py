"""What must hold between the files of one release."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from wheelyard.errors import CheckFailedError
from wheelyard.index.client import Index
from wheelyard.index.entries import Item


def in_publishing_order(items: Iterable[Item]) -> list[Item]:
    """At every moment, what is live installs: parts come before the wheel that names them.

    An sdist is last, or pip would start to compile it.
    """
    ranks = {"part": 0, "drop-in": 1, "whole": 2, "common": 3}
    return sorted(items, key=lambda item: (item.metadata is None, ranks[item.entry.facts.role], item.entry.filename))


def check_common_metadata(items: Sequence[Item], index: Index | None) -> None:
    """A lock file reads one wheel's METADATA, and applies it to every platform."""
    releases: dict[tuple[str, Version], dict[str, bytes]] = {}
    for item in items:
        if item.entry.facts.role == "common" and item.metadata:
            version = parse_wheel_filename(item.entry.filename)[1]
            releases.setdefault((item.project, version), {})[item.entry.filename] = item.metadata
    for (project, version), wheels in releases.items():
        for file in index.files(project) if index else ():
            is_other = file.version == version and file.filename not in wheels
            if index and is_other and index.facts(file).role == "common":
                wheels[f"the published {file.filename}"] = index.metadata(file)
        (first, expected), *others = wheels.items()
        for name, metadata in others:
            if _lines(metadata) != _lines(expected):
                changes = list(difflib.unified_diff(_lines(expected), _lines(metadata), n=0))[2:]
                shown = [f"  {line}" for line in changes if not line.startswith("@@")][:6]
                raise CheckFailedError(
                    "\n".join([f"Nothing was published: the METADATA of {first} and {name} differs.", *shown]),
                    "Split all platforms of a release in one command, or raise the version.",
                )


def _lines(metadata: bytes) -> list[str]:
    # A build on Windows ends its lines with CRLF.
    return metadata.decode(errors="replace").splitlines()
