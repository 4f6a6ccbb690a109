"""What an audit gives back."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wheelyard.binary import BinaryFacts

Severity = Literal["error", "warning"]

_SHOWN = 5


@dataclass(frozen=True)
class Finding:
    """`rule` is a stable id. `message` names the member, so it can be shown alone."""

    rule: str
    severity: Severity
    member: str | None
    message: str
    mend: str | None
    # The library that the member needs and would not find.
    library: str | None = None
    # An error that the user let through. Its severity is then "warning".
    accepted: bool = False


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """`findings` has the errors first."""

    path: Path
    findings: tuple[Finding, ...]
    binaries: Mapping[str, BinaryFacts]
    # The libraries that its build left for users' machines to have.
    excluded: frozenset[str] = frozenset()

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def describe_finding(finding: Finding) -> str:
    return f"[{finding.rule}] {finding.message} {finding.mend or ''}".rstrip()


def some_of(names: Collection[str]) -> str:
    """For a message: the first few, and how many more there are."""
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(sorted(names)[:_SHOWN]) + more
