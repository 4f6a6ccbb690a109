"""Making a conda package's libraries ready to be copied into wheels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from wheelyard.platforms.systems import MACOS
from wheelyard.platforms.targets import Target
from wheelyard.process import Command
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.llvm import LLVM_VERSION, provision_llvm_tools
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace


def llvm_strip(workspace: Workspace, target: Target) -> Command:
    """It signs a Mach-O file again."""
    program = provision_llvm_tools(workspace)[0] / f"llvm-strip-{LLVM_VERSION}"
    return [program, "-x" if target.system == MACOS else "--strip-unneeded"]


def set_apart(
    workspace: Workspace, prefix: Path, package: str, libraries: Sequence[Path], strip: Command | None
) -> list[Path]:
    """In a folder of their own, by which a vendored library is known to be this package's."""
    (folder := prefix / "runtimes" / package).mkdir(parents=True)
    kept = [library.rename(folder / library.name) for library in libraries]
    if strip:
        workspace.run([*strip, *kept])
    return kept


def runtime_package(prefix: Path, package: str) -> NativePackage:
    return conda.installed_package(prefix, package, prefix / "runtimes" / package)
