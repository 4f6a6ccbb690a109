"""What a comparison finds."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal[
    "platform", "python", "part", "module", "library", "symbol", "file", "entry-point", "floor", "requirement", "extra",
    "size",
]  # fmt: skip
Change = Literal["lost", "changed", "added"]


class Found(NamedTuple):
    """A difference in one place, before it is accepted or merged with the same one elsewhere."""

    kind: Kind
    name: str
    change: Change
    detail: str

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True, kw_only=True)
class Difference:
    """`id` is KIND:NAME, and has no version or hash. A loss that is `accepted` is still `lost`, and fails nothing."""

    id: str
    kind: Kind
    change: Change
    lost: bool
    accepted: bool
    detail: str
    platforms: tuple[str, ...]
    # The names of the built wheels that have it; none where a wheel is missing.
    wheels: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ComparedWheel:
    """A built wheel on one of its platforms, and the wheel that it was set beside."""

    path: Path
    platform: str
    python: str
    # The label of a GPU part or a split.
    part: str | None
    floor: str | None
    size: int
    reference: str
    reference_platform: str
    reference_floor: str | None
    reference_size: int


@dataclass(frozen=True, kw_only=True)
class PlatformCoverage:
    """The Pythons that have a wheel for a platform, like `3.13t`. `future` stands for those yet to come."""

    platform: str
    pythons: tuple[str, ...]
    reference_pythons: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    project: str
    version: str
    # Like `demo 1.0`. None if the previous release was asked for, and there is none.
    reference: str | None
    reference_location: str
    # Whether every loss is accepted.
    passed: bool
    coverage: tuple[PlatformCoverage, ...] = ()
    wheels: tuple[ComparedWheel, ...] = ()
    differences: tuple[Difference, ...] = ()
    # The accepted ids that match no difference.
    unmatched: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def natural_order(text: str) -> str:
    """A key that puts 3.9 before 3.10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(8), text)
