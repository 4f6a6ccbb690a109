"""cibuildwheel's `environment`: shell assignments, whose values are known only as a command starts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.config import Config
from wheelyard.workspace import Workspace

_FORM = 'Write NAME="value" for each variable, with its quotes closed, or a table of texts.'


@dataclass(frozen=True, kw_only=True)
class Assignment:
    name: str
    # As a shell reads it, with its quotes.
    value: str


@dataclass(frozen=True, kw_only=True)
class InheritingConfig(Config):
    """A config with what no key of `[tool.wheelyard]` can say."""

    assignments: tuple[Assignment, ...] = ()


def assignments_of(config: Config) -> Sequence[Assignment]:
    return config.assignments if isinstance(config, InheritingConfig) else ()


def parse_assignments(value: object) -> list[Assignment]:
    # Imported here, so that an install without the build extra can still explain itself.
    import bashlex

    if isinstance(value, dict) and all(isinstance(each, str | int | float) for each in value.values()):
        value = " ".join(f'{name}="{each}"' for name, each in value.items())
    if not isinstance(value, str):
        raise ValueError(_FORM)
    try:
        commands = bashlex.parse(value.strip()) if value.strip() else []
    except Exception as error:  # bashlex has no one class for what it cannot read.
        raise ValueError(_FORM) from error
    if any(command.kind != "command" for command in commands):
        raise ValueError(_FORM)
    pairs = [value.strip()[slice(*word.pos)].partition("=") for command in commands for word in command.parts]
    if not all(equals and name.isascii() and name.isidentifier() for name, equals, _ in pairs):
        raise ValueError(_FORM)
    return [Assignment(name=name, value=text) for name, _, text in pairs]


def expand_assignments(workspace: Workspace, config: Config, env: Mapping[str, str], cwd: Path) -> dict[str, str]:
    """The assigned variables. Each value sees `env` and the assignments before it."""
    assignments = assignments_of(config)
    if not assignments:
        return {}
    names = list(dict.fromkeys(each.name for each in assignments))
    # Through a file, as output is logged and a value may be a secret.
    answer = workspace.root / "assigned"
    references = " ".join(f'"${name}"' for name in names)
    script = [*(f"{each.name}={each.value}" for each in assignments), f"printf '%s\\0' {references} >\"$1\""]
    try:
        workspace.run(["/bin/sh", "-aec", "\n".join(script), "environment", answer], env=env, cwd=cwd)
        return dict(zip(names, map(os.fsdecode, answer.read_bytes().split(b"\0")[:-1]), strict=True))
    finally:
        answer.unlink(missing_ok=True)
