"""Finding the release to compare with. Nothing is downloaded until a wheel is opened."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.cache import Cache
from wheelyard.compare.release import Release, Wheel, only_release, public_version, releases_at
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.index.client import Index, IndexFile
from wheelyard.resolver.configured import ConfiguredIndexes

_FORMS = "Give --with a wheel, a folder of wheels, NAME or NAME==VERSION."
_MOST_VERSIONS_LISTED = 6


def is_path(wanted: str | Path) -> bool:
    """A folder with the project's name is often its sources, so a bare word is a path only if it holds wheels."""
    if isinstance(wanted, Path) or re.search(r"[/\\]|^\.|\.whl$", wanted):
        return True
    return Path(wanted).is_dir() and any(Path(wanted).rglob("*.whl"))


def local_release(path: Path, built: Release) -> Release:
    """Of a folder that holds several, the project's last. The built wheels may lie in it too."""
    releases = releases_at([path])
    own = {wheel.path.resolve() for wheel in built.wheels}
    others = [each for each in releases if not own >= {wheel.path.resolve() for wheel in each.wheels}] or releases
    return only_release([each for each in others if each.project == built.project][-1:] or others)


def published_release(wanted: str, built: Release, indexes: ConfiguredIndexes, *, previous: bool) -> Release | None:
    """With `previous`, the last one before the built version, or None."""
    project, specifier = _parse(wanted)
    files = _files(indexes, project)
    versions = {public_version(file.wheel) for file in files if file.wheel}
    # As for pip, a yanked version counts only if it is pinned.
    is_pinned = any(each.operator in ("==", "===") and "*" not in each.version for each in specifier)
    fitting = {
        public_version(file.wheel)
        for file in files
        if file.wheel and specifier.contains(file.version, prereleases=True) and (is_pinned or not file.yanked)
    }
    if previous:
        fitting = {version for version in fitting if version < built.version}
    if not fitting:
        if previous:
            return None
        raise _no_release(project, specifier, files, versions, ", ".join(indexes.locations) or "no index")
    version = max(fitting, key=lambda each: (not each.is_prerelease, each))

    def wheels_of(files: Mapping[IndexFile, Index], suffix: str) -> dict[Wheel, Index]:
        chosen = {
            file.filename: (file, file.wheel, index)
            # The first index that has a name wins.
            for file, index in reversed(list(files.items()))
            if file.wheel and public_version(file.wheel) == version
            if specifier.contains(file.version, prereleases=True) and (is_pinned or not file.yanked)
        }
        return {
            Wheel(
                name=name,
                suffix=suffix,
                fetch=partial(index.download, file),
                requires_python=file.requires_python or "",
            ): index
            for _, (file, name, index) in sorted(chosen.items())
        }

    wheels = wheels_of(files, "")
    for suffix in sorted({wheel.suffix for wheel in built.wheels if wheel.suffix}):
        wheels |= wheels_of(_files(indexes, f"{project}-{suffix}"), suffix)
    location = ", ".join(dict.fromkeys(index.location for index in wheels.values()))
    return Release(project=project, version=version, location=location, wheels=tuple(wheels))


def _parse(wanted: str) -> tuple[str, SpecifierSet]:
    try:
        requirement = Requirement(wanted)
    except InvalidRequirement:
        raise BadInputError(f"{wanted!r} is neither a path nor a project's name and version.", _FORMS) from None
    if requirement.url:
        raise BadInputError("A URL cannot be compared with.", _FORMS)
    return canonicalize_name(requirement.name), requirement.specifier


def _files(indexes: ConfiguredIndexes, project: str) -> dict[IndexFile, Index]:
    try:
        return indexes.files(project)
    except MissingPrerequisiteError as error:
        if not Cache.from_environment().offline:
            raise
        raise MissingPrerequisiteError(
            f"WHEELYARD_OFFLINE is set, so the releases of {project} cannot be looked up.",
            "Unset it, or compare with wheels that are on this machine: --with PATH.",
        ) from error


def _no_release(
    project: str, specifier: SpecifierSet, files: Collection[IndexFile], versions: Collection[Version], where: str
) -> BadInputError:
    if not files:
        return BadInputError(
            f"{project} has never been published: it is not on {where}.",
            "Name its index with --index, or other wheels with --with. With --previous, a first release passes.",
        )
    if not versions:
        return BadInputError(
            f"{project} has only sdists on {where}.", "Make a wheel of one with `pip wheel`, and give that to --with."
        )
    latest = ", ".join(map(str, sorted(versions, reverse=True)[:_MOST_VERSIONS_LISTED]))
    cause = f"{project}{specifier} has no wheels" if specifier else f"Every wheel of {project} is yanked"
    return BadInputError(f"{cause} on {where}.", f"Give --with {project}==VERSION. The latest with wheels: {latest}.")
