"""The targets and Pythons of a project's last release, read from the names of its files."""

from __future__ import annotations

import configparser
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.version import Version

from wheelyard.cache import Cache
from wheelyard.compare.reference import published_release
from wheelyard.compare.release import Release
from wheelyard.errors import BadInputError, MissingPrerequisiteError, WheelyardError
from wheelyard.files import read_text
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.platforms.interpreter import PYTHONS, Interpreter, supported_pythons
from wheelyard.platforms.targets import TARGETS, Target, target_of_wheel
from wheelyard.progress import Progress
from wheelyard.project.cibw.selection import selected_pythons
from wheelyard.project.model import Project
from wheelyard.resolver.configured import configured_indexes
from wheelyard.wheel import WheelName


@dataclass(frozen=True, kw_only=True)
class Published:
    # Empty where no release tells.
    targets: tuple[str, ...] = ()
    # Empty also where each wheel serves every Python.
    pythons: tuple[str, ...] = ()
    has_sdist: bool = True
    notes: tuple[str, ...] = ()


def read_published(project: Project, progress: Progress) -> Published:
    """From the indexes that pip or uv is set to use. Whatever stops the look-up is told in a note."""
    if not (name := _name(project)):
        return _unknown("The project's name is not known without building it")
    if Cache.from_environment().offline:
        return _unknown("WHEELYARD_OFFLINE is set")
    try:
        indexes = configured_indexes(progress)
        if not (files := indexes.files(name)):
            return _unknown(f"{name} is not on {', '.join(indexes.locations) or 'any index'}")
        nothing_built = Release(project=name, version=Version("0"), location="", wheels=())
        release = published_release(name, nothing_built, indexes, previous=False)
    except WheelyardError as error:
        return _unknown(error.cause.splitlines()[0].rstrip("."))
    assert release
    has_sdist = any(not file.wheel and file.version == release.version for file in files)
    return _of_release(project, release, has_sdist)


def _unknown(why: str) -> Published:
    return Published(notes=(f"{why}, so no release gave the targets and Pythons.",))


def _of_release(project: Project, release: Release, has_sdist: bool) -> Published:
    served: dict[Target, set[Interpreter]] = {}
    native = [wheel for wheel in release.wheels if wheel.name.platform_tags != ("any",)]
    for wheel in native:
        if (target := _target_of(wheel.name)) and (
            pythons := {each for each in PYTHONS if each.takes(wheel.name.tags)}
        ):
            served.setdefault(target, set()).update(pythons)
    supported = supported_pythons(project.setting("project", "requires-python"))
    allowed = set[Interpreter]().union(*served.values()) & {*supported}
    wanted: dict[Target, set[Interpreter]] = {}
    refusals = []
    for target in (each for each in TARGETS if each in served):
        # The config has one list of Pythons for all targets.
        pythons = set(allowed)
        try:
            with suppress(MissingPrerequisiteError):
                if pythons := pythons & {*selected_pythons(project, target, supported)}:
                    plan_jobs(project, [target.name], map(str, sorted(pythons)))
        except BadInputError as error:
            refusals.append(f"{target.name}: {error.cause}")
        else:
            wanted |= {target: pythons} if pythons else {}
    if not wanted:
        notes = _unknown(f"{release} has no native wheel that wheelyard can build").notes
        return Published(has_sdist=has_sdist, notes=(*notes, *refusals))
    is_for_any_python = all(tag.abi == "none" for wheel in native for tag in wheel.name.tags)
    chosen = [] if is_for_any_python else sorted(set[Interpreter]().union(*wanted.values()))
    lost_targets = {_platform(wheel.name) for wheel in native if _target_of(wheel.name) not in wanted}
    lost_pythons = {
        str(python)
        for wheel in native
        if not any(each.takes(wheel.name.tags) for each in chosen or supported)
        for python in wheel.audience.named
    }
    return Published(
        targets=tuple(target.name for target in wanted),
        pythons=tuple(map(str, chosen)),
        has_sdist=has_sdist,
        notes=(
            f"The targets and Pythons are those of {release} on {release.location}. Check that it is your project.",
            *_left_out([*sorted(lost_targets), *sorted(lost_pythons)]),
            *refusals,
        ),
    )


def _left_out(names: Sequence[str]) -> list[str]:
    return [f"That release also has wheels for {', '.join(names)}, which are left out."] if names else []


def _target_of(wheel: WheelName) -> Target | None:
    """A universal wheel may have the tags of its slices too."""
    return target_of_wheel(sorted(wheel.platform_tags, key=lambda tag: "universal2" not in tag))


def _platform(wheel: WheelName) -> str:
    return target.name if (target := _target_of(wheel)) else wheel.platform_tags[0]


def _name(project: Project) -> str | None:
    if name := project.declared("name"):
        return name
    settings, script = project.folder / "setup.cfg", project.folder / "setup.py"
    with suppress(configparser.Error, BadInputError):
        parser = configparser.RawConfigParser()
        parser.read_string(read_text(settings) if settings.is_file() else "")
        if name := parser.get("metadata", "name", fallback=None):
            return name
    with suppress(BadInputError):
        found = re.search(r"""\bsetup\(\s*name\s*=\s*(['"])([\w.-]+)\1\s*[,)]""", read_text(script))
        return found[2] if found else None
    return None
