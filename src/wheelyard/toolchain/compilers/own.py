"""A cross compiler that the user names for a target."""

from __future__ import annotations

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from wheelyard.config import CompilerConfig
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.model import Compiler
from wheelyard.workspace import Workspace

_RUNTIMES = ("libgomp.so.1", "libomp.so", "libgfortran.so.5", "libstdc++-6.dll", "libgomp-1.dll", "libwinpthread-1.dll")


def own_compiler(workspace: Workspace, target: Target, config: CompilerConfig, rest: Compiler) -> Compiler:
    """The config names only compilers. The archiver, and the identity that Conan is told, are those of `rest`."""
    commands = own_commands(workspace, target, config)
    paths = (Path(workspace.run([*commands["cc"], f"-print-file-name={name}"]).strip()) for name in _RUNTIMES)
    return replace(
        rest,
        name=None,
        runtimes=(),
        wrapped={**rest.wrapped, **{job: ["own", str(len(words)), *words] for job, words in commands.items()}},
        tools={"cc": workspace.run([*commands["cc"], "--version"]).strip().partition("\n")[0]},
        runtime_folders=tuple(dict.fromkeys(path.resolve().parent for path in paths if path.is_absolute())),
        cache_identity=None,
    )


def own_commands(workspace: Workspace, target: Target, config: CompilerConfig) -> dict[str, list[str]]:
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
    is_for_cpu = triple.partition("-")[0] in (target.cpu.name, target.cpu.triple, target.machine)
    if not is_for_cpu or not any(word in triple for word in target.system.triple_words):
        raise BadInputError(f"{where}.cc compiles for {triple}.", f"Name a compiler for {target.name}.")
    return commands
