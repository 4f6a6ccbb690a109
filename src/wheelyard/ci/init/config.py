"""A starting `[tool.wheelyard]`, guessed from a project's files."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from wheelyard.ci.init.published import Published
from wheelyard.ci.init.variables import carry_variables
from wheelyard.platforms.interpreter import supported_pythons
from wheelyard.project.model import Project

_TEST_NAMES = ("test", "tests", "testing")


def starting_table(project: Project, root: Path, published: Published) -> tuple[str, list[str]]:
    """The table's text, and what to tell the user about it. `root` is the repository's."""
    lines, carried = ["[tool.wheelyard]"], carry_variables(project, root)
    if _sets_tests(carried.table):
        note = "The test settings are the workflows'."
    elif _sets_tests(project.setting("tool", "cibuildwheel")):
        note = "The test settings are left to [tool.cibuildwheel]."
        lines.append(f"# {note}")
    elif settings := _pytest_settings(project) or _import_settings(project):
        note = f"The test command is a guess: {settings['test-command']}"
        lines += [f"{key} = {_toml(value)}" for key, value in settings.items()]
    else:
        note = "No tests were found, so a wheel's binaries are only loaded. Set test-command to run more."
        lines.append('# test-command = "python -m pytest tests"')
    versions = supported_pythons(project.setting("project", "requires-python"))
    if published.targets:
        lines.append(f"targets = {_toml_list(published.targets)}")
    if "python" not in carried.table and published.pythons:
        lines.append(f"python = {_toml([*published.pythons])}")
    elif "python" not in carried.table:
        lines += [
            "# Without this, `wheelyard build` builds for the running Python alone.",
            f"# python = {_toml([*map(str, versions)])}",
        ]
    lines += _assignments({key: value for key, value in carried.table.items() if key != "overrides"})
    for override in carried.table.get("overrides", ()):
        lines += ["", "[[tool.wheelyard.overrides]]", *_assignments(override)]
    return "\n".join(lines) + "\n", [note, *carried.notes]


def _assignments(table: Mapping[str, Any]) -> list[str]:
    """With dotted keys, so that the lines stay under one heading."""
    lines = []
    for key, value in table.items():
        if isinstance(value, Mapping):
            lines += [
                f"{key}.{name if name.isidentifier() else _toml(name)} = {_toml(each)}" for name, each in value.items()
            ]
        else:
            lines.append(f"{key} = {_toml(value)}")
    return lines


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _toml_list(items: Sequence[str]) -> str:
    return "\n".join(["[", *(f"  {_toml(item)}," for item in items), "]"])


def _sets_tests(value: object) -> bool:
    """Also in a platform's table, or in an override."""
    if isinstance(value, Mapping):
        return any((key.startswith("test-") and key != "test-skip") or _sets_tests(each) for key, each in value.items())
    return isinstance(value, list) and any(map(_sets_tests, value))


def _pytest_settings(project: Project) -> dict[str, str | list[str]]:
    for name in _TEST_NAMES:
        if any(any((project.folder / name).rglob(pattern)) for pattern in ("test_*.py", "*_test.py")):
            break
    else:
        return {}
    grouped = [text for group in _TEST_NAMES for text in _dependency_group(project, group, ())]
    extras = [extra for extra in _TEST_NAMES if project.setting("project", "optional-dependencies", extra)]
    beside = [file for file in ("conftest.py", "pytest.ini") if (project.folder / file).is_file()]
    return {
        "test-command": f"python -m pytest {name}",
        "test-requires": list(dict.fromkeys(["pytest", *grouped])),
        **({"test-extras": extras} if extras else {}),
        "test-sources": [name, *beside],
    }


def _dependency_group(project: Project, name: str, within: tuple[str, ...]) -> list[str]:
    items = project.setting("dependency-groups", name)
    requirements = []
    for item in items if isinstance(items, list) and name not in within else []:
        if isinstance(item, Mapping):
            requirements += _dependency_group(project, str(item.get("include-group")), (*within, name))
        else:
            requirements.append(str(item))
    return requirements


def _import_settings(project: Project) -> dict[str, str | list[str]]:
    module = canonicalize_name(project.declared("name") or project.folder.name).replace("-", "_")
    places = (project.folder / parent / module / "__init__.py" for parent in (".", "src", "python"))
    if module.isidentifier() and any(place.is_file() for place in places):
        # cmd.exe knows only double quotes.
        return {"test-command": f'python -c "import {module}"'}
    return {}
