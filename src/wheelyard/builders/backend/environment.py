"""The isolated environment that holds a project's build requirements."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.process import Command
from wheelyard.resolver.clients.uv import run_uv
from wheelyard.workspace import Workspace

_PINNED = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)


def provision_build_environment(workspace: Workspace, python: Path, requirements: Collection[str]) -> Path:
    """The interpreter of an environment with the requirements. Jobs that resolve to the same versions share it."""
    what = f"the build requirements ({', '.join(sorted(requirements))})"
    wanted, pinned = workspace.root / "build-requirements.in", workspace.root / "build-requirements.txt"
    wanted.write_text("\n".join(sorted(requirements)), encoding="utf-8")
    resolve: Command = ["pip", "compile", "--quiet", "--no-header", "--no-annotate", "--python", python]
    run_uv(workspace, [*resolve, "--output-file", pinned.name, wanted.name], what=what)
    versions = pinned.read_text(encoding="utf-8") if pinned.exists() else ""
    workspace.tools.update(_PINNED.findall(versions))

    def fill(folder: Path) -> None:
        run_uv(workspace, ["venv", "--relocatable", "--no-project", "--python", python, folder], what=what)
        install: Command = ["pip", "install", "--compile-bytecode", "--python", folder / "bin/python"]
        run_uv(workspace, [*install, "--requirement", pinned.name], what=what)

    # The name reaches compiler calls, which must match between caches for a shared compile cache.
    key = fingerprint(str(python).removeprefix(str(workspace.cache.root)), versions)
    interpreter = workspace.cached(f"build-environments/{key}", fill) / "bin/python"
    if interpreter.resolve() == python.resolve():
        return interpreter
    # The cache has been moved, and that environment leads to its old place.
    return workspace.cached(f"build-environments/{fingerprint(python, versions)}", fill) / "bin/python"
