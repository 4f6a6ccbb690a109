"""The isolated environment that holds a project's build requirements."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.passwords import hide_logins
from wheelyard.report import ReportedFinding
from wheelyard.resolver.clients.uv import JobUv, pinned_versions
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class BuildEnvironment:
    interpreter: Path
    requirements: tuple[str, ...] = ()
    # What they resolved to, as NAME==VERSION or NAME @ URL.
    pins: tuple[str, ...] = ()
    # The target's own build requirements that this machine cannot have.
    lacking: tuple[str, ...] = ()

    @property
    def tools(self) -> dict[str, str]:
        return pinned_versions(self.pins)

    @property
    def findings(self) -> list[ReportedFinding]:
        text = "The target's build requirement {} cannot be had for this machine, and the build went on without it."
        return [
            ReportedFinding(rule="left-out", severity="warning", member=None, message=text.format(hide_logins(each)))
            for each in self.lacking
        ]


def provision_build_environment(workspace: Workspace, python: Path, requirements: Collection[str]) -> BuildEnvironment:
    """Jobs whose requirements resolve to the same versions share it."""
    uv = JobUv(workspace, f"the build requirements ({', '.join(sorted(requirements))})")
    pins = workspace.cache.asked_once((python, *sorted(requirements)), lambda: uv.resolve(python, sorted(requirements)))
    versions = "".join(f"{pin}\n" for pin in pins)

    def fill(folder: Path) -> None:
        # Copies, as damage to a linked file would reach the cache that mends it.
        uv.install(uv.make_environment(python, folder, relocatable=True), pins, copy=True, compile_bytecode=True)

    # The name reaches compiler calls, which must match between caches for a shared compile cache.
    key = fingerprint(str(python).removeprefix(str(workspace.cache.root)), versions)
    interpreter = workspace.cached(f"build-environments/{key}", fill) / "bin/python"
    if interpreter.resolve() != python.resolve():
        # The cache has been moved, and that environment leads to its old place.
        interpreter = workspace.cached(f"build-environments/{fingerprint(python, versions)}", fill) / "bin/python"
    return BuildEnvironment(interpreter=interpreter, requirements=tuple(sorted(requirements)), pins=pins)
