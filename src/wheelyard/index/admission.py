"""Auditing each file before it is published, and reading what the index will say about it."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from wheelyard.audit import Finding, audit_wheel
from wheelyard.audit.accepting import UNUSABLE
from wheelyard.audit.findings import describe_finding
from wheelyard.audit.inherited import inherited_rules
from wheelyard.errors import CheckFailedError
from wheelyard.gpu.manifest import read_manifest
from wheelyard.gpu.support import support_of_whole
from wheelyard.index.entries import AcceptedFinding, Entry, GpuFacts, Item
from wheelyard.index.gather import Found
from wheelyard.index.sdists import UnsoundSdistError, read_sdist
from wheelyard.progress import Progress
from wheelyard.report import read_report
from wheelyard.sizes import format_size
from wheelyard.wheel import WheelReader
from wheelyard.wheel.variant import read_variant

_MAX_ERRORS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Admitted:
    item: Item
    warnings: tuple[Finding, ...] = ()


class _RefusedError(Exception):
    """Its arguments are the reasons."""


def admit_all(
    files: Sequence[Found], max_size: int | None, accept: Collection[str], progress: Progress
) -> list[Admitted]:
    """Raises CheckFailedError, which names every file that fails."""
    admitted, refusals = [], []
    for found in files:
        progress.output("publish", f"checking {found.path}")
        try:
            if found.path.suffix == ".whl":
                admitted.append(_admit_wheel(found, max_size, accept, progress))
            else:
                admitted.append(_admit_sdist(found, max_size))
        except _RefusedError as refusal:
            reasons = list(refusal.args[:_MAX_ERRORS_SHOWN])
            reasons += [f"and {more} more"] if (more := len(refusal.args) - len(reasons)) else []
            refusals.append("\n  ".join([f"{found.path}:", *reasons]))
    if refusals:
        raise CheckFailedError(
            "\n".join([f"Nothing was published: the checks refuse {len(refusals)} of {len(files)} files.", *refusals]),
            "Mend them, or leave them out. --accept RULE lets an error through in a wheel that you cannot mend.",
        )
    return admitted


def _admit_wheel(found: Found, max_size: int | None, accept: Collection[str], progress: Progress) -> Admitted:
    path = found.path
    audit = audit_wheel(path, max_size=max_size, accept=accept)
    errors = [finding for finding in audit.findings if finding.severity == "error"]
    if any(finding.rule in UNUSABLE for finding in errors):
        raise _RefusedError(*map(describe_finding, errors))
    with WheelReader(path) as reader:
        manifest, metadata = read_manifest(reader), reader.read(f"{reader.dist_info}/METADATA")
        project, variant = canonicalize_name(reader.name.distribution), read_variant(reader)
    report = read_report(path)
    if own := [
        finding for finding in errors if not found.mirrored and finding.rule not in inherited_rules(manifest, report)
    ]:
        lacks_report = manifest and manifest.source and not report
        hint = ["Without the split's report beside it, no error counts as inherited."] if lacks_report else []
        raise _RefusedError(*hint, *map(describe_finding, own))
    origin = "as its makers published it" if found.mirrored else "inherited from the wheel that was split"
    for finding in errors:
        progress.message("publish", f"warning: {path.name}, {origin}: [{finding.rule}] {finding.message}")
    accepted = [AcceptedFinding(rule=each.rule, message=each.message) for each in audit.findings if each.accepted]
    for each in accepted:
        progress.message("publish", f"warning: {path.name}, accepted: [{each.rule}] {each.message}")
    facts = GpuFacts.of(manifest) if manifest else GpuFacts(gpu=support_of_whole(path) if audit.binaries else None)
    entry = Entry(
        filename=path.name,
        sha256=found.sha256,
        size=path.stat().st_size,
        requires_python=parse_email(metadata)[0].get("requires_python"),
        metadata_sha256=hashlib.sha256(metadata).hexdigest(),
        evidence=report.evidence if report else None,
        gpu_evidence=report.gpu_evidence if report else None,
        facts=facts,
        variant=variant,
        accepted=_few_of_each_rule(accepted),
    )
    return Admitted(
        item=Item(path=path, project=project, entry=entry, metadata=metadata),
        warnings=tuple(replace(finding, severity="warning") for finding in audit.findings),
    )


def _few_of_each_rule(findings: Sequence[AcceptedFinding]) -> tuple[AcceptedFinding, ...]:
    """A wheel may break one rule in thousands of members, and every reader of the index fetches its record."""
    kept = []
    for rule in dict.fromkeys(finding.rule for finding in findings):
        own = [finding for finding in findings if finding.rule == rule]
        kept += own[:_MAX_ERRORS_SHOWN]
        if own[_MAX_ERRORS_SHOWN:]:
            kept.append(AcceptedFinding(rule=rule, message=f"and {len(own) - _MAX_ERRORS_SHOWN} more"))
    return tuple(kept)


def _admit_sdist(found: Found, max_size: int | None) -> Admitted:
    path, size = found.path, found.path.stat().st_size
    if max_size is not None and size > max_size:
        raise _RefusedError(f"It is {format_size(size)}, over the limit of {format_size(max_size)}.")
    try:
        fields = read_sdist(path)
    except UnsoundSdistError as error:
        raise _RefusedError(str(error)) from error
    # It raises if the report is about other bytes.
    read_report(path)
    project = canonicalize_name(fields["name"])
    entry = Entry(filename=path.name, sha256=found.sha256, size=size, requires_python=fields.get("requires_python"))
    return Admitted(item=Item(path=path, project=project, entry=entry, metadata=None))
