"""The report beside each wheel. docs/reference/formats.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from wheelyard.errors import BadInputError
from wheelyard.files import read_text, sha256_of, write_text
from wheelyard.passwords import hide_logins_in_json
from wheelyard.records import decode

FORMAT_VERSION = 1
# What stands for the target in the plan, the result and the report of an sdist.
SDIST = "sdist"

Evidence = Literal["native", "emulated", "inspected"]
_WEAKEST_FIRST: tuple[Evidence, ...] = ("inspected", "emulated", "native")


@dataclass(frozen=True, kw_only=True)
class StepTime:
    name: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class ReportedFinding:
    rule: str
    severity: str
    member: str | None
    message: str


@dataclass(frozen=True, kw_only=True)
class Inputs:
    source: str
    source_sha256: str
    python: str | None
    source_date_epoch: int
    config_settings: Mapping[str, str | tuple[str, ...]]
    # Names only: values may be secrets.
    environment: tuple[str, ...]
    conan_packages: tuple[str, ...]
    builder: str = "cross"
    # From conda-forge, as NAME=VERSION=BUILD.
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SplitOrigin:
    wheel: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One passing run of the installed wheel."""

    evidence: Evidence
    runner: str
    python: str
    loaded: tuple[str, ...]
    # Each binary that could not be loaded on this machine, and why.
    not_loaded: Mapping[str, str]
    command: str | None


@dataclass(frozen=True, kw_only=True)
class Report:
    format_version: int = FORMAT_VERSION
    wheel: str
    sha256: str
    size: int
    target: str
    evidence: Evidence = "inspected"
    not_run_because: str | None = None
    # None for a wheel in which no GPU code was looked for or found.
    gpu_evidence: Literal["executed", "inspected"] | None = None
    # Without an audit, `findings` says nothing.
    audited: bool = True
    inputs: Inputs | None = None
    split_from: SplitOrigin | None = None
    tools: Mapping[str, str] = field(default_factory=dict)
    findings: tuple[ReportedFinding, ...] = ()
    trials: tuple[Trial, ...] = ()
    steps: tuple[StepTime, ...] = ()


def with_trial(report: Report, trial: Trial, findings: Iterable[ReportedFinding] = ()) -> Report:
    """The report with one more passing run and what it found, and the best evidence of them all."""
    trials = (*(earlier for earlier in report.trials if earlier != trial), trial)
    evidence = max(report.evidence, *(each.evidence for each in trials), key=_WEAKEST_FIRST.index)
    found = (*report.findings, *(finding for finding in findings if finding not in report.findings))
    return replace(report, trials=trials, findings=found, evidence=evidence, not_run_because=None)


def report_path(wheel: Path) -> Path:
    return wheel.with_name(f"{wheel.name}.report.json")


def write_report(wheel: Path, report: Report) -> None:
    write_text(report_path(wheel), hide_logins_in_json(json.dumps(asdict(report), indent=2)) + "\n")


def read_report(wheel: str | Path) -> Report | None:
    """The report beside `wheel`, or None if there is none. One about other bytes is an error."""
    wheel = Path(wheel)
    path = report_path(wheel)
    if not path.exists():
        return None
    report = decode(Report, read_versioned_json(path, "report", FORMAT_VERSION), f"{path}: report")
    if report.sha256 != sha256_of(wheel):
        raise BadInputError(
            f"{path} describes another file than {wheel.name}: their SHA-256 differs.",
            "Build the wheel again, or delete the report.",
        )
    return report


def read_versioned_json(path: Path, kind: str, newest: int) -> dict[str, object]:
    """A stored JSON file, refused if a newer release wrote it."""
    return parse_versioned_json(read_text(path), str(path), kind, newest)


def parse_versioned_json(text: str, path: str, kind: str, newest: int) -> dict[str, object]:
    try:
        data = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise BadInputError(f"{path} is not valid JSON: {error}.") from error
    version = data.get("format_version") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise BadInputError(f"{path} is not a wheelyard {kind}: it has no format_version.")
    if version > newest:
        raise BadInputError(
            f"{path} has format version {version}; this wheelyard reads up to {newest}.", "Upgrade wheelyard."
        )
    return dict(data)
