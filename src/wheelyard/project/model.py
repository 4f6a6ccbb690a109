"""A project to build: where it is, and what its pyproject.toml says."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from email.parser import Parser
from pathlib import Path
from typing import Any

from wheelyard.cache import Cache
from wheelyard.config import Config, parse_config, read_pyproject
from wheelyard.errors import BadInputError
from wheelyard.files import read_text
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
def open_project(source: str | Path) -> Iterator[Project]:
    source = Path(source).resolve()
    if source.is_dir():
        yield _read_project(source, source)
    elif source.is_file() and source.name in ("pyproject.toml", "setup.py"):
        yield _read_project(source.parent, source.parent)
    elif source.is_file():
        with tempfile.TemporaryDirectory(prefix="wheelyard-sdist-") as scratch:
            yield _read_project(source, unpack_sdist(source, Path(scratch)))
    else:
        raise BadInputError(f"{source} does not exist.", "Give a project's folder or its sdist.")


def _read_project(source: Path, folder: Path) -> Project:
    path = folder / "pyproject.toml"
    if not path.is_file() and not (folder / "setup.py").is_file():
        raise BadInputError(
            f"{source} has neither a pyproject.toml nor a setup.py.", "Give a project's folder or its sdist."
        )
    pyproject = read_pyproject(path) if path.is_file() else {}
    config = parse_config(pyproject, source / path.name)
    for key, names in (("test-sources", config.test_sources), ("conan.recipes", config.conan.recipes)):
        for name in names:
            if not (folder / name).exists():
                raise BadInputError(
                    f"{source / path.name}: tool.wheelyard.{key} names {name!r}, which does not exist.",
                    "Give a path from the project's folder.",
                )
    variants = read_variants(config.cuda, f"{source / path.name}: tool.wheelyard")
    return Project(source=source, folder=folder, pyproject=pyproject, config=config, variants=variants)
