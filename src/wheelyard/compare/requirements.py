"""Differences in METADATA: Requires-Python, requirements and extras."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.compare.contents import Contents
from wheelyard.compare.results import Found
from wheelyard.compare.tags import Python, system_of
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import TARGETS

_EXTRA = re.compile(r'extra == "([^"]+)"')


def python_floor_differences(ours: Contents, theirs: Contents, served: Collection[Python]) -> Iterator[Found]:
    """`served` are the Pythons that the reference's tags admit."""
    now, before = ours.requires_python, theirs.requires_python
    if _specifier(now) != _specifier(before):
        shuts_out = any(each.is_allowed_by(before) and not each.is_allowed_by(now) for each in served)
        detail = f"Requires-Python is {now or 'unset'}, was {before or 'unset'}"
        yield Found("floor", "python", "lost" if shuts_out else "changed", detail)


def requirement_differences(
    ours: Contents, theirs: Contents, platform: str, pythons: Collection[Python]
) -> Iterator[Found]:
    """Only requirements that hold on the platform, for one of the built wheel's `pythons`, count."""
    yield from (Found("extra", name, "lost", "no longer offered") for name in theirs.extras - ours.extras)
    yield from (Found("extra", name, "added", "new") for name in ours.extras - theirs.extras)
    machines = _machines(platform, pythons)
    now, before = _required(ours, machines), _required(theirs, machines)
    for key in now.keys() | before.keys():
        extra, project = key
        name = f"{extra}:{project}" if extra else project
        if extra and extra not in ours.extras & theirs.extras:
            continue
        if key not in now:
            yield Found("requirement", name, "changed" if extra else "lost", "no longer required")
        elif key not in before:
            yield Found("requirement", name, "added", _shown(now[key]))
        # Parts and their common wheel pin each other's version.
        elif now[key] != before[key] and (now[key], before[key]) != ({f"=={ours.version}"}, {f"=={theirs.version}"}):
            yield Found("requirement", name, "changed", f"{_shown(now[key])}, was {_shown(before[key])}")


def _specifier(text: str) -> SpecifierSet | str:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return text


def _machines(platform: str, pythons: Collection[Python]) -> list[dict[str, str]]:
    """Their markers. A platform that is no target goes by the targets of its system."""
    of_system = [target for target in TARGETS if target.system.label == system_of(platform)]
    targets = [target for target in TARGETS if target.name == platform] or of_system or TARGETS
    minors = {python.version[1] for python in pythons}
    return [target.markers | Interpreter(minor).markers for target in targets for minor in minors]


def _required(contents: Contents, machines: list[dict[str, str]]) -> dict[tuple[str, str], set[str]]:
    """What is asked of each project, by the extra that asks."""
    required: dict[tuple[str, str], set[str]] = {}
    for requirement in map(Requirement, contents.requirements):
        for extra in _EXTRA.findall(str(requirement.marker)) or [""]:
            if any(_holds(requirement, machine | {"extra": extra}) for machine in machines):
                wanted = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
                key = (canonicalize_name(extra), canonicalize_name(requirement.name))
                required.setdefault(key, set()).add(f"{wanted}{requirement.url or requirement.specifier}")
    return required


def _holds(requirement: Requirement, machine: dict[str, str]) -> bool:
    try:
        return not requirement.marker or requirement.marker.evaluate(machine)
    except (UndefinedComparison, UndefinedEnvironmentName, ValueError):
        return True


def _shown(versions: set[str]) -> str:
    return " or ".join(each or "any version" for each in sorted(versions))
