"""A cross compiler that the user names for a target."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from pathlib import Path

from wheelyard.config import CompilerConfig
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.platforms.systems import LINUX
from wheelyard.platforms.targets import Target
from wheelyard.process import CommandFailedError
from wheelyard.toolchain.compilers.model import NO_FORTRAN, Compiler, Identity
from wheelyard.toolchain.compilers.zig import provision_zig
from wheelyard.workspace import Workspace

_RUNTIMES = ("libgomp.so.1", "libomp.so", "libgfortran.so.5", "libstdc++-6.dll", "libgomp-1.dll", "libwinpthread-1.dll")
# Clang defines GCC's too.
_VERSION_MACROS = {
    "clang": ("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
}


def own_compiler(workspace: Workspace, target: Target, config: CompilerConfig) -> Compiler:
    """The config names only compilers. zig gives the other programs, unless the compiler has an archiver for Linux."""
    commands = own_commands(workspace, target, config)

    def answer(question: str) -> str:
        return workspace.run([*commands["cc"], question]).strip()

    archivers = {job: shutil.which(answer(f"-print-prog-name={job}")) or "" for job in ("ar", "ranlib")}
    zig = None if target.system == LINUX and all(archivers.values()) else provision_zig(workspace, target)
    paths = (Path(answer(f"-print-file-name={name}")) for name in _RUNTIMES)
    return Compiler(
        name=None,
        wrapped={"fc": NO_FORTRAN, **{job: ["own", str(len(words)), *words] for job, words in commands.items()}},
        # The linker has stripped already.
        plain=zig.plain if zig else {**{job: [path] for job, path in archivers.items()}, "strip": ["true"]},
        identity=_identity(workspace, commands["c++"], target),
        tools={"cc": answer("--version").partition("\n")[0]},
        preamble=zig.preamble if zig else "",
        runtime_folders=tuple(dict.fromkeys(path.resolve().parent for path in paths if path.is_absolute())),
    )


def _identity(workspace: Workspace, compiler: list[str], target: Target) -> Identity:
    source = workspace.folder("tmp") / "identity.cpp"
    source.write_text("#if __has_include(<cstddef>)\n#include <cstddef>\n#endif\n")
    try:
        listing = workspace.run([*compiler, "-dM", "-E", source])
    except CommandFailedError:
        # It may have no C++.
        listing = workspace.run([*compiler, "-dM", "-E", "-xc", os.devnull])
    macros = dict(re.findall(r"(?m)^#define (\w+) (.*)$", listing))
    family = next((family for family, parts in _VERSION_MACROS.items() if parts[0] in macros), None)
    if family is None:
        raise BadInputError(f"The compiler for {target.name} is neither GCC nor Clang.", "Name one of those.")
    old_strings = macros.get("_GLIBCXX_USE_CXX11_ABI") == "0"
    return Identity(
        family=family,
        version=".".join(macros[name] for name in _VERSION_MACROS[family]),
        cxx_library="libc++" if "_LIBCPP_VERSION" in macros else "libstdc++" if old_strings else "libstdc++11",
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
