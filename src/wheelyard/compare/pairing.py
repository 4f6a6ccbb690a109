"""Which wheel of the reference each built wheel is set beside."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from wheelyard.compare.release import Release, Wheel
from wheelyard.compare.tags import FUTURE, system_of


@dataclass(frozen=True)
class Pair:
    built: Wheel
    platform: str
    reference: Wheel
    # Another than `platform` only where the reference has no wheel for that.
    reference_platform: str


def pairs_of(built: Release, reference: Release) -> Iterator[Pair]:
    """A GPU part that the reference lacks has none."""
    for wheel in built.wheels:
        for platform in wheel.audience.platforms:
            candidates = [
                Pair(wheel, platform, other, other_platform)
                for other in reference.wheels
                for other_platform in other.audience.platforms
                if other.suffix == wheel.suffix
            ]
            if candidates:
                yield min(candidates, key=_distance)


def _distance(pair: Pair) -> tuple[object, ...]:
    ours, theirs = pair.built.audience, pair.reference.audience
    pythons = [(one, other) for one in ours.named or [FUTURE] for other in theirs.named or [FUTURE]]
    return (
        pair.platform != pair.reference_platform,
        pair.reference_platform == "any",
        system_of(pair.platform) != system_of(pair.reference_platform),
        pair.platform.partition("-")[0] != pair.reference_platform.partition("-")[0],
        pair.built.part != pair.reference.part,
        Version(pair.built.name.version).local != Version(pair.reference.name.version).local,
        not any(theirs.serves(one) or ours.serves(other) for one, other in pythons),
        min(
            (
                one.implementation != other.implementation,
                one.free_threaded != other.free_threaded,
                abs(one.version[0] - other.version[0]),
                abs(one.version[1] - other.version[1]),
            )
            for one, other in pythons
        ),
        ours.platforms[pair.platform] != theirs.platforms[pair.reference_platform],
        # A universal wheel is twice the size.
        abs(len(ours.platforms) - len(theirs.platforms)),
        str(pair.reference.name),
    )
