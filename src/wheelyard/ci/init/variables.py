"""The `CIBW_*` variables in a repository's GitHub workflows, as keys of `[tool.wheelyard]`."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.interpreter import RUNNING_PYTHON, supported_pythons
from wheelyard.platforms.targets import TARGETS, Target
from wheelyard.project.cibw.config import inherit_config
from wheelyard.project.cibw.table import image_option, read_table
from wheelyard.project.floor import floor_of_image
from wheelyard.project.model import Project

# As JobConfig names them.
_SAME_KEYS = (
    *("before_all", "before_build", "before_test", "config_settings", "repair_exclude"),
    *("test_command", "test_requires", "test_extras", "test_sources"),
)
_PLATFORMS = ("linux", "macos", "windows")


@dataclass(frozen=True, kw_only=True)
class Carried:
    # With any overrides.
    table: dict[str, Any]
    notes: list[str]


def carry_variables(project: Project, root: Path) -> Carried:
    values, notes = _read_workflows(root)
    if not values:
        return Carried(table={}, notes=notes)
    plain = {name: texts[0] for name, texts in values.items() if len(set(texts)) == 1 and "${{" not in texts[0]}
    if varying := sorted(values.keys() - plain.keys()):
        notes.append(f"Not carried over, as their values depend on the job: {', '.join(varying)}.")
    stand_in = replace(project, pyproject={**project.pyproject, "tool": {"cibuildwheel": _as_table(plain)}})
    left: set[str] = set()
    try:
        keys = {target: _keys_for(stand_in, target, left) for target in TARGETS}
    except BadInputError as error:
        return Carried(table={}, notes=[*notes, f"The CIBW_ variables were not carried over: {error.cause}"])
    if left:
        notes.append(f"Not carried over from the CIBW_ variables: {', '.join(sorted(left))}.")
    table = _with_overrides(keys)
    if {"CIBW_BUILD", "CIBW_SKIP"} & plain.keys():
        table = {"python": _built_pythons(stand_in), **table}
    return Carried(table=table, notes=["It has the workflows' CIBW_ variables.", *notes] if table else notes)


def _read_workflows(root: Path) -> tuple[dict[str, list[str]], list[str]]:
    values, notes = defaultdict[str, list[str]](list), []
    for path in sorted(each for each in root.glob(".github/workflows/*.y*ml") if each.is_file()):
        try:
            # Every value stays the text that a runner would set.
            workflow = yaml.load(read_text(path), yaml.BaseLoader)
        except (yaml.YAMLError, BadInputError):
            notes.append(f"{path.name} is not YAML, so its CIBW_ variables were not read.")
            continue
        for name, value in _variables_in(workflow):
            values[name].append(value.strip())
    return values, notes


def _variables_in(workflow: object) -> Iterator[tuple[str, str]]:
    def part(node: object, key: str, kind: type) -> Any:
        return node[key] if isinstance(node, dict) and isinstance(node.get(key), kind) else kind()

    jobs = part(workflow, "jobs", dict).values()
    for place in (workflow, *jobs, *(step for job in jobs for step in part(job, "steps", list))):
        for name, value in part(place, "env", dict).items():
            if name.startswith("CIBW_") and isinstance(value, str):
                yield name, value


def _as_table(variables: Mapping[str, str]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, value in variables.items():
        key = name.removeprefix("CIBW_").lower().replace("_", "-")
        general, _, platform = key.rpartition("-")
        if platform in _PLATFORMS:
            table.setdefault(platform, {})[general] = value
        else:
            table[key] = value
    return table


def _keys_for(project: Project, target: Target, left: set[str]) -> dict[str, Any]:
    """Adds to `left` what has no key here."""
    config = inherit_config(project, target, RUNNING_PYTHON)
    keys = {name.replace("_", "-"): value for name in _SAME_KEYS if (value := getattr(config, name))}
    # wheelyard's own `environment` is read by no shell.
    literal = {
        each.name: "".join(shlex.split(each.value)) for each in config.assignments if not {*"$`"} & {*each.value}
    }
    left |= {f"environment.{each.name}" for each in config.assignments if each.name not in literal}
    left |= {key for key in config.not_honoured if not key.endswith("-image")}
    floor = floor_of_image(read_table(project, target, RUNNING_PYTHON).value(image_option(target)) or "", target)
    return keys | ({"environment": literal} if literal else {}) | ({"glibc": dotted(floor)} if floor else {})


def _with_overrides(keys: Mapping[Target, Mapping[str, Any]]) -> dict[str, Any]:
    first = next(iter(keys.values()))
    common = {key: value for key, value in first.items() if all(each.get(key) == value for each in keys.values())}
    overrides: list[dict[str, Any]] = []
    for target, each in keys.items():
        if own := {key: value for key, value in each.items() if key not in common}:
            same = next((other for other in overrides if other == {"targets": other["targets"], **own}), None)
            same["targets"].append(target.name) if same else overrides.append({"targets": [target.name], **own})
    return common | ({"overrides": overrides} if overrides else {})


def _built_pythons(project: Project) -> list[str]:
    return [
        str(python)
        for python in supported_pythons(project.setting("project", "requires-python"))
        if any(not read_table(project, target, python).left_out_by for target in TARGETS)
    ]
