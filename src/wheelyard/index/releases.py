"""What must hold between the files of one release."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence

from packaging.metadata import parse_email
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from wheelyard.errors import CheckFailedError
from wheelyard.index.client import Index
from wheelyard.index.entries import Item
from wheelyard.wheel.name import without_variant


def in_publishing_order(items: Iterable[Item]) -> list[Item]:
    """At every moment, what is live installs: parts come before the wheel that names them.

    An sdist is last, or pip would start to compile it.
    """
    ranks = {"part": 0, "drop-in": 1, "whole": 2, "common": 3}
    return sorted(items, key=lambda item: (item.metadata is None, ranks[item.entry.facts.role], item.entry.filename))


def check_common_metadata(items: Sequence[Item], index: Index | None) -> None:
    """A lock file reads one wheel's METADATA, and applies it to every platform."""
    _check_variants_requirements(items, index)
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


def variants_without_whole(items: Sequence[Item], index: Index | None) -> list[str]:
    """The names of the wheels that pip would look for, and not find, where these variants are."""
    wanted = {without_variant(item.entry.filename): item.project for item in items if item.entry.variant}
    present = {item.entry.filename for item in items}
    present |= {file.filename for project in {*wanted.values()} for file in (index.files(project) if index else ())}
    return sorted(wanted.keys() - present)


def _check_variants_requirements(items: Sequence[Item], index: Index | None) -> None:
    splits = {without_variant(each.entry.filename): each.project for each in items if each.entry.variant}
    for plain, project in splits.items():
        wheels = {each.entry.filename: each.metadata for each in items if without_variant(each.entry.filename) == plain}
        for file in index.files(project) if index else ():
            if index and without_variant(file.filename) == plain:
                wheels.setdefault(file.filename, index.metadata(file))
        required = {name: {*parse_email(text or b"")[0].get("requires_dist", ())} for name, text in wheels.items()}
        (first, expected), *others = required.items()
        for name, own in others:
            if own != expected:
                raise CheckFailedError(
                    f"Nothing was published: {first} and {name} differ in what they require: "
                    f"{', '.join(sorted(own ^ expected))}. A lock file holds one list for all of a version's variants.",
                    "Give each CUDA variant a local-version of its own.",
                )


def _lines(metadata: bytes) -> list[str]:
    # A build on Windows ends its lines with CRLF.
    return metadata.decode(errors="replace").splitlines()
