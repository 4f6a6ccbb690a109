"""Joining the wheels for Apple's two CPUs into one."""

from __future__ import annotations

import zipfile
from pathlib import Path

from wheelyard.audit import audit_wheel
from wheelyard.builders.repair.apple_tools import provision_apple_tools
from wheelyard.errors import CheckFailedError
from wheelyard.report import ReportedFinding
from wheelyard.wheel import repack
from wheelyard.workspace import Workspace

UNIVERSAL_RULE = "universal"
# They are written again afterwards.
_DERIVED = (".dist-info/RECORD", ".dist-info/WHEEL")
_MUST_AGREE = (".dist-info/METADATA", ".py", ".pxd", ".h", ".hpp")
_APART = "Build macos-arm64 and macos-x86_64 instead."


def merge_slices(workspace: Workspace, intel: Path, arm: Path, epoch: int) -> list[ReportedFinding]:
    """The wheel for Arm gains the other's code."""
    lipo = provision_apple_tools(workspace)[0] / "lipo"
    binaries, added, differing = audit_wheel(arm).binaries, {}, []
    with zipfile.ZipFile(intel) as first, zipfile.ZipFile(arm) as second:
        known = set(second.namelist())
        for member in sorted(binaries.keys() ^ audit_wheel(intel).binaries.keys()):
            raise CheckFailedError(f"{member} was built for only one of the two CPUs.", _APART)
        for member in (name for name in first.namelist() if not name.endswith(("/", *_DERIVED))):
            if member not in known:
                added[member] = first.read(member)
            elif first.read(member) == second.read(member):
                continue
            elif member in binaries:
                slices = [
                    each.extract(member, workspace.folder(f"slices/{n}")) for n, each in enumerate((first, second))
                ]
                workspace.run([lipo, "-create", *slices, "-output", workspace.root / "universal"])
                added[member] = (workspace.root / "universal").read_bytes()
            else:
                differing.append(member)
    for member in (name for name in differing if name.endswith(_MUST_AGREE)):
        raise CheckFailedError(f"{member} differs between the two CPUs, so no one wheel is right for both.", _APART)
    repack(arm, arm, epoch=epoch, add=added)
    return [
        ReportedFinding(
            rule=UNIVERSAL_RULE,
            severity="warning",
            member=member,
            message=f"{member} differs between the two CPUs, and the wheel has the one for arm64.",
        )
        for member in differing
    ]
