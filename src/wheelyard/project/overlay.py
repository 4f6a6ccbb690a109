"""What is laid over a project's `[tool.wheelyard]`: a config file, the overrides that select a job, and flags."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelyard.config import SELECTING_KEYS, parse_table, read_pyproject
from wheelyard.errors import BadInputError
from wheelyard.platforms.interpreter import Interpreter, find_pythons
from wheelyard.platforms.targets import Target, find_targets

Table = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Overlay:
    file: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    config_settings: Mapping[str, str | tuple[str, ...] | list[str]] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        file: str | Path | None,
        environment: Mapping[str, str] | None,
        config_settings: Mapping[str, str | tuple[str, ...] | list[str]] | None,
        libraries: Iterable[str],
    ) -> Overlay:
        texts = [libraries] if isinstance(libraries, str) else libraries
        overlay = cls(
            file=None if file is None else Path(file),
            environment=environment or {},
            config_settings=config_settings or {},
            libraries=tuple(texts),
        )
        parse_table(overlay.with_flags({}), "The command line: config")
        return overlay

    def with_file(self, table: Table) -> Table:
        if self.file is None:
            return table
        if not self.file.is_file():
            raise BadInputError(
                f"{self.file} is not a file.", "Give --config a TOML file with [tool.wheelyard]'s keys."
            )
        own = read_pyproject(self.file)
        # People copy the table with its heading.
        if isinstance(tools := own.get("tool"), dict) and "wheelyard" in tools:
            own = tools["wheelyard"]
        where = f"{self.file}: config"
        parse_table(merged({"cuda": table.get("cuda", {})}, own) if isinstance(own, dict) else own, where)
        for each in (own, *own.get("overrides", ())):
            if "recipes" in (conan := each.get("conan", {})):
                conan["recipes"] = [_beside(self.file, name) for name in _listed(conan["recipes"])]
        return merged(table, own)

    def with_flags(self, table: Table) -> Table:
        settings = {
            key: value if isinstance(value, str) else list(value) for key, value in self.config_settings.items()
        }
        flags: dict[str, Any] = {"environment": dict(self.environment), "config-settings": settings}
        flags["libraries"] = self.libraries and [*_listed(table.get("libraries", [])), *self.libraries]
        return merged(table, {key: value for key, value in flags.items() if value})


def merged(under: Table, over: Table) -> dict[str, Any]:
    """Tables are merged, and overrides follow each other. Any other value replaces."""
    result = dict(under)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(under.get(key), dict):
            result[key] = merged(under[key], value)
        else:
            result[key] = [*under[key], *value] if key == "overrides" and isinstance(under.get(key), list) else value
    return result


def with_overrides(table: Table, target: Target, python: Interpreter) -> Table:
    for override in _listed(table.get("overrides", [])):
        targets, pythons = (_listed(override.get(key, [])) for key in SELECTING_KEYS)
        if (not targets or target in find_targets(targets)) and (not pythons or python in find_pythons(pythons)):
            table = merged(table, {key: value for key, value in override.items() if key not in SELECTING_KEYS})
    return table


def _beside(file: Path, name: str) -> str:
    """An sdist has no room for recipes, so they may lie beside the config file."""
    return str((file.parent / name).resolve()) if (file.parent / name).exists() else name


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
