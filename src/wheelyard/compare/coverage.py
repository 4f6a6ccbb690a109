"""The platforms, Pythons, floors and GPU parts of two releases, from their file names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from wheelyard.compare.release import Release, Wheel
from wheelyard.compare.results import Found, PlatformCoverage
from wheelyard.compare.tags import FUTURE, Python, SystemFloor
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.interpreter import PYTHONS

# A difference, its platform, and the built wheels that have it.
Placed = tuple[Found, str, Sequence[Wheel]]


class Coverage:
    def __init__(self, built: Release, reference: Release, requires_python: str) -> None:
        """`requires_python` is the reference's, for those of its wheels that do not know their own."""
        self._built, self._reference, self._requires_python = built.wheels, reference.wheels, requires_python
        everything = (*built.wheels, *reference.wheels)
        self._platforms = sorted({platform for wheel in everything for platform in wheel.audience.platforms})
        named = {python for wheel in everything for python in wheel.audience.named}
        stable = (wheel.audience.stable_from[1] for wheel in everything if wheel.audience.stable_from)
        minors = range(min([PYTHONS[0].minor, *stable]), PYTHONS[-1].minor + 1)
        self._pythons = sorted({*named, *(Python(version=(3, minor)) for minor in minors), FUTURE})

    def table(self) -> Iterator[PlatformCoverage]:
        for platform in self._platforms:
            ours, theirs = (tuple(map(str, served)) for served in self._sides(platform))
            if ours or theirs:
                yield PlatformCoverage(platform=platform, pythons=ours, reference_pythons=theirs)

    def differences(self) -> Iterator[Placed]:
        for platform in self._platforms:
            ours, theirs = self._sides(platform)
            if theirs and not ours:
                yield Found("platform", platform, "lost", "no wheel"), platform, ()
            elif ours and not theirs:
                yield Found("platform", platform, "added", "new"), platform, _on(self._built, platform)
            else:
                yield from _python_differences(ours, theirs, platform)
                yield from self._part_differences(platform)

    def _sides(self, platform: str) -> tuple[dict[Python, list[Wheel]], dict[Python, list[Wheel]]]:
        return self._served(self._built, platform, ""), self._served(self._reference, platform, self._requires_python)

    def _served(self, wheels: Sequence[Wheel], platform: str, requires_python: str) -> dict[Python, list[Wheel]]:
        # A part installs only with its common wheel, so it counts only where none is given.
        common = [wheel for wheel in wheels if not wheel.suffix] or wheels
        served = {
            python: [
                wheel
                for wheel in _on(common, platform)
                if wheel.audience.serves(python) and python.is_allowed_by(wheel.requires_python or requires_python)
            ]
            for python in self._pythons
        }
        return {python: found for python, found in served.items() if found}

    def _part_differences(self, platform: str) -> Iterator[Placed]:
        built = _on(self._built, platform)
        ours = {wheel.part for wheel in built if wheel.part}
        theirs = {wheel.part: wheel for wheel in _on(self._reference, platform) if wheel.part}
        for part in sorted(theirs.keys() - ours):
            # A wheel that is not split stands for every drop-in split.
            if ours or theirs[part].suffix:
                yield missing_part(part), platform, ()
        for part in sorted(ours - theirs.keys()):
            yield Found("part", part, "added", "new"), platform, [wheel for wheel in built if wheel.part == part]


def missing_part(label: str) -> Found:
    return Found("part", label, "lost", "no wheel for these GPUs")


def _on(wheels: Iterable[Wheel], platform: str) -> list[Wheel]:
    return [wheel for wheel in wheels if platform in wheel.audience.platforms]


def _python_differences(
    ours: dict[Python, list[Wheel]], theirs: dict[Python, list[Wheel]], platform: str
) -> Iterator[Placed]:
    for python in sorted({*ours, *theirs}):
        if python not in ours:
            detail = "no wheel serves later Pythons too" if python == FUTURE else "no wheel"
            yield Found("python", str(python), "lost", detail), platform, ()
        elif python not in theirs:
            yield Found("python", str(python), "added", "new"), platform, ours[python]
        elif found := _floor_difference(_floor(ours[python], platform), _floor(theirs[python], platform)):
            yield found, platform, ours[python]


def _floor(wheels: Iterable[Wheel], platform: str) -> SystemFloor | None:
    floors = filter(None, (wheel.audience.platforms[platform] for wheel in wheels))
    return min(floors, key=lambda floor: floor.version, default=None)


def _floor_difference(ours: SystemFloor | None, theirs: SystemFloor | None) -> Found | None:
    if not theirs or ours == theirs:
        return None
    name, before = theirs.system.lower(), dotted(theirs.version)
    if not ours:
        return Found("floor", name, "lost", f"was {before}; a plain linux tag promises none")
    if ours.version > theirs.version:
        return Found("floor", name, "lost", f"raised from {before} to {dotted(ours.version)}")
    return Found("floor", name, "changed", f"lowered from {before} to {dotted(ours.version)}")
