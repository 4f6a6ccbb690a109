"""A project to build: where it is, and what its pyproject.toml says."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from email.parser import Parser
from pathlib import Path
from typing import Any

from wheelyard.cache import Cache
from wheelyard.config import Config, parse_config, parse_table, read_pyproject
from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.project.overlay import Overlay, with_overrides
from wheelyard.project.sources.listing import SourceTree, list_sources
from wheelyard.project.sources.sdist import unpack_sdist
from wheelyard.project.variants import Variant, read_variants


@dataclass(frozen=True, kw_only=True)
class Project:
    # What the user named: a folder or an sdist.
    source: Path
    folder: Path
    pyproject: Mapping[str, Any]
    config: Config
    variants: tuple[Variant, ...]
    # What builds write besides wheels. It is no source, even in the project's folder.
    written: tuple[Path, ...] = ()
    overlay: Overlay = field(default_factory=Overlay)
    # [tool.wheelyard] with the config file over it, before overrides and flags.
    table: Mapping[str, Any] = field(default_factory=dict)

    def for_job(self, target: Target, python: Interpreter) -> Project:
        """With the overrides that select the job."""
        if "overrides" not in self.table:
            return self
        return self.with_table(with_overrides(self.table, target, python))

    def with_table(self, table: Mapping[str, Any]) -> Project:
        files = " and ".join(map(str, filter(None, [self.source / "pyproject.toml", self.overlay.file])))
        table, where = self.overlay.with_flags(table), f"{files}: tool.wheelyard"
        config = parse_table(table, where)
        for key, names in (("test-sources", config.test_sources), ("conan.recipes", config.conan.recipes)):
            for name in (name for name in names if not (self.folder / name).exists()):
                raise BadInputError(
                    f"{where}.{key} names {name!r}, which does not exist.", "Give a path from the project's folder."
                )
        tools = {**self.pyproject.get("tool", {}), **({"wheelyard": table} if table else {})}
        pyproject = {**self.pyproject, "tool": tools} if table else self.pyproject
        return replace(self, pyproject=pyproject, config=config, variants=read_variants(config.cuda, where))

    @property
    def build_requirements(self) -> set[str]:
        requirements = self.setting("build-system", "requires")
        return set(map(str, requirements)) if isinstance(requirements, list) else {"setuptools>=40.8.0"}

    @property
    def uses_scikit_build(self) -> bool:
        return self.setting("build-system", "build-backend") == "scikit_build_core.build"

    def list_sources(self, output: Path) -> SourceTree:
        leave_out = [Cache.from_environment().root, *self.written]
        return list_sources(self.folder, is_sdist=self.source != self.folder, output=output, leave_out=leave_out)

    def declared(self, key: str) -> str | None:
        """The `name` or `version`, where it is known without building."""
        if isinstance(value := self.setting("project", key), str):
            return value
        metadata = self.folder / "PKG-INFO"
        return Parser().parsestr(read_text(metadata), headersonly=True)[key] if metadata.is_file() else None

    def setting(self, *keys: str) -> object:
        value: object = self.pyproject
        for key in keys:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value


@contextmanager
def open_project(source: str | Path, overlay: Overlay | None = None) -> Iterator[Project]:
    source, overlay = Path(source).resolve(), overlay or Overlay()
    if source.is_dir():
        yield _read_project(source, source, overlay)
    elif source.is_file() and source.name in ("pyproject.toml", "setup.py"):
        yield _read_project(source.parent, source.parent, overlay)
    elif source.is_file():
        with tempfile.TemporaryDirectory(prefix="wheelyard-sdist-") as scratch:
            yield _read_project(source, unpack_sdist(source, Path(scratch)), overlay)
    else:
        raise BadInputError(f"{source} does not exist.", "Give a project's folder or its sdist.")


def _read_project(source: Path, folder: Path, overlay: Overlay) -> Project:
    path = folder / "pyproject.toml"
    if not path.is_file() and not (folder / "setup.py").is_file():
        raise BadInputError(
            f"{source} has neither a pyproject.toml nor a setup.py.", "Give a project's folder or its sdist."
        )
    pyproject = read_pyproject(path) if path.is_file() else {}
    config = parse_config(pyproject, source / path.name)
    table = overlay.with_file(pyproject.get("tool", {}).get("wheelyard", {}))
    own = Project(
        source=source, folder=folder, pyproject=pyproject, config=config, variants=(), overlay=overlay, table=table
    )
    return own.with_table(table)
