"""One wheel to build, with its config resolved."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.config import BuilderName, Config
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.project.variants import Variant
from wheelyard.resolver.requirements import name_required_by
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """One of cibuildwheel's `environment`, whose value is known only as a command starts."""

    name: str
    # As a shell reads it, with its quotes.
    value: str


@dataclass(frozen=True, kw_only=True)
class JobConfig(Config):
    """The config for one target, Python and variant, with what it inherits from cibuildwheel's."""

    assignments: tuple[Assignment, ...] = ()
    # The keys of [tool.cibuildwheel] that it goes without.
    not_honoured: tuple[str, ...] = ()
    # The commands that are cibuildwheel's, by their keys.
    inherited: tuple[str, ...] = ()
    # A variant's.
    build_requires: tuple[str, ...] = ()

    def over_build_requirements(self, projects: Collection[str]) -> set[str]:
        """The project's build requirements, with the job's own in place of those of the same name."""
        own = set(map(name_required_by, self.build_requires))
        return {*self.build_requires, *(text for text in projects if name_required_by(text) not in own)}

    @property
    def variable_names(self) -> set[str]:
        return {*self.environment, *(each.name for each in self.assignments)}

    @property
    def runs_own_commands(self) -> bool:
        """They may fetch or read anything."""
        return bool(self.before_all or self.before_build) or any(
            "$(" in each.value or "`" in each.value for each in self.assignments
        )

    def assigned(self, workspace: Workspace, env: Mapping[str, str], cwd: Path) -> dict[str, str]:
        """The variables of its assignments. Each value sees `env` and the assignments before it."""
        if not self.assignments:
            return {}
        names = list(dict.fromkeys(each.name for each in self.assignments))
        # Through a file, as output is logged and a value may be a secret.
        answer = workspace.root / "assigned"
        references = " ".join(f'"${name}"' for name in names)
        script = [*(f"{each.name}={each.value}" for each in self.assignments), f"printf '%s\\0' {references} >\"$1\""]
        try:
            workspace.run(["/bin/sh", "-aec", "\n".join(script), "environment", answer], env=env, cwd=cwd)
            return dict(zip(names, map(os.fsdecode, answer.read_bytes().split(b"\0")[:-1]), strict=True))
        finally:
            answer.unlink(missing_ok=True)


@dataclass(frozen=True, kw_only=True)
class Job:
    label: str
    target: Target
    builder: BuilderName
    # The one to compile against; None for a wheel that does not use Python's C API.
    python: Interpreter | None
    # The wheel is tested on the first of these that the target has.
    test_pythons: tuple[Interpreter, ...]
    config: JobConfig
    # With `*` for what only the build can tell.
    file_name: str
    variant: Variant | None = None
    # The label of the CPU job whose wheel a variant is split on.
    base: str | None = None
    # For a CPU job: the variants, of every target, whose parts its wheel offers as extras.
    offered: tuple[Variant, ...] = ()
    # The setting that gave the target its floor, in words.
    floor_origin: str | None = None

    @property
    def python_version(self) -> str | None:
        """As results and reports have it."""
        return str(self.python) if self.python else None
