"""The words that the findings about symbols share."""

from __future__ import annotations

from collections.abc import Collection

from wheelyard.audit.findings import Finding, Severity, some_of


def missing_symbols(member: str, severity: Severity, names: Collection[str], detail: str, mend: str) -> Finding:
    return Finding("missing-symbol", severity, member, f"{member} imports {some_of(names)}, {detail}.", mend)
