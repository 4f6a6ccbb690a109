"""The corpus of other people's projects."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    # Python that must run without an error.
    smoke: str
    # For --config.
    config: str = ""
    # The arguments of pytest that run its own tests on Linux. The sdist's `tests` folder is there.
    suite: str | None = None
    # The only ones to try.
    targets: Sequence[str] = ()
    # The target that takes the place of Arm, where the mirror lacks a library for that.
    linux: str | None = None
    # The name under which its wheels are published, and the differences from them that are no fault of the build.
    published: str | None = None
    accept: Sequence[str] = ()
    # Why the build fails for a target, where the error does not say.
    causes: Mapping[str, str] = field(default_factory=dict)

    def download(self) -> Path:
        return download_pinned(self.name, self.version, self.sha256)


def download_pinned(name: str, version: str, sha256: str) -> Path:
    """From the user's index, into the cache."""
    for file, index in configured_indexes(Progress()).files(name).items():
        if file.sha256 == sha256:
            return index.download(file)
    raise CheckFailedError(f"No configured index has the file of {name} {version} with the SHA-256 {sha256}.")


def _read(name: str) -> dict[str, Sdist]:
    tables = tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    return {name: Sdist(name=name, **table) for name, table in tables.items()}


CORPUS, POPULAR = _read("corpus.toml"), _read("popular.toml")
