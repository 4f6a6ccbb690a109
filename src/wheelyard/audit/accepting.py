"""Letting the errors of named rules through, for a wheel that its publisher cannot mend."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from wheelyard.audit.findings import Finding
from wheelyard.errors import BadInputError, suggest

# No installer or index could use such a file, whoever made it.
UNUSABLE = frozenset({"archive", "dist-info-name", "metadata", "wheel-version", "split-manifest", "max-size"})
ACCEPTABLE = (
    "android-version", "binary-in-pure-wheel", "build-tag", "code-signature", "compression", "corrupt-binary",
    "cpu-level", "dependency-library", "dll-name", "dll-size", "excluded-library", "executable-stack",
    "extension-suffix", "float-abi", "free-threading", "install-name", "install-path", "ios-version", "lfs-pointer",
    "macos-version", "missing-library", "missing-symbol", "no-native-code", "page-alignment", "plain-linux-tag",
    "program-loader", "python-dll", "record-absent", "record-hash", "record-size", "record-unlisted", "stable-abi",
    "symbol-version", "time-size", "unchecked-platform", "unknown-platform", "unreachable-library", "vendor-runtime",
    "vendored-driver", "wheel-tags", "wrong-architecture", "wrong-format", "wrong-libc", "wrong-platform",
)  # fmt: skip


def check_rules(rules: Iterable[str]) -> frozenset[str]:
    """A rule may be written as a finding shows it, in brackets, and several may be joined by commas."""
    texts = [rules] if isinstance(rules, str) else rules
    names = frozenset(name.strip(" []").lower() for text in texts for name in text.split(","))
    for name in sorted(names.difference(ACCEPTABLE)):
        if name == "max-size":
            raise BadInputError("The rule max-size cannot be accepted.", "Raise --max-size, or leave it out.")
        if name in UNUSABLE:
            raise BadInputError(
                f"The rule {name} cannot be accepted: installers or the index could not use such a wheel.",
                "Get a sound copy of the wheel, or leave it out.",
            )
        raise BadInputError(f"The audit has no rule {name!r}.", suggest(name, ACCEPTABLE))
    return names


def accepting(finding: Finding, rules: Collection[str]) -> Finding:
    is_accepted = finding.severity == "error" and finding.rule in rules
    return replace(finding, severity="warning", accepted=True) if is_accepted else finding


def unused_rules(rules: Iterable[str], findings: Iterable[Finding]) -> list[str]:
    return sorted(set(rules) - {finding.rule for finding in findings if finding.accepted})
