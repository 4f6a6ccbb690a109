"""Reading `[tool.cibuildwheel]` as cibuildwheel documents it. It has no public way to ask."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any, TypeVar

from wheelyard.config import read_pyproject
from wheelyard.errors import BadInputError
from wheelyard.installation import require_build_extra
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.project.model import Project

Item = TypeVar("Item")

_STRUCTURE = {"linux", "macos", "windows", "android", "ios", "pyodide", "overrides", "select", "inherit"}
_RULES = ("none", "append", "prepend")
# cibuildwheel 4 has no 3.13t. A table that was written for cibuildwheel 3 may ask for it with this group.
_FREE_THREADING = "cpython-freethreading"
# The first pattern that an identifier matches gives the group that must be in `enable`.
_GROUPS = (
    *(("pp3?-*", "pypy-eol"), ("pp310-*", "pypy-eol"), ("pp*", "pypy"), ("gp*", "graalpy")),
    *(("cp312-pyodide_*", "pyodide-eol"), ("cp316*", "cpython-prerelease"), ("cp313t-*", _FREE_THREADING)),
)


@dataclass(frozen=True, kw_only=True)
class Layer:
    where: str
    options: Mapping[str, Any]
    inherit: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Table:
    """What applies to one build."""

    identifier: str
    # Weakest first.
    layers: tuple[Layer, ...]

    @property
    def keys(self) -> set[str]:
        return {key for layer in self.layers for key in layer.options} - _STRUCTURE

    def items(self, key: str, parse: Callable[[object], list[Item]]) -> list[Item]:
        """The key's value, after each layer has replaced it or added to it."""
        items: list[Item] = []
        for layer in self.layers:
            if key in layer.options:
                own, rule = _parsed(layer.where, key, layer.options[key], parse), layer.inherit.get(key)
                items = items + own if rule == "append" else own + items if rule == "prepend" else own
        return items

    def value(self, key: str) -> Any:
        """The strongest layer's, as it is written; None if none has the key."""
        return next((layer.options[key] for layer in reversed(self.layers) if key in layer.options), None)

    def command(self, key: str) -> str:
        return " && ".join(each.strip() for each in self.items(key, texts))

    def with_variables(self, platform: str) -> Table:
        """With the CIBW_ variables on top, as cibuildwheel itself reads it."""
        options = {
            name.removeprefix("CIBW_").lower().replace("_", "-"): value
            for name, value in os.environ.items()
            if name.startswith("CIBW_")
        }
        general = _layer("the environment: CIBW", options)

        def of_platform(given: Mapping[str, Any]) -> dict[str, Any]:
            ending = f"-{platform}"
            return {key.removesuffix(ending): value for key, value in given.items() if key.endswith(ending)}

        own = replace(general, options=of_platform(options), inherit=of_platform(general.inherit))
        return replace(self, layers=(*self.layers, general, own))

    def matches(self, key: str) -> bool:
        return any(fnmatch(self.identifier, pattern) for pattern in self.items(key, _patterns))

    @property
    def left_out_by(self) -> str | None:
        if self.items("build", _patterns) and not self.matches("build"):
            return "build"
        return "skip" if self.matches("skip") else None if self.is_enabled else "enable"

    @property
    def is_enabled(self) -> bool:
        group = next((group for pattern, group in _GROUPS if fnmatch(self.identifier, pattern)), None)
        if group == _FREE_THREADING and (not self.layers or self.value("free-threaded-support") is True):
            return True
        if group is None:
            return True
        enabled = self.items("enable", words)
        return group in enabled or ("all" in enabled and group != _FREE_THREADING)


def build_identifier(target: Target, python: Interpreter) -> str:
    """As in cp311-manylinux_aarch64."""
    return f"{python.abi}-{target.family_tag}"


def image_option(target: Target) -> str:
    return f"{target.family_tag.replace('_', '-', 1)}-image"


def read_table(project: Project, target: Target, python: Interpreter) -> Table:
    identifier, platform = build_identifier(target, python), target.system.label
    files = (project.folder / name for name in ("cibuildwheel.toml", ".cibuildwheel.toml"))
    file = next((path for path in files if path.is_file()), None)
    tools = (read_pyproject(file) if file else project.pyproject).get("tool", {})
    where = f"{project.source / (file.name if file else 'pyproject.toml')}: tool.cibuildwheel"
    if not isinstance(tools, dict):
        raise BadInputError(f"{where.removesuffix('.cibuildwheel')} must be a table.")
    if "cibuildwheel" not in tools:
        return Table(identifier=identifier, layers=())
    require_build_extra()
    top = _layer(where, tools["cibuildwheel"])
    layers = [top, _layer(f"{where}.{platform}", top.options.get(platform, {}))]
    overrides = top.options.get("overrides", [])
    if not isinstance(overrides, list):
        raise BadInputError(f"{where}.overrides must be a list.", "Start each with [[tool.cibuildwheel.overrides]].")
    for number, options in enumerate(overrides):
        override = _layer(f"{where}.overrides[{number}]", options)
        if not override.options.get("select"):
            raise BadInputError(f"{override.where} lacks the key 'select'.", 'Add one, like select = "*-win_amd64".')
        if Table(identifier=identifier, layers=(override,)).matches("select"):
            # Builds are chosen before any override applies.
            kept = {key: value for key, value in options.items() if key not in ("build", "skip", "archs", "enable")}
            layers.append(_layer(override.where, kept))
    return Table(identifier=identifier, layers=tuple(layers))


def texts(value: object) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("Give a text in quotes, or a list of them.")
    return [item for item in items if item.strip()]


def words(value: object) -> list[str]:
    return " ".join(texts(value)).split()


def _patterns(value: object) -> list[str]:
    # Imported here, so that an install without the build extra can still explain itself.
    import bracex

    try:
        return [pattern for word in words(value) for pattern in bracex.expand(word)]
    except bracex.ExpansionLimitException as error:
        raise ValueError("Its braces make over 1000 patterns: use * instead.") from error


def _layer(where: str, options: object) -> Layer:
    if not isinstance(options, dict):
        raise BadInputError(f"{where} must be a table, not {options!r}.")
    rules = _parsed(where, "inherit", options.get("inherit", {}), _inherit_rules)
    return Layer(where=where, options=options, inherit=dict(rules))


def _inherit_rules(value: object) -> list[tuple[str, str]]:
    if isinstance(value, str):
        pairs = (each.partition(":") for each in value.split(";") if each.strip())
        value = {key.strip(): rule.strip() or "append" for key, _, rule in pairs}
    if not isinstance(value, dict) or any(rule not in _RULES for rule in value.values()):
        raise ValueError(f"Give each key one of: {', '.join(_RULES)}.")
    return list(value.items())


def _parsed(where: str, key: str, value: object, parse: Callable[[object], list[Item]]) -> list[Item]:
    try:
        return parse(value)
    except ValueError as error:
        raise BadInputError(f"{where}.{key} cannot be {value!r}.", str(error)) from error
