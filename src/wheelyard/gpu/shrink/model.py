"""What shrinking needs to know of a library, whatever its format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from wheelyard.binary.gpu_sections import Section
from wheelyard.binary.region import Region
from wheelyard.gpu.pieces import Piece

# Bytes `start` to `end` of the original, and what replaces them.
Patch = tuple[int, int, Sequence[Piece]]


class CannotShrinkError(Exception):
    """The message completes "It is not shrunk, because ..."."""


@dataclass(frozen=True, kw_only=True)
class Span:
    """Bytes of the file that the loader puts at `address`."""

    address: int
    offset: int
    size: int
    executable: bool


@dataclass(frozen=True, kw_only=True)
class Pointer:
    """A relocation, which makes the loader store the address `target` at the address `slot`."""

    slot: int
    target: int
    # Where the file holds `target`, as 8 bytes.
    fields: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Packed:
    """A section with its containers side by side."""

    section: Section
    pieces: Sequence[Piece]
    size: int
    # By a container's old distance from the section's start: its new distance, and its new size.
    places: Mapping[int, tuple[int, int]]

    @property
    def end(self) -> int:
        """Of the section in the original."""
        return self.section.offset + self.section.size


@dataclass(frozen=True, kw_only=True)
class Cut:
    """`removed` bytes leave the file, from the unused end of a packed section."""

    packed: Packed
    removed: int


class Image(Protocol):
    file: Region
    # "x86_64" or "aarch64".
    machine: str
    spans: Sequence[Span]

    def pointers_into(self, areas: Sequence[range]) -> Iterable[Pointer]:
        """Raises CannotShrinkError if the format's tables refer to these addresses in any other way."""

    def container_alignment(self, section: Section) -> int:
        """The most that a container in this section can have asked for."""

    def choose_cuts(self, sections: Sequence[Packed]) -> tuple[list[Cut], str | None]:
        """The cuts that the format allows, and why a section has none, where that is worth saying."""

    def patches(self, cuts: Sequence[Cut]) -> Iterable[Patch]:
        """The changes to headers and symbols."""


def offset_of(spans: Sequence[Span], address: int, size: int = 1) -> int | None:
    # A later span is mapped over an earlier one.
    for span in reversed(spans):
        if span.address <= address <= span.address + span.size - size:
            return span.offset + address - span.address
    return None


def addresses_of(spans: Sequence[Span], section: Section) -> range:
    end = section.offset + section.size
    holders = [span for span in spans if span.offset < end and section.offset < span.offset + span.size]
    if len(holders) != 1 or section.offset < holders[0].offset or holders[0].offset + holders[0].size < end:
        raise CannotShrinkError(f"{section.name} is not loaded as one piece")
    start = holders[0].address + section.offset - holders[0].offset
    return range(start, start + section.size)


def shifted(offset: int, cuts: Iterable[Cut]) -> int:
    """Where a byte outside the cut sections ends up."""
    return offset - sum(cut.removed for cut in cuts if offset >= cut.packed.end)


def overwrite(offset: int, data: bytes) -> Patch:
    return offset, offset + len(data), [data]


def number_at(offset: int, value: int, size: int) -> Patch:
    return overwrite(offset, value.to_bytes(size, "little"))
