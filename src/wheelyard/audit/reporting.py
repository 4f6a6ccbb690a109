"""What a build, a test and a kit do with an audit: stop on its errors, and put it in the wheel's report."""

from __future__ import annotations

from wheelyard.audit.findings import AuditResult
from wheelyard.errors import CheckFailedError
from wheelyard.files import sha256_of
from wheelyard.report import Report, ReportedFinding


def require_passing(audit: AuditResult) -> AuditResult:
    if errors := [finding for finding in audit.findings if finding.severity == "error"]:
        lines = [f"  {finding.message} {finding.mend or ''}".rstrip() for finding in errors]
        raise CheckFailedError("\n".join([f"{audit.path.name} fails its audit:", *lines]))
    return audit


def describe_wheel(audit: AuditResult, target: str) -> Report:
    """The report of a wheel that has been audited, and no more."""
    return Report(
        wheel=audit.path.name,
        sha256=sha256_of(audit.path),
        size=audit.path.stat().st_size,
        target=target,
        findings=tuple(
            ReportedFinding(rule=found.rule, severity=found.severity, member=found.member, message=found.message)
            for found in audit.findings
        ),
    )
