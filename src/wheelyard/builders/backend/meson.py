"""The cross file that tells Meson about the target."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.workspace import Workspace

_SETUP = "setup-args"


def with_cross_file(
    workspace: Workspace,
    toolchain: Toolchain,
    python: Path,
    env: Mapping[str, str],
    settings: Mapping[str, str | list[str]],
) -> dict[str, str | list[str]]:
    """The settings for meson-python, which runs on `python`. The project's own cross file comes after, and wins."""
    if toolchain.target == BUILD_MACHINE:
        return dict(settings)
    given = settings.get(_SETUP, [])
    own = [given] if isinstance(given, str) else given
    return {**settings, _SETUP: [f"--cross-file={_write(workspace, toolchain, python, env)}", *own]}


def _write(workspace: Workspace, toolchain: Toolchain, python: Path, env: Mapping[str, str]) -> Path:
    target = toolchain.target
    programs = {"c": "cc", "cpp": "c++", "fortran": "fc", "ar": "ar", "ranlib": "ranlib", "strip": "strip"}
    binaries = {key: toolchain.program(name) for key, name in programs.items()}
    binaries |= {name: name for name in ("cmake", "pkg-config") if shutil.which(name, path=env["PATH"])}
    # In a cross build, Meson asks numpy-config, pg_config and the like only if they are named.
    own = [
        python.parent,
        *(Path(each) for each in env["PATH"].split(os.pathsep) if each.startswith(str(workspace.root))),
    ]
    binaries |= {path.name: path.name for folder in own for path in sorted(folder.glob("*[-_]config"))}
    if emulator := env.get("WHEELYARD_EMULATOR"):
        binaries["exe_wrapper"] = emulator
    cpu = target.cpu
    machine = {
        "system": target.system.name.lower(),
        "cpu_family": cpu.meson_family,
        "cpu": cpu.name,
        "endian": cpu.byte_order,
    }
    sections: dict[str, Mapping[str, str | bool | list[str]]] = {
        "binaries": binaries,
        "host_machine": machine,
        # The check would start the emulator for every build.
        "properties": {
            "needs_exe_wrapper": True,
            "skip_sanity_check": True,
            "pkg_config_libdir": env["PKG_CONFIG_LIBDIR"].split(os.pathsep),
        },
    }
    lines = [line for name, keys in sections.items() for line in (f"[{name}]", *map(_line, keys.items()))]
    path = workspace.root / "meson-cross.ini"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def _line(item: tuple[str, str | bool | list[str]]) -> str:
    key, value = item
    if isinstance(value, list):
        return f"{key} = [" + ", ".join(f"'''{each}'''" for each in value) + "]"
    return f"{key} = {str(value).lower()}" if isinstance(value, bool) else f"{key} = '''{value}'''"
