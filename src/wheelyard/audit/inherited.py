"""The errors of a split that are not its own, as the wheel that it came from had them too."""

from __future__ import annotations

from wheelyard.gpu.manifest import Manifest
from wheelyard.report import Report

# About what a split never edits: a binary's CPU, system and imports, and the wheel's platform tags.
_UNTOUCHED_BY_SPLITS = frozenset(
    {
        *("wrong-architecture", "wrong-format", "binary-in-pure-wheel", "extension-suffix", "cpu-level"),
        *("symbol-version", "wrong-libc", "program-loader", "missing-library", "macos-version", "wrong-platform"),
        *("install-name", "python-dll"),
    }
)
# A drop-in split also keeps every member where it was.
_UNTOUCHED_BY_DROP_INS = _UNTOUCHED_BY_SPLITS | {"unreachable-library", "missing-symbol", "install-path"}


def inherited_rules(manifest: Manifest | None, report: Report | None) -> frozenset[str]:
    """The report's SHA-256 shows that the wheel is as the split wrote it."""
    if not (manifest and report and report.split_from and report.split_from.sha256 == manifest.source_sha256):
        return frozenset()
    return _UNTOUCHED_BY_DROP_INS if manifest.role == "drop-in" else _UNTOUCHED_BY_SPLITS
