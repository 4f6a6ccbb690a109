"""Import libraries for a Python DLL that cannot be had."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from wheelyard.binary import read_binary
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.wrapper.zig.triples import dlltool_machine
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace


def exports_of(binary: Path) -> set[str]:
    with binary.open("rb") as file:
        facts = read_binary(file)
    own = facts and (facts.pe or facts.elf)
    assert own
    return {name for name in own.exports if name.startswith(("Py", "_Py"))}


def newer_exports(windows: Collection[str], *, linux: PythonSource, newer_linux: PythonSource) -> set[str]:
    """What the next version adds and takes away on Linux, it does on Windows too."""
    old, new = exports_of(linux.executable), exports_of(newer_linux.executable)
    return ({*windows} - (old - new)) | (new - old)


def write_import_library(workspace: Workspace, target: Target, library: Path, exports: Collection[str]) -> None:
    definition = library.with_suffix(".def")
    definition.write_text("\n".join([f"LIBRARY {library.stem}.dll", "EXPORTS", *sorted(exports), ""]), encoding="utf-8")
    zig = provision_wheel(workspace, ZIG) / "zig"
    workspace.run([zig, "dlltool", "-m", dlltool_machine(target.zig_triple), "-d", definition, "-l", library])
