"""A folder laid out as NVIDIA's installer lays out a toolkit, made of links into its wheels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from wheelyard.binary import read_binary
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.workspace import Workspace

# nvcc reads it from beside the link by which it was started.
_PROFILE = """\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""
_EMPTY_ARCHIVE = b"!<arch>\n"


def link_compiler(root: Path, nvcc: Path) -> None:
    _link(root / "bin", (path for path in (nvcc / "bin").iterdir() if path.name != "nvcc.profile"))
    (root / "bin/nvcc.profile").write_text(_PROFILE, encoding="utf-8")
    (root / "nvvm").symlink_to(nvcc / "nvvm")


def link_headers(root: Path, sources: Sequence[Path]) -> None:
    _link(root / "include", _entries(sources, "include/*"))
    # CMake passes it on from nvcc's profile.
    if not (root / "include/cccl").exists():
        (root / "include/cccl").mkdir()


def link_libraries(root: Path, sources: Sequence[Path]) -> None:
    """The wheels lack the plain names, like libcudart.so, that a link asks for."""
    _link(root / "lib64", (path for path in _entries(sources, "lib/*") if path.is_file()))
    _link(root / "lib64/cmake", _entries(sources, "lib/cmake/*"))
    for library in sorted(root.glob("lib64/*.so.*")):
        if not (plain := library.with_name(f"{library.name.partition('.so.')[0]}.so")).exists():
            plain.symlink_to(library.name)
    (root / "lib").symlink_to("lib64")


def write_driver_stub(workspace: Workspace, toolchain: Toolchain, root: Path) -> None:
    """For `-lcuda`. No wheel has NVIDIA's stub, which also has nothing but names."""
    source, stub = workspace.folder("tmp") / "driver.s", workspace.folder("cuda/lib64/stubs") / "libcuda.so"
    lines = (f".globl {name}\n.type {name}, %function\n{name}:\n" for name in _driver_functions(root))
    source.write_text("".join(lines) + "ret\n", encoding="utf-8")
    flags = ("-shared", "-nostdlib", "-Wl,-soname,libcuda.so.1")
    workspace.run([toolchain.program("cc"), *flags, source, "-o", stub], env=toolchain.environment(workspace))


def write_import_libraries(workspace: Workspace, toolchain: Toolchain, root: Path, sources: Sequence[Path]) -> None:
    """From the DLLs. Most wheels have no library to link, and those of the others need Microsoft's linker."""
    folder, definition = workspace.folder("cuda/lib/x64"), workspace.folder("tmp") / "exports.def"
    libraries = {"cuda": ("nvcuda.dll", _driver_functions(root))}
    for dll in (path for source in sources for path in sorted(source.rglob("*.dll"))):
        with dll.open("rb") as file:
            facts = read_binary(file)
        exports = [name for name in facts.pe.exports if not name.startswith("#")] if facts and facts.pe else []
        libraries[dll.name.partition("64_")[0]] = (dll.name, exports)
    zig = toolchain.compiler.plain["ar"][0]
    for name, (dll_name, exports) in libraries.items():
        definition.write_text("\n".join([f"LIBRARY {dll_name}", "EXPORTS", *exports, ""]), encoding="utf-8")
        workspace.run([zig, "dlltool", "-m", "i386:x86-64", "-d", definition, "-l", folder / f"{name}.lib"])
    (folder / "cudart_static.lib").symlink_to("cudart.lib")
    (folder / "cudadevrt.lib").write_bytes(_EMPTY_ARCHIVE)
    (root / "lib64").symlink_to("lib/x64")


def _driver_functions(root: Path) -> list[str]:
    names = re.findall(r"\bcu[A-Z]\w+", (root / "include/cuda.h").read_text(encoding="latin-1"))
    # The header adds these endings in a build with a default stream for each thread.
    return sorted({f"{name}{end}" for name in names for end in ("", "_ptds", "_ptsz")})


def _entries(sources: Sequence[Path], pattern: str) -> list[Path]:
    return [path for source in sources for path in sorted(source.glob(pattern)) if not path.name.startswith("__")]


def _link(folder: Path, paths: Iterable[Path]) -> None:
    """Of several with one name, the first."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        if not (folder / path.name).is_symlink():
            (folder / path.name).symlink_to(path)
