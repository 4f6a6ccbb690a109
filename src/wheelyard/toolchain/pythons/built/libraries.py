"""zlib and libffi, for the modules zlib and ctypes."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from wheelyard.installation import PACKAGE
from wheelyard.platforms.cpus import AARCH64, X86_64
from wheelyard.platforms.systems import WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.pythons.built.shop import Shop, built_once, open_shop
from wheelyard.workspace import Workspace

_SUITE = "trixie"
_ZLIB = (
    "adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast inflate inftrees trees uncompr zutil"
)
_FFI = "prep_cif.c types.c raw_api.c java_raw_api.c closures.c tramp.c"
# Its name for the CPU, its folder for that, and the files there.
_FFI_PORTS = {
    X86_64: ("X86_64", "x86", "ffi64.c unix64.S ffiw64.c win64.S"),
    AARCH64: ("AARCH64", "aarch64", "ffi.c sysv.S"),
}
# Debian's copy has no configure script.
_FFI_CONFIG = """\
#define STDC_HEADERS 1
#define HAVE_MEMCPY 1
#define HAVE_AS_CFI_PSEUDO_OP 1
#define HAVE_AS_X86_PCREL 1
#define HAVE_AS_X86_64_UNWIND_SECTION_TYPE 1
#define EH_FRAME_FLAGS "a"
#ifdef LIBFFI_ASM
#define FFI_HIDDEN(name)
#else
#define FFI_HIDDEN
#endif
#ifndef _WIN32
#define HAVE_ALLOCA_H 1
#define HAVE_LONG_DOUBLE 1
#endif
"""


def provision_libraries(workspace: Workspace, target: Target) -> Path:
    """A prefix with static libraries; for Windows, a folder with DLLs of the names that conda-forge's have."""

    def fill(prefix: Path) -> None:
        for name in ("include", "lib"):
            (prefix / name).mkdir()
        with open_shop(workspace, target, "libraries-build") as shop:
            compiled = {"z": _zlib(shop, prefix / "include"), "ffi": _libffi(shop, target, prefix / "include")}
            for name, objects in compiled.items():
                if target.system == WINDOWS:
                    dll = prefix / {"z": "zlib.dll", "ffi": "ffi-8.dll"}[name]
                    shop.run(shop.folder, "cc", "-shared", "-s", *objects, "-o", dll)
                else:
                    shop.run(shop.folder, "ar", "rcs", prefix / f"lib/lib{name}.a", *objects)

    return built_once(workspace, f"libraries-{target.name}", f"zlib and libffi for {target.name}", fill)


def _zlib(shop: Shop, include: Path) -> list[Path]:
    root = shop.unpack("zlib", _SUITE)
    for name in ("zlib.h", "zconf.h"):
        shutil.copy(root / name, include)
    return _compile(shop, [root / f"{name}.c" for name in _ZLIB.split()], "-DHAVE_UNISTD_H")


def _libffi(shop: Shop, target: Target, include: Path) -> list[Path]:
    root, (cpu, folder, files) = shop.unpack("libffi", _SUITE), _FFI_PORTS[target.cpu]
    is_windows = target.system == WINDOWS
    known = {"TARGET": "ARM_WIN64" if is_windows else cpu, "HAVE_LONG_DOUBLE": "0" if is_windows else "1"}
    template = (root / "include/ffi.h.in").read_text(encoding="utf-8")
    (include / "ffi.h").write_text(
        re.sub(r"@(\w+)@", lambda match: known.get(match[1], "0"), template), encoding="utf-8"
    )
    shutil.copy(root / "src" / folder / "ffitarget.h", include)
    (root / "include/fficonfig.h").write_text(_FFI_CONFIG, encoding="utf-8")
    sources = [
        *(root / "src" / name for name in _FFI.split()),
        *(root / "src" / folder / name for name in files.split()),
    ]
    if is_windows:
        sources.append(Path(shutil.copy(PACKAGE / "toolchain/compilers/zig/sources/windows_clear_cache.c", root)))
    return _compile(shop, sources, f"-I{include}", f"-I{root}/include", *(["-DFFI_BUILDING_DLL"] if is_windows else []))


def _compile(shop: Shop, sources: list[Path], *flags: str) -> list[Path]:
    for source in sources:
        shop.run(source.parent, "cc", "-w", "-fPIC", *flags, "-c", source, "-o", source.with_suffix(".o"))
    return [source.with_suffix(".o") for source in sources]
