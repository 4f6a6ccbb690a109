"""What musl's own loader says of a wheel for which there is no Python. None of the wheel's code runs."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

from wheelyard.audit import audit_wheel
from wheelyard.errors import CannotRunError, CheckFailedError
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, CommandFailedError
from wheelyard.report import ReportedFinding
from wheelyard.testing.least.promises import not_tried
from wheelyard.testing.load import plan_loading
from wheelyard.toolchain.pythons.musl import loader_of, provision_musl
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import Workspace

LOADER_RULE = "loader"
_PYTHONS_OWN = re.compile(r"Error relocating .*: _?Py\w+: symbol not found")
_LISTED = re.compile(r"\t.*\(0x[0-9a-f]+\)|\t.*\(0\)")


def resolve_with_loader(
    workspace: Workspace, target: Target, wheel: Path, outside: Collection[str]
) -> list[ReportedFinding]:
    """Raises CheckFailedError for a module that could not be imported. `outside` are the libraries that it lacks."""
    try:
        musl = provision_musl(workspace, target.cpu)
        loader: Command = [musl.root / loader_of(target.cpu)]
        if target.runs_by == "qemu":
            loader = [provision_qemu(workspace, target.cpu).program, "-cpu", str(target.cpu.baseline), *loader]
    except CannotRunError as error:
        return [not_tried("musl's loader", error.cause)]
    binaries = audit_wheel(wheel).binaries
    plan, folder = plan_loading(binaries, outside), workspace.folder("resolved")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder, binaries)
    findings, resolved = [], []
    for member in (*plan.modules, *plan.libraries):
        if not (faults := _faults(workspace, [*loader, "--list", folder / member])):
            resolved.append(member)
            continue
        message = f"musl's loader refuses {member}: {faults[0].replace(f'{folder}/', '')}."
        if member in plan.modules:
            raise CheckFailedError(message, "Link the library that has it, or use only what musl has.")
        # Whatever loads a library may have loaded others first.
        findings.append(ReportedFinding(rule=LOADER_RULE, severity="warning", member=member, message=message))
    message = (
        f"The loader of musl {musl.versions['musl']} found every library and symbol, other than Python's, "
        f"for {len(resolved)} of the wheel's {len(binaries)} binaries. No code ran."
    )
    return [*findings, ReportedFinding(rule=LOADER_RULE, severity="note", member=None, message=message)]


def _faults(workspace: Workspace, command: Command) -> list[str]:
    try:
        workspace.run(command, env={})
    except CommandFailedError as error:
        lines = [line for line in error.output.splitlines() if line and not _LISTED.fullmatch(line)]
        return [line for line in lines if not _PYTHONS_OWN.fullmatch(line)] if lines else [error.cause]
    return []
