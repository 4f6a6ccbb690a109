"""What a project's own cibuildwheel config says for one build. cibuildwheel has no public way to ask."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

from wheelyard.config import read_pyproject
from wheelyard.errors import BadInputError
from wheelyard.pipeline.plan import Job
from wheelyard.project.cibw.table import PLATFORMS, build_identifier
from wheelyard.project.model import Project


@dataclass(frozen=True, kw_only=True)
class OwnConfig:
    # cibuildwheel's names for the build, as in cp311-manylinux_aarch64, and for its system.
    identifier: str
    platform: str
    python: str
    # Weakest first.
    layers: tuple[Mapping[str, Any], ...]

    def value(self, option: str) -> Any:
        return next((layer[option] for layer in reversed(self.layers) if option in layer), None)

    def command(self, option: str) -> str:
        parts: list[str] = []
        for layer in self.layers:
            if option in layer:
                own = _listed(layer[option])
                rule = layer["inherit"].get(option) if isinstance(layer.get("inherit"), Mapping) else None
                parts = parts + own if rule == "append" else own + parts if rule == "prepend" else own
        return " && ".join(filter(None, parts))

    @property
    def skips_tests(self) -> bool:
        return _selects(self.value("test-skip"), self.identifier)


def read_own_config(project: Project, job: Job) -> OwnConfig:
    target, python = job.target, job.python or job.test_pythons[0]
    platform, identifier = PLATFORMS[target.system], build_identifier(target, python)
    files = (project.folder / name for name in ("cibuildwheel.toml", ".cibuildwheel.toml"))
    document = next((read_pyproject(path) for path in files if path.is_file()), project.pyproject)
    try:
        table = document.get("tool", {}).get("cibuildwheel", {})
        overrides = [each for each in table.get("overrides", ()) if _selects(each.get("select"), identifier)]
        layers = tuple(map(dict, (table, table.get(platform, {}), *overrides, *_variable_layers(platform))))
    except (AttributeError, TypeError, ValueError) as error:
        raise BadInputError(
            f"{project.source}: tool.cibuildwheel is not laid out as cibuildwheel expects.",
            f"It and its `{platform}` are tables, and its `overrides` is a list of tables.",
        ) from error
    return OwnConfig(identifier=identifier, platform=platform, python=python, layers=layers)


def _variable_layers(platform: str) -> Iterator[dict[str, str]]:
    options = {
        name.removeprefix("CIBW_").lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.startswith("CIBW_")
    }
    yield options
    yield {name.removesuffix(f"-{platform}"): value for name, value in options.items() if name.endswith(f"-{platform}")}


def _listed(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list) else [str(value)] if value else []


def _selects(patterns: object, identifier: str) -> bool:
    # Imported here, so that an install without the build extra can still explain itself.
    import bracex

    words = " ".join(_listed(patterns)).split()
    return any(fnmatch(identifier, pattern) for word in words for pattern in bracex.expand(word))
