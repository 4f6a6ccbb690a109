"""Which package each library that repair copied into a wheel came from."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.report import ReportedFinding
from wheelyard.toolchain.package import NativePackage
from wheelyard.wheel import WheelReader

# Where auditwheel, delvewheel and delocate put them.
_COPY = re.compile(r"(?i)(?:[^/]+\.libs|.*\.dylibs|[^/]+\.data/platlib)/[^/]+\.(?:so(?:\.\d[\w.]*)?|dll|dylib)")
_HASH = re.compile(r"-[0-9a-f]{8}(?:[0-9a-f]{24})?(?=\.)")


@dataclass(frozen=True, kw_only=True)
class Vendored:
    # The build's dependencies, which may also be linked statically, and the runtimes that were copied.
    packages: tuple[NativePackage, ...]
    findings: tuple[ReportedFinding, ...]


def account_for_copies(
    repaired: Path, before: Container[str], dependencies: Sequence[NativePackage], runtimes: Sequence[NativePackage]
) -> Vendored:
    """`before` has the members that the backend made: their licences are the project's to state."""
    with WheelReader(repaired) as reader:
        copies = [
            member
            for member in reader.members
            if (_COPY.fullmatch(member) or (before and member.endswith(".dll"))) and member not in before
        ]
    owners = {
        _plain(path.name): package
        for package in (*runtimes, *dependencies)
        for folder in package.library_folders
        for path in folder.iterdir()
    }
    found = {member: owners.get(_plain(posixpath.basename(member))) for member in copies}
    findings = (
        ReportedFinding(rule="vendored-licence", severity="warning", member=member, message=f"{member} {lack}")
        for member, package in found.items()
        if (lack := _lack(package))
    )
    copied = (package for package in runtimes if package in found.values())
    return Vendored(packages=(*dependencies, *copied), findings=tuple(findings))


def is_copy(member: str) -> bool:
    return bool(_COPY.fullmatch(member))


def _plain(name: str) -> str:
    return _HASH.sub("", name.lower())


def _lack(package: NativePackage | None) -> str | None:
    mend = "Find out what its licence asks for, and add the text to the project's license-files."
    if package is None:
        return f"was copied into the wheel from no package that wheelyard knows, so the SBOM lacks it. {mend}"
    if not package.licenses:
        return f"was copied into the wheel from {package.reference}, which names no licence. {mend}"
    if not any(map(Path.is_file, (package.prefix / "licenses").rglob("*"))):
        return f"was copied into the wheel from {package.reference}, which has no licence text. {mend}"
    return None
