"""Telling the keys of cibuildwheel that a build goes without and that matter, from the harmless ones."""

from __future__ import annotations

import re
from collections.abc import Iterable

from wheelyard.report import ReportedFinding

NOT_HONOURED_RULE = "cibuildwheel-key"
# These choose builds, run checks, or are about cibuildwheel's own machinery. An unknown key counts as one that matters.
_HARMLESS = re.compile(
    r"(build|skip|archs|enable|build-frontend|build-verbosity|container-engine|dependency-versions|pyodide-version"
    r"|free-threaded-support|(test|audit|xbuild|musllinux|manylinux-(pypy|i686|armv7l|s390x|riscv64))[\w-]*)( \(.*)?",
    re.DOTALL,
)
_HEADINGS = {
    False: "Not honoured in [tool.cibuildwheel], and may change the wheel",
    True: "Not honoured in [tool.cibuildwheel], with no effect on the wheel",
}


def describe_not_honoured(keys: Iterable[str]) -> list[str]:
    """Those that matter come first."""
    ranks = {key: bool(_HARMLESS.fullmatch(key)) for key in sorted(keys)}
    groups = {heading: [key for key in ranks if ranks[key] == rank] for rank, heading in _HEADINGS.items()}
    return [f"{heading}: {', '.join(group)}." for heading, group in groups.items() if group]


def not_honoured_findings(keys: Iterable[str]) -> list[ReportedFinding]:
    return [
        ReportedFinding(
            rule=NOT_HONOURED_RULE,
            severity="note" if _HARMLESS.fullmatch(key) else "warning",
            member=None,
            message=text,
        )
        for key in keys
        for text in describe_not_honoured([key])
    ]
