"""One side of a comparison: the wheels of one version of a project, with those of its GPU parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.compare.tags import Audience, part_label
from wheelyard.errors import BadInputError
from wheelyard.gpu.manifest import read_manifest
from wheelyard.gpu.split.named.metadata import requirements_of
from wheelyard.index.gather import distributions_at
from wheelyard.wheel import WheelName, WheelReader


@dataclass(frozen=True, kw_only=True, eq=False)
class Wheel:
    name: WheelName
    # What a named GPU part adds to its project's name, like `cu12-sm86`. Empty for any other wheel.
    suffix: str
    # It may download.
    fetch: Callable[[], Path]
    # Empty where it is not known from outside the wheel.
    requires_python: str = ""

    @cached_property
    def path(self) -> Path:
        return self.fetch()

    @cached_property
    def audience(self) -> Audience:
        return Audience.of(self.name)

    @property
    def part(self) -> str | None:
        return self.suffix or part_label(self.name)


@dataclass(frozen=True, kw_only=True)
class Release:
    project: str
    # With no local part, as each CUDA variant may have its own.
    version: Version
    location: str
    wheels: tuple[Wheel, ...]

    def __str__(self) -> str:
        return f"{self.project} {self.version}"


def releases_at(paths: Sequence[Path]) -> list[Release]:
    """Those that these wheels and folders hold."""
    found: dict[tuple[str, Version], dict[str, Wheel]] = {}
    for path in (each for given in paths for each in distributions_at(given) if each.suffix == ".whl"):
        project, wheel = _read(path)
        wheels = found.setdefault((project, public_version(wheel.name)), {})
        wheels.setdefault(str(path.resolve()), wheel)
    location = ", ".join(map(str, paths))
    if not found:
        raise BadInputError(f"There is no wheel in {location or 'the paths'}.", "Give wheels, or folders of them.")
    return [
        Release(project=project, version=version, location=location, wheels=tuple(wheels.values()))
        for (project, version), wheels in sorted(found.items())
    ]


def only_release(releases: Sequence[Release]) -> Release:
    if len(releases) > 1:
        what = "projects" if len({each.project for each in releases}) > 1 else "versions"
        raise BadInputError(
            f"There are wheels of several {what} in {releases[0].location}: {', '.join(map(str, releases))}.",
            f"Give those of one, like {releases[-1].wheels[0].name.distribution}-{releases[-1].version}*.whl.",
        )
    return releases[0]


def public_version(name: WheelName) -> Version:
    return Version(Version(name.version).public)


def suffix_of(name: str, project: str) -> str:
    return canonicalize_name(name).removeprefix(project).lstrip("-")


def _read(path: Path) -> tuple[str, Wheel]:
    with WheelReader(path) as reader:
        own = canonicalize_name(reader.name.distribution)
        manifest = read_manifest(reader)
        project = _common_name(own, requirements_of(reader)) if manifest and manifest.role == "part" else own
        requires_python = str(reader.metadata.get("Requires-Python", ""))
    return project, Wheel(
        name=reader.name, suffix=suffix_of(own, project), fetch=lambda: path, requires_python=requires_python
    )


def _common_name(part: str, requirements: Iterable[str]) -> str:
    """A part requires its common wheel, and extends that one's name."""
    names = (canonicalize_name(Requirement(text).name) for text in requirements)
    return next((name for name in names if part.startswith(f"{name}-")), part)
