"""kit.json and results.json, as wheelyard reads them. docs/reference/formats.md describes both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.records import decode
from wheelyard.report import read_versioned_json

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class KitBinary:
    member: str
    # An extension module has the name that imports it; another library, its installed path.
    module: str | None
    path: str | None
    # It is loaded only on a machine where all of these load.
    drivers: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Kit:
    """Paths are from the kit's folder, with `/`."""

    format_version: int = FORMAT_VERSION
    wheel: str
    sha256: str
    target: str
    system: str
    machine: str
    pip: str
    # For each Python version, what is installed beside the wheel.
    packages: Mapping[str, tuple[str, ...]]
    # Of a universal wheel: the part of `packages` for each CPU.
    slices: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    binaries: tuple[KitBinary, ...]
    not_loaded: Mapping[str, str]
    command: str | None
    timeout: float
    # The SHA-256 of every file but kit.json.
    files: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Hardware:
    system: str
    release: str
    machine: str
    emulator: str | None


@dataclass(frozen=True, kw_only=True)
class Results:
    format_version: int = FORMAT_VERSION
    wheel: str
    sha256: str
    passed: bool
    failure: str | None
    python: str
    machine: Hardware
    loaded: tuple[str, ...]
    not_loaded: Mapping[str, str]
    # None where there is none, or the run ended before it.
    command: str | None


def read_results(path: Path) -> Results:
    data = read_versioned_json(path, "results file", FORMAT_VERSION)
    if "passed" not in data:
        raise BadInputError(f"{path} does not hold a kit's results.", "Give the results.json that run.py wrote.")
    return decode(Results, data, f"{path}: results")
