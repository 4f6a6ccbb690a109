"""zig, which is Clang with every target's C library."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.model import Compiler, Identity
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.workspace import Workspace

_IDENTITY = Identity(family="clang", version="22", cxx_library="libc++")


def provision_zig(workspace: Workspace, target: Target) -> Compiler:
    folder = provision_wheel(workspace, ZIG)
    zig = folder / "zig"
    settings = {"ZIG_GLOBAL_CACHE_DIR": str(workspace.cache.folder(f"zig/{ZIG.version}"))}
    if target.system == WINDOWS:
        settings |= _ignoring_letter_case(workspace, folder)
    exports = [f"export {variable}={shlex.quote(value)}\n" for variable, value in settings.items()]
    exports.append('export ZIG_LOCAL_CACHE_DIR="${WHEELYARD_SCRATCH:-$ZIG_GLOBAL_CACHE_DIR}"\n')
    return Compiler(
        name="zig",
        wrapped={
            "cc": ["zig", zig, "cc", target.zig_triple],
            "c++": ["zig", zig, "c++", target.zig_triple],
            "fc": ["refuse", "fortran", "This cross compiler has no Fortran."],
        },
        # The linker has stripped already, and the machine's strip cannot read foreign code.
        plain={"ar": [zig, "ar"], "ranlib": [zig, "ranlib"], "rc": [zig, "rc"], "strip": ["true"]},
        identity=_IDENTITY,
        tools=ZIG.tools,
        preamble="".join(exports),
        cache_identity=ZIG.sha256,
    )


def _ignoring_letter_case(workspace: Workspace, zig_folder: Path) -> dict[str, str]:
    """Sources for Windows write <Windows.h> and PowrProf.lib, and MinGW's files are in lower case."""
    name = f"tools/any-case-{fingerprint(zig_folder)}"
    folder = workspace.cache.root / name

    def fill(partial: Path) -> None:
        headers = sorted((zig_folder / "lib/libc/include/any-windows-any").glob("*.h"))
        files = [{"name": path.name, "type": "file", "external-contents": str(path)} for path in headers]
        root = {"name": str(folder / "include"), "type": "directory", "contents": files}
        overlay = {"version": 0, "case-sensitive": "false", "roots": [root]}
        (partial / "overlay.json").write_text(json.dumps(overlay, ensure_ascii=False), encoding="utf-8")

    workspace.cached(name, fill)
    flags = ["-ivfsoverlay", str(folder / "overlay.json"), "-idirafter", str(folder / "include")]
    return {"WHEELYARD_ZIG_FLAGS": "\n".join(flags), "WHEELYARD_WINDOWS_LIBRARIES": str(zig_folder / "lib/libc/mingw")}
