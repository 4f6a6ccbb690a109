"""Runs a step of a build on the target: a program that was just compiled, or a Python script that imports a module.

Its arguments are `TARGET PYTHONS program PROGRAM ARGUMENT...`, or `TARGET PYTHONS python BUILD_PYTHON ARGUMENT...`.
The emulator is provisioned only when a build comes to need it.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from wheelyard.errors import CannotRunError, WheelyardError
from wheelyard.platforms.interpreter import find_pythons
from wheelyard.platforms.targets import find_target
from wheelyard.process import run_attached
from wheelyard.toolchain.compilers.wrapper.common import folders, pairs
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.workspace import open_workspace


def run(target_name: str, versions: str, kind: str, program: str, *arguments: str) -> int:
    with open_workspace(target_name) as workspace:
        runner = provision_runner(workspace, find_target(target_name), find_pythons([versions]))
        environment = runner.install([])
        variables = dict(environment.variables)
        if libraries := [*folders("WHEELYARD_LIBRARY_FOLDERS"), *folders("WHEELYARD_RUNTIME_FOLDERS")]:
            name, separator = ("WINEPATH", ";") if environment.windows else ("LD_LIBRARY_PATH", ":")
            variables[name] = separator.join(environment.spell(Path(folder)) for folder in libraries)
        if kind == "program":
            emulator = environment.python[:-1] if environment.windows else filter(None, [runner.emulator()])
            return run_attached([*emulator, program, *arguments], env=variables)
        path = _search_path(Path(program))
        variables["PYTHONPATH"] = (";" if environment.windows else ":").join(map(environment.spell, path))
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
        return run_attached([*environment.python, *arguments], env=variables)


def _search_path(build_python: Path) -> list[Path]:
    """The step's own path, the target's copies of build requirements, then the rest of those."""
    own = [Path(each) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    copies = [Path(new).parent for old, new in pairs("WHEELYARD_SWAP_FOLDERS") if new and "site-packages" in old]
    packages = build_python.parents[1].glob("lib/*/site-packages")
    return [*(folder for folder in own if not (folder / "answers.json").exists()), *copies, *packages]


def main() -> None:
    try:
        sys.exit(run(*sys.argv[1:]))
    except WheelyardError as error:
        if isinstance(error, CannotRunError) and (notes := os.environ.get("WHEELYARD_REFUSALS")):
            with Path(notes).open("a", encoding="utf-8") as file:
                print("running", file=file)
        sys.exit(f"wheelyard: error: The build runs code that it has just compiled. {error.cause}")


if __name__ == "__main__":
    main()
