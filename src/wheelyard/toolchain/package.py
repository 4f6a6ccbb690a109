"""A native library that a build is given, wherever it comes from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class NativePackage:
    # With the name, version and qualifiers, it makes the package's purl.
    origin: Literal["conan", "conda", "pypi", "cargo"]
    name: str
    version: str
    qualifiers: Mapping[str, str] = field(default_factory=dict)
    # The one library of it that this stands for, where a package has several, like libgomp in GCC's.
    part: str | None = None
    # As its own package manager names it, for the report.
    reference: str
    licenses: tuple[str, ...]
    # The licences' texts are in its `licenses`.
    prefix: Path
    library_folders: tuple[Path, ...] = ()
    include_folders: tuple[Path, ...] = ()
