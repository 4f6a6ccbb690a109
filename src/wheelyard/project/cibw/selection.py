"""Which Pythons each target is built for, after cibuildwheel's `build` and `skip`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from wheelyard.errors import BadInputError
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.project.cibw.table import read_table, words
from wheelyard.project.model import Project


def select_pythons(
    project: Project,
    targets: Sequence[Target],
    *,
    named: Collection[Target],
    asked: Sequence[Interpreter],
    supported: Sequence[Interpreter],
    default: Interpreter,
) -> dict[Target, list[Interpreter]]:
    """A `named` target or an `asked` version is built even if the table leaves it out altogether."""
    chosen: dict[Target, list[Interpreter]] = {}
    for target in targets:
        selected = [version for version in supported if not read_table(project, target, version).left_out_by]
        if not selected and target not in named:
            continue
        if asked:
            chosen[target] = [version for version in asked if version in selected]
        elif not selected:
            chosen[target] = [default]
        elif read_table(project, target, default).items("build", words):
            chosen[target] = selected
        else:
            chosen[target] = [default] if default in selected or default not in supported else selected[:1]
    if not chosen:
        raise BadInputError(
            "build and skip in [tool.cibuildwheel] leave out every target.",
            "Name one with --target to build it anyway.",
        )
    missed = [version for version in asked if not any(version in versions for versions in chosen.values())]
    for target, versions in chosen.items():
        versions.extend(missed)
        if not versions and target in named:
            versions.extend(asked)
    return {target: versions for target, versions in chosen.items() if versions}
