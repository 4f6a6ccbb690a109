"""The Apple programs that delocate calls, played by LLVM's."""

from __future__ import annotations

import shlex
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.files import write_script
from wheelyard.toolchain.llvm import LLVM_VERSION, provision_llvm_tools
from wheelyard.workspace import Workspace


def provision_apple_tools(workspace: Workspace) -> tuple[Path, dict[str, str]]:
    """The folder of otool, install_name_tool, lipo and codesign, and the version of what plays them."""
    programs, tools = provision_llvm_tools(workspace)

    def call(program: str) -> str:
        path = programs / f"llvm-{program}-{LLVM_VERSION}"
        return f'exec {shlex.quote(str(path))} "$@"'

    scripts = {
        # LLVM's lacks -m, which only turns off Apple's archive(member) syntax.
        "otool": f'for word; do shift; [ "$word" = -m ] || set -- "$@" "$word"; done\n{call("otool")}',
        # delocate names a vendored library /DLC/PACKAGE/...: this keeps the name unique, and makes it relative.
        "install_name_tool": (
            'case "$1 $2" in "-id /DLC/"*) set -- -id "@rpath$2" "$3" ;; esac\n' + call("install-name-tool")
        ),
        "lipo": call("lipo"),
        "codesign": "# LLVM's install-name-tool signs again as it edits, and the audit checks each page's hash.",
    }

    def fill(folder: Path) -> None:
        for name, body in scripts.items():
            write_script(folder / name, body)

    return workspace.cached(f"tools/apple-{fingerprint(scripts)}", fill), tools
