"""Fetching zig, and telling the compiler wrapper where its parts are."""

from __future__ import annotations

import json
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.compilers.model import Compiler, Identity, exports
from wheelyard.toolchain.compilers.zig.fortran import fortran_offer
from wheelyard.toolchain.compilers.zig.openmp import openmp_offer
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.workspace import Workspace

_IDENTITY = Identity(family="clang", version="22", cxx_library="libc++")


def provision_zig(workspace: Workspace, target: Target) -> Compiler:
    folder = provision_wheel(workspace, ZIG)
    zig = folder / "zig"
    offered = {"openmp": openmp_offer(target), "fortran": fortran_offer(target)}
    offers = {name: offer for name, offer in offered.items() if offer}
    settings = {
        "ZIG_GLOBAL_CACHE_DIR": str(workspace.cache.folder(f"zig/{ZIG.version}")),
        "WHEELYARD_ZIG_PROGRAM": str(zig),
        "WHEELYARD_ZIG_SOURCES": str(_runtime_sources(workspace)),
        "WHEELYARD_ZIG_OFFERS": " ".join(offers),
    }
    if target.system == WINDOWS:
        settings |= _ignoring_letter_case(workspace, folder)
    local_cache = 'export ZIG_LOCAL_CACHE_DIR="${WHEELYARD_SCRATCH:-$ZIG_GLOBAL_CACHE_DIR}"\n'
    return Compiler(
        name="zig",
        wrapped={job: ["zig", zig, job, target.zig_triple] for job in ("cc", "c++", "fc")},
        # The linker has stripped already, and the machine's strip cannot read foreign code.
        plain={"ar": [zig, "ar"], "ranlib": [zig, "ranlib"], "rc": [zig, "rc"], "strip": ["true"]},
        identity=_IDENTITY,
        tools=ZIG.tools,
        preamble=exports(settings) + local_cache,
        offers=offers,
        cache_identity=ZIG.sha256,
    )


def _runtime_sources(workspace: Workspace) -> Path:
    """A copy, as the cache may outlive this install of wheelyard. What is built from it is kept under its name."""
    here = Path(__file__).parent
    sources = {path.name: path.read_text(encoding="utf-8") for path in sorted((here / "sources").iterdir())}
    builders = [path.read_text(encoding="utf-8") for path in sorted(here.parent.glob("wrapper/zig/runtime/*.py"))]

    def fill(folder: Path) -> None:
        for name, text in sources.items():
            (folder / name).write_text(text, encoding="utf-8")

    return workspace.cached(f"tools/zig-runtime-{fingerprint(sources, builders)}", fill)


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
