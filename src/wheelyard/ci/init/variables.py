"""The `CIBW_*` variables in a repository's GitHub workflows, as keys of `[tool.wheelyard]`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.interpreter import RUNNING_PYTHON, supported_pythons
from wheelyard.platforms.targets import TARGETS, Target, find_targets
from wheelyard.project.cibw.config import inherit_config
from wheelyard.project.cibw.table import image_option, read_table
from wheelyard.project.floor import floor_of_image
from wheelyard.project.model import Project

# As JobConfig names them.
_SAME_KEYS = (
    *("before_all", "before_build", "before_test", "config_settings", "repair_exclude"),
    *("test_command", "test_requires", "test_extras", "test_sources"),
)
# For each of cibuildwheel's platforms, how the names of GitHub's runners start.
_RUNNERS = {"linux": "ubuntu", "macos": "macos", "windows": "windows"}
_RUNS_CIBUILDWHEEL = re.compile(r"(?m)^(?!.*(?:\binstall\b|--print-build-identifiers)).*\bcibuildwheel\b")


@dataclass(frozen=True, kw_only=True)
class Carried:
    # With any overrides.
    table: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class _Step:
    """One that runs cibuildwheel."""

    platforms: tuple[str, ...]
    variables: Mapping[str, str]

    def keys_on(self, platform: str) -> dict[str, str]:
        named = {
            re.sub("(?<!x86)_", "-", name.removeprefix("CIBW_").lower()): text for name, text in self.variables.items()
        }
        general = {key: text for key, text in named.items() if key.rpartition("-")[2] not in _RUNNERS}
        return general | {
            key.removesuffix(f"-{platform}"): text for key, text in named.items() if key.endswith(f"-{platform}")
        }


def carry_variables(project: Project, root: Path) -> Carried:
    steps, notes = _read_workflows(root)
    if not any(step.variables for step in steps):
        return Carried(table={}, notes=notes)
    platforms, varying = _agreed_keys(steps)
    if varying:
        notes.append(f"Not carried over from the CIBW_ variables, as they depend on the job: {', '.join(varying)}.")
    choice = {key: value for key in ("build", "skip") if (value := project.setting("tool", "cibuildwheel", key))}
    stand_in = replace(project, pyproject={**project.pyproject, "tool": {"cibuildwheel": choice | platforms}})
    left: set[str] = set()
    try:
        keys = {target: _keys_for(stand_in, target, left) for target in TARGETS}
        table = _with_overrides(keys)
        built = [target for target in TARGETS if target.system.label in platforms]
        if chosen_by := {"build", "skip"} & {key for each in platforms.values() for key in each}:
            pythons = _built_pythons(stand_in, built)
            table, left = ({"python": pythons, **table}, left) if pythons else (table, left | chosen_by)
    except BadInputError as error:
        return Carried(table={}, notes=[*notes, f"The CIBW_ variables were not carried over: {error.cause}"])
    if left:
        notes.append(f"Not carried over from the CIBW_ variables: {', '.join(sorted(left))}.")
    return Carried(table=table, notes=["It has the workflows' CIBW_ variables.", *notes] if table else notes)


def _agreed_keys(steps: Sequence[_Step]) -> tuple[dict[str, dict[str, str]], list[str]]:
    """For each platform that is built: what all of its steps set alike. Then the other keys."""
    agreed, varying = {}, set[str]()
    for platform in _RUNNERS:
        if tables := [step.keys_on(platform) for step in steps if platform in step.platforms]:
            agreed[platform] = {
                key: text
                for key, text in tables[0].items()
                if "${{" not in text and all(each.get(key) == text for each in tables)
            }
            varying |= {key for each in tables for key in each} - agreed[platform].keys()
    return agreed, sorted(varying)


def _read_workflows(root: Path) -> tuple[list[_Step], list[str]]:
    steps: list[_Step] = []
    notes = []
    for path in sorted(each for each in root.glob(".github/workflows/*.y*ml") if each.is_file()):
        try:
            # Every value stays the text that a runner would set.
            steps += _steps_in(yaml.load(read_text(path), yaml.BaseLoader))
        except (yaml.YAMLError, BadInputError):
            notes.append(f"{path.name} is not YAML, so its CIBW_ variables were not read.")
    return steps, notes


def _steps_in(workflow: object) -> Iterator[_Step]:
    def part(node: object, key: str, kind: type) -> Any:
        return node[key] if isinstance(node, dict) and isinstance(node.get(key), kind) else kind()

    for job in part(workflow, "jobs", dict).values():
        runner = part(job, "runs-on", str).lower()
        platforms = tuple(name for name, start in _RUNNERS.items() if runner.startswith(start)) or tuple(_RUNNERS)
        for step in part(job, "steps", list):
            if _RUNS_CIBUILDWHEEL.search(f"{part(step, 'uses', str)}\n{part(step, 'run', str)}"):
                env = part(workflow, "env", dict) | part(job, "env", dict) | part(step, "env", dict)
                own = {name: str(text).strip() for name, text in env.items() if name.startswith("CIBW_")}
                yield _Step(platforms=platforms, variables=own)


def _keys_for(project: Project, target: Target, left: set[str]) -> dict[str, Any]:
    """Adds to `left` what has no key here."""
    config = inherit_config(project, target, RUNNING_PYTHON)
    keys = {name.replace("_", "-"): value for name in _SAME_KEYS if (value := getattr(config, name))}
    # wheelyard's own `environment` is read by no shell.
    literal = {
        each.name: "".join(shlex.split(each.value)) for each in config.assignments if not {*"$`"} & {*each.value}
    }
    left |= {f"environment.{each.name}" for each in config.assignments if each.name not in literal}
    image = read_table(project, target, RUNNING_PYTHON).value(image_option(target))
    floor = floor_of_image(image or "", target)
    left |= {key for key in config.not_honoured if key not in map(image_option, TARGETS)}
    left |= {image_option(target)} if image and not floor else set()
    return keys | ({"environment": literal} if literal else {}) | ({"glibc": dotted(floor)} if floor else {})


def _with_overrides(keys: Mapping[Target, Mapping[str, Any]]) -> dict[str, Any]:
    first = next(iter(keys.values()))
    common = {key: value for key, value in first.items() if all(each.get(key) == value for each in keys.values())}
    overrides: list[dict[str, Any]] = []
    for target, each in keys.items():
        if own := {key: value for key, value in each.items() if key not in common}:
            same = next((other for other in overrides if other == {"targets": other["targets"], **own}), None)
            same["targets"].append(target.name) if same else overrides.append({"targets": [target.name], **own})
    for override in overrides:
        override["targets"] = _with_patterns(override["targets"])
    return common | ({"overrides": overrides} if overrides else {})


def _with_patterns(names: Sequence[str]) -> list[str]:
    """`macos-*` in place of all the targets that it matches."""
    patterns = {name: f"{name.partition('-')[0]}-*" for name in names}
    whole = {text for text in patterns.values() if all(each.name in names for each in find_targets([text]))}
    return list(dict.fromkeys(text if text in whole else name for name, text in patterns.items()))


def _built_pythons(project: Project, targets: Sequence[Target]) -> list[str]:
    return [
        str(python)
        for python in supported_pythons(project.setting("project", "requires-python"))
        if any(not read_table(project, target, python).left_out_by for target in targets)
    ]
