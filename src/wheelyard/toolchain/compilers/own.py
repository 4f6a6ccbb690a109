"""A cross compiler that the user names for a target."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path

from wheelyard.config import CompilerConfig
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.platforms.targets import Target
from wheelyard.workspace import Workspace

_TRIPLE_WORDS = {"Linux": ("linux",), "Darwin": ("darwin", "macos"), "Windows": ("mingw", "windows")}
_RUNTIMES = ("libgomp.so.1", "libomp.so", "libgfortran.so.5", "libstdc++-6.dll", "libgomp-1.dll", "libwinpthread-1.dll")


def find_own_compiler(workspace: Workspace, target: Target, config: CompilerConfig) -> dict[str, list[str]]:
    """The command of each of `cc`, `c++` and `fc` that is given. Without its own, C++ goes to `cc`."""
    where = f"tool.wheelyard.compilers.{target.name}"
    commands = {}
    for name, text in {"cc": config.cc, "c++": config.cxx or config.cc, "fc": config.fc}.items():
        if text is not None:
            program, *flags = [text] if shutil.which(text) else shlex.split(text) or [""]
            if not (found := shutil.which(Path(program).expanduser())):
                raise MissingPrerequisiteError(
                    f"{where} names {program!r}, which is not found.", "Install it, or put it on PATH."
                )
            commands[name] = [str(Path(found).absolute()), *flags]
    triple = workspace.run([*commands["cc"], "-dumpmachine"]).strip()
    cpu = triple.partition("-")[0].replace("arm64", "aarch64").replace("powerpc", "ppc")
    if cpu != target.cpu or not any(word in triple for word in _TRIPLE_WORDS[target.system]):
        raise BadInputError(f"{where}.cc compiles for {triple}.", f"Name a compiler for {target.name}.")
    workspace.tools["cc"] = workspace.run([*commands["cc"], "--version"]).strip().partition("\n")[0]
    workspace.tools.pop("ziglang", None)
    return commands


def runtime_folders(workspace: Workspace, cc: list[str]) -> tuple[Path, ...]:
    paths = (Path(workspace.run([*cc, f"-print-file-name={name}"]).strip()) for name in _RUNTIMES)
    return tuple(dict.fromkeys(path.resolve().parent for path in paths if path.is_absolute()))
