"""The variables and programs by which build systems find a build's native dependencies."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from wheelyard.binary import MAGIC_SIZE, may_be_binary
from wheelyard.cache import OfflineError
from wheelyard.deps.package import NativeDependencies
from wheelyard.files import write_script
from wheelyard.process import quote_command
from wheelyard.toolchain.fetch import conda
from wheelyard.workspace import Workspace

PKG_CONFIG = "pkg-config"
CONDA_ENVIRONMENTS = {PKG_CONFIG: [conda.Wanted("linux-64", ("pkg-config 0.29.*",), alone=True)]}


def finding_variables(workspace: Workspace, dependencies: NativeDependencies, env: Mapping[str, str]) -> dict[str, str]:
    """`env` is the toolchain's, with any emulator."""
    roots = [*filter(None, [dependencies.generators]), *dependencies.prefixes]
    if not roots:
        return {}
    includes, libraries = (
        list(map(str, each)) for each in (dependencies.include_folders, dependencies.library_folders)
    )
    variables = {
        "CMAKE_PREFIX_PATH": os.pathsep.join(map(str, roots)),
        "PKG_CONFIG_LIBDIR": os.pathsep.join(map(str, dependencies.pkg_config_folders)) or env["PKG_CONFIG_LIBDIR"],
        # Cargo's crates otherwise ask no pkg-config in a cross build.
        "PKG_CONFIG_ALLOW_CROSS": "1",
        "WHEELYARD_INCLUDE_FOLDERS": "\n".join(includes),
        "WHEELYARD_LIBRARY_FOLDERS": "\n".join(libraries),
        **dependencies.variables,
    }
    if dependencies.prefixes:
        # For scripts that look for files themselves. The first has no effect on a compiler that is told already.
        variables |= {"C_INCLUDE_PATH": os.pathsep.join(includes), "LIBRARY_PATH": os.pathsep.join(libraries)}
        variables["PATH"] = os.pathsep.join([str(_programs(workspace, dependencies, env)), env["PATH"]])
    return variables


def _programs(workspace: Workspace, dependencies: NativeDependencies, env: Mapping[str, str]) -> Path:
    """pkg-config, and the libraries' own programs like pg_config. Their other programs would hide the machine's."""
    folder = workspace.folder("config-programs")
    for prefix in reversed(dependencies.prefixes):
        for program in sorted(prefix.glob("bin/*[-_]config*")):
            if program.stem.endswith("config") and program.is_file():
                with program.open("rb") as file:
                    emulator = env.get("WHEELYARD_EMULATOR") if may_be_binary(file.read(MAGIC_SIZE)) else None
                write_script(folder / program.stem, f'exec {quote_command([*filter(None, [emulator]), program])} "$@"')
    try:
        own = conda.provision_environment(workspace, PKG_CONFIG, subdir="linux-64", what="pkg-config")
    except OfflineError:
        return folder
    # Its script would add conda's own folders.
    write_script(folder / "pkg-config", f'exec {quote_command([own / "bin/pkg-config.bin"])} "$@"')
    return folder
