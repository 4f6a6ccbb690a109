"""Which Pythons each target is built for, after cibuildwheel's `build`, `skip`, `enable` and `archs`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from packaging.specifiers import SpecifierSet

from wheelyard.errors import BadInputError
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.project.cibw.archs import archs_allow
from wheelyard.project.cibw.table import read_table, words
from wheelyard.project.model import Project

# `build = "cp3*"` alone gives no Python that came after this one, so that a project that built goes on building.
_NEWEST_BY_DEFAULT = 14


def select_pythons(
    project: Project,
    targets: Sequence[Target],
    *,
    named: Collection[Target],
    matched: Collection[Target],
    asked: Sequence[Interpreter],
    every: bool,
    supported: Sequence[Interpreter],
    default: Interpreter,
) -> dict[Target, list[Interpreter]]:
    """A `named` target or an `asked` version is built even if the table leaves it out altogether.

    `archs` narrows only the targets that a pattern has `matched`. `every` is `--python all`.
    """
    chosen: dict[Target, list[Interpreter]] = {}
    for target in targets:
        table = read_table(project, target, default)
        if target in matched and not archs_allow(table, target):
            continue
        selected = selected_pythons(project, target, supported)
        if not selected and target not in named:
            continue
        usual = [each for each in selected if each.minor <= _NEWEST_BY_DEFAULT and not each.free_threaded]
        if every:
            chosen[target] = selected or [each for each in supported if read_table(project, target, each).is_enabled]
        elif asked:
            chosen[target] = [version for version in asked if version in selected]
        elif not selected:
            chosen[target] = [default]
        elif table.items("build", words):
            chosen[target] = usual or selected
        elif default in selected or default not in supported:
            chosen[target] = [default]
        else:
            chosen[target] = [min(selected, key=lambda each: each.free_threaded)]
    if not chosen:
        keys = "build, skip and archs" if matched else "build and skip"
        raise BadInputError(
            f"{keys} in [tool.cibuildwheel] leave out every target.",
            "Name one with --target to build it anyway.",
        )
    missed = [version for version in asked if not any(version in versions for versions in chosen.values())]
    for target, versions in chosen.items():
        versions.extend(missed)
        if not versions and target in named:
            versions.extend(asked)
    return {target: versions for target, versions in chosen.items() if versions}


def allows(project: Project, python: Interpreter) -> bool:
    """Also for a version that only cibuildwheel has. The project's requires-python must be valid."""
    allowed = SpecifierSet(str(project.setting("project", "requires-python") or ""))
    return f"{python.version}.0" in allowed or f"{python.version}.99" in allowed


def selected_pythons(project: Project, target: Target, supported: Sequence[Interpreter]) -> list[Interpreter]:
    return [version for version in supported if not read_table(project, target, version).left_out_by]


def overruled_keys(project: Project, target: Target, python: Interpreter) -> list[str]:
    """The keys that would have left out a job that is built all the same."""
    table = read_table(project, target, python)
    try:
        fits = archs_allow(table, target)
    except BadInputError:
        # Only a pattern needs the key.
        fits = False
    return [key for key in (table.left_out_by, None if fits else "archs") if key]
