"""LLVM's programs, which read the binaries of every target."""

import subprocess

from wheelyard.builders.repair.apple_tools import LLVM_VERSION, provision_llvm_tools
from wheelyard.workspace import open_workspace


def llvm(program, *arguments):
    with open_workspace("test") as workspace:
        path = provision_llvm_tools(workspace)[0] / f"llvm-{program}-{LLVM_VERSION}"
    return subprocess.check_output([path, *arguments], text=True)
