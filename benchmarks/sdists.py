"""The corpus of other people's projects."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from pathlib import Path

from wheelyard.errors import CheckFailedError
from wheelyard.progress import Progress
from wheelyard.resolver.configured import configured_indexes


@dataclass(frozen=True, kw_only=True)
class Sdist:
    name: str
    version: str
    sha256: str
    backend: str
    language: str
    smoke: str

    def download(self) -> Path:
        """From the user's index, into the cache."""
        for file, index in configured_indexes(Progress()).files(self.name).items():
            if file.sha256 == self.sha256:
                return index.download(file)
        raise CheckFailedError(f"No configured index has the pinned sdist of {self.name} {self.version}.")


_TABLES = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text(encoding="utf-8"))
CORPUS = {name: Sdist(name=name, **table) for name, table in _TABLES.items()}
