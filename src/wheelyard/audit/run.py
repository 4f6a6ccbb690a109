"""Gathering a wheel's facts and putting every rule to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from wheelyard.audit.accepting import accepting, check_rules
from wheelyard.audit.companions import Companions
from wheelyard.audit.findings import AuditResult, Finding
from wheelyard.audit.outside import read_outside
from wheelyard.audit.rules import RULES
from wheelyard.audit.scan import damage_finding, scan_members
from wheelyard.audit.subject import Subject
from wheelyard.errors import BadInputError
from wheelyard.gpu.manifest import MANIFEST, read_manifest
from wheelyard.wheel import BadWheelError, WheelReader
from wheelyard.wheel.variant import read_variant

T = TypeVar("T")


def audit_wheel(
    path: str | Path, *, max_size: int | None = None, own_build: bool = False, accept: Iterable[str] = ()
) -> AuditResult:
    """Check a wheel without running any of it.

    A fault of the wheel is a finding; only a path that is no readable file raises BadInputError.
    `own_build` says that wheelyard built it, so it must have native code and be self-contained.
    The errors of the rules in `accept` become warnings that are marked as accepted.
    """
    path, accept = Path(path), check_rules(accept)
    try:
        reader = WheelReader(path)
    except BadWheelError as error:
        return AuditResult(path=path, findings=(damage_finding(error),), binaries={})
    findings: list[Finding] = []

    def unless_damaged(read: Callable[[], T]) -> T | None:
        try:
            return read()
        except BadWheelError as error:
            findings.append(damage_finding(error))
            return None

    with reader:
        record = unless_damaged(lambda: reader.record)
        unless_damaged(lambda: read_variant(reader))
        try:
            manifest = unless_damaged(lambda: read_manifest(reader))
        except BadInputError as error:
            manifest, mend = None, error.mend or "Split the original wheel again."
            findings.append(Finding("split-manifest", "error", f"{reader.dist_info}/{MANIFEST}", error.cause, mend))
        subject = Subject(
            path=path,
            name=reader.name,
            size=path.stat().st_size,
            dist_info=reader.dist_info,
            members=reader.members,
            scans=scan_members(reader, {entry.path: entry.hash for entry in record or ()}),
            metadata=unless_damaged(lambda: reader.metadata),
            wheel_metadata=unless_damaged(lambda: reader.wheel_metadata),
            record=record,
            companions=Companions.of(manifest),
            outside=unless_damaged(lambda: read_outside(reader)) or {},
            max_size=max_size,
            own_build=own_build,
        )
    findings += (scan.damage for scan in subject.scans.values() if scan.damage)
    findings += (finding for rule in RULES for finding in rule(subject))
    findings = [accepting(finding, accept) for finding in findings]
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: finding.severity != "error")
    excluded = frozenset(name for name, project in subject.outside.items() if not project)
    return AuditResult(path=path, findings=tuple(ordered), binaries=subject.binaries, excluded=excluded)
