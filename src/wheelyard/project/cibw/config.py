"""A job's config: `[tool.wheelyard]` laid over `[tool.cibuildwheel]`, key by key."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.installation import require_build_extra
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.project.cibw.repair import read_repair_command
from wheelyard.project.cibw.table import Table, read_table, texts, words
from wheelyard.project.job import Assignment, JobConfig
from wheelyard.project.model import Project

_ASSIGNMENTS_FORM = 'Write NAME="value" for each variable, with its quotes closed, or a table of texts.'
_HONOURED = {
    *("build", "skip", "archs", "enable", "free-threaded-support"),
    *("environment", "config-settings", "before-all", "before-build", "before-test"),
    *("test-command", "test-requires", "test-extras", "test-groups", "test-sources", "test-skip"),
}
# The table's values are for the target's own machine, and would undo the cross toolchain.
_TOOLCHAIN_VARIABLES = {
    *("CC", "CXX", "FC", "AR", "RANLIB", "LDSHARED"),
    *("CMAKE_GENERATOR", "CMAKE_GENERATOR_PLATFORM", "CMAKE_GENERATOR_TOOLSET"),
}


def inherit_config(project: Project, target: Target, python: Interpreter) -> JobConfig:
    table, config = read_table(project, target, python), JobConfig(**vars(project.config))
    ignored = table.keys - _HONOURED
    if table.layers:
        assignments = [each for each in table.items("environment", _assignments) if each.name not in config.environment]
        ignored |= {f"environment.{each.name}" for each in assignments if each.name in _TOOLCHAIN_VARIABLES}
        config = replace(
            config,
            assignments=tuple(each for each in assignments if each.name not in _TOOLCHAIN_VARIABLES),
            config_settings={**dict(table.items("config-settings", _config_settings)), **config.config_settings},
        )
        if config.before_build is None:
            config = replace(config, before_build=table.command("before-build") or None)
        if config.before_all is None and (command := table.command("before-all")):
            config = replace(config, before_all=command, inherited=("before-all",))
        config = _with_tests(project, config, table, ignored)
        repair = read_repair_command(table)
        ignored -= {"repair-wheel-command"} if repair.only_excludes else set()
        if project.setting("tool", "wheelyard", "repair-exclude") is None:
            config = replace(config, repair_exclude=repair.excluded)
        if repair.excluded and "repair-wheel-command" in ignored:
            ignored ^= {"repair-wheel-command", "repair-wheel-command (all but its exclusions)"}
    requires = (*config.test_requires, *_group_requirements(project, config.test_groups))
    return replace(config, test_requires=requires, not_honoured=tuple(sorted(ignored)))


def _with_tests(project: Project, config: JobConfig, table: Table, ignored: set[str]) -> JobConfig:
    def is_open(key: str) -> bool:
        return project.setting("tool", "wheelyard", key) is None

    if config.test_command is None and not table.matches("test-skip"):
        config = replace(config, test_command=table.command("test-command") or None)
        if config.before_test is None and (command := table.command("before-test")):
            config = replace(config, before_test=command, inherited=(*config.inherited, "before-test"))
    if not config.test_command:
        return config
    if is_open("test-requires"):
        wanted = _with_files_read(project.folder, table.items("test-requires", _shell_words))
        ignored |= {f"test-requires ({each})" for each in wanted if not _is_requirement(each)}
        config = replace(config, test_requires=tuple(filter(_is_requirement, wanted)))
    if is_open("test-extras"):
        extras = ",".join(table.items("test-extras", texts)).replace(",", " ").split()
        config = replace(config, test_extras=tuple(extras))
    if is_open("test-groups"):
        config = replace(config, test_groups=tuple(table.items("test-groups", words)))
    if is_open("test-sources"):
        # An sdist often lacks them, and must still build.
        names = table.items("test-sources", _shell_words)
        present = tuple(name for name in names if _is_inside(project.folder, name))
        ignored |= {f"test-sources ({name})" for name in names if name not in present}
        config = replace(config, test_sources=present)
    return config


def _assignments(value: object) -> list[Assignment]:
    # Imported here, so that an install without the build extra can still explain itself.
    import bashlex

    if isinstance(value, dict) and all(isinstance(each, str | int | float) for each in value.values()):
        value = " ".join(f'{name}="{each}"' for name, each in value.items())
    if not isinstance(value, str):
        raise ValueError(_ASSIGNMENTS_FORM)
    try:
        commands = bashlex.parse(value.strip()) if value.strip() else []
    except Exception as error:  # bashlex has no one class for what it cannot read.
        raise ValueError(_ASSIGNMENTS_FORM) from error
    if any(command.kind != "command" for command in commands):
        raise ValueError(_ASSIGNMENTS_FORM)
    pairs = [value.strip()[slice(*word.pos)].partition("=") for command in commands for word in command.parts]
    if not all(equals and name.isascii() and name.isidentifier() for name, equals, _ in pairs):
        raise ValueError(_ASSIGNMENTS_FORM)
    return [Assignment(name=name, value=text) for name, _, text in pairs]


def _shell_words(value: object) -> list[str]:
    return shlex.split(value) if isinstance(value, str) else texts(value)


def _config_settings(value: object) -> list[tuple[str, str | tuple[str, ...]]]:
    if isinstance(value, str):
        pairs = [word.partition("=")[::2] for word in shlex.split(value)]
    elif isinstance(value, dict) and not any(isinstance(each, dict) for each in value.values()):
        pairs = [
            (key, str(item)) for key, each in value.items() for item in (each if isinstance(each, list) else [each])
        ]
    else:
        raise ValueError('Give a table, with keys that have dots in quotes, as in "cmake.build-type" = "Release".')
    grouped = {key: tuple(item for other, item in pairs if other == key) for key, _ in pairs}
    return [(key, items[0] if len(items) == 1 else items) for key, items in grouped.items()]


def _with_files_read(folder: Path, items: Sequence[str]) -> list[str]:
    """With the lines of each `-r FILE` in its place."""
    wanted, rest = [], iter(items)
    for item in rest:
        if not item.startswith(("-r", "--requirement")):
            wanted.append(item)
            continue
        name = item.removeprefix("--requirement").removeprefix("-r").lstrip("= ") or next(rest, "")
        name = re.sub(r"^\{(project|package)\}/", "", name)
        if _is_inside(folder, name) and (folder / name).is_file():
            lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in read_text(folder / name).splitlines())
            wanted += filter(None, lines)
        else:
            wanted.append(f"-r {name}")
    return wanted


def _is_inside(folder: Path, name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts and (folder / name).exists()


def _is_requirement(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True


def _group_requirements(project: Project, groups: Sequence[str]) -> tuple[str, ...]:
    if not groups:
        return ()
    require_build_extra()
    import dependency_groups

    try:
        return dependency_groups.resolve(project.pyproject.get("dependency-groups", {}), *groups)
    except (LookupError, TypeError, ValueError) as error:
        raise BadInputError(
            f"{project.source}: test-groups cannot be resolved: {error}.",
            "Name groups of [dependency-groups], each a list of requirements.",
        ) from error
