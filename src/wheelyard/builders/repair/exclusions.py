"""Patterns of libraries that repair must not copy: how each tool takes them, and what they left out."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel
from wheelyard.audit.outside import Outside


def exclusion_options(tool: str, patterns: Collection[str]) -> list[str]:
    # delocate looks for the text anywhere in a path, and has no patterns.
    return [f"--exclude={re.split(r'[*?]', each.lstrip('*'))[0] if tool == 'delocate' else each}" for each in patterns]


def is_excluded(library: str, patterns: Collection[str]) -> bool:
    name = posixpath.basename(library)
    if name.lower().endswith(".dll"):
        return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def excluded_needs(repaired: Path, patterns: Collection[str]) -> Outside:
    """Those that the wheel needs and lacks, other than the system's and drivers."""
    lacking = lacking_libraries(audit_wheel(repaired)) if patterns else []
    return {posixpath.basename(library): "" for _member, library in lacking if is_excluded(library, patterns)}


def lacking_libraries(audit: AuditResult) -> list[tuple[str, str]]:
    """Each member, with a library that neither the wheel nor the system has."""
    findings = (each for each in audit.findings if each.rule != "unreachable-library")
    return [(each.member, each.library) for each in findings if each.member and each.library]
