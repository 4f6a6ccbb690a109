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
        return download_pinned(self.name, self.version, self.sha256)


def download_pinned(name: str, version: str, sha256: str) -> Path:
    """From the user's index, into the cache."""
    for file, index in configured_indexes(Progress()).files(name).items():
        if file.sha256 == sha256:
            return index.download(file)
    raise CheckFailedError(f"No configured index has the file of {name} {version} with the SHA-256 {sha256}.")


_TABLES = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text(encoding="utf-8"))
CORPUS = {name: Sdist(name=name, **table) for name, table in _TABLES.items()}
