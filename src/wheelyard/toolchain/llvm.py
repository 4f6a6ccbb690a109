"""LLVM's programs for binaries, which read the code of every target."""

from __future__ import annotations

from pathlib import Path

from wheelyard.toolchain.fetch import conda
from wheelyard.workspace import Workspace

LLVM_VERSION = "22"
LLVM_TOOLS = f"llvm-tools-{LLVM_VERSION}"
CONDA_ENVIRONMENTS = {LLVM_TOOLS: [conda.Wanted("linux-64", (LLVM_TOOLS,))]}


def provision_llvm_tools(workspace: Workspace) -> tuple[Path, dict[str, str]]:
    """The folder of the programs, and their version."""
    version = conda.pinned_version(LLVM_TOOLS, LLVM_TOOLS)
    prefix = conda.provision_environment(workspace, LLVM_TOOLS, subdir="linux-64", what=f"LLVM's tools {version}")
    return prefix / "bin", {"llvm-tools": version}
