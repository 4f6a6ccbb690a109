"""The isolated environment that holds a project's build requirements."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.process import Command
from wheelyard.resolver.clients.uv import run_uv
from wheelyard.workspace import Workspace

_PINNED = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class BuildEnvironment:
    interpreter: Path
    requirements: tuple[str, ...] = ()
    # What they resolved to, as NAME==VERSION or NAME @ URL.
    pins: tuple[str, ...] = ()

    @property
    def tools(self) -> dict[str, str]:
        return dict(_PINNED.findall("\n".join(self.pins)))


def provision_build_environment(workspace: Workspace, python: Path, requirements: Collection[str]) -> BuildEnvironment:
    """Jobs whose requirements resolve to the same versions share it."""
    pins, what = resolve_build_requirements(workspace, requirements, ["--python", python]), _describe(requirements)
    versions = "".join(f"{pin}\n" for pin in pins)

    def fill(folder: Path) -> None:
        (pinned := workspace.root / "build-requirements.txt").write_text(versions, encoding="utf-8")
        run_uv(workspace, ["venv", "--relocatable", "--no-project", "--python", python, folder], what=what)
        install: Command = ["pip", "install", "--compile-bytecode", "--python", folder / "bin/python"]
        run_uv(workspace, [*install, "--requirement", pinned.name], what=what)

    # The name reaches compiler calls, which must match between caches for a shared compile cache.
    key = fingerprint(str(python).removeprefix(str(workspace.cache.root)), versions)
    interpreter = workspace.cached(f"build-environments/{key}", fill) / "bin/python"
    if interpreter.resolve() != python.resolve():
        # The cache has been moved, and that environment leads to its old place.
        interpreter = workspace.cached(f"build-environments/{fingerprint(python, versions)}", fill) / "bin/python"
    return BuildEnvironment(interpreter=interpreter, requirements=tuple(sorted(requirements)), pins=pins)


def resolve_build_requirements(workspace: Workspace, requirements: Collection[str], python: Command) -> tuple[str, ...]:
    wanted, pinned = workspace.root / "build-requirements.in", workspace.root / "build-requirements.txt"
    wanted.write_text("\n".join(sorted(requirements)), encoding="utf-8")
    resolve: Command = ["pip", "compile", "--quiet", "--no-header", "--no-annotate", *python]
    run_uv(workspace, [*resolve, "--output-file", pinned.name, wanted.name], what=_describe(requirements))
    return tuple(filter(None, pinned.read_text(encoding="utf-8").splitlines())) if pinned.exists() else ()


def _describe(requirements: Collection[str]) -> str:
    return f"the build requirements ({', '.join(sorted(requirements))})"
