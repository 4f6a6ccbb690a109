"""Clang as the CUDA compiler for Windows, where nvcc takes only Microsoft's compiler for host code."""

from __future__ import annotations

import shlex
from itertools import pairwise
from pathlib import Path

from wheelyard.cache.store import remove_tree
from wheelyard.files import write_script
from wheelyard.process import Command, quote_command
from wheelyard.toolchain.compilers.model import Toolchain, exports
from wheelyard.toolchain.fetch.conda import Wanted, pinned_version, provision_environment
from wheelyard.workspace import Workspace

# zig's Clang has no headers for CUDA.
CLANG = "cuda-clang-22"
CONDA_ENVIRONMENTS = {CLANG: [Wanted("linux-64", ("clang-22 22.1.*",))]}

_SHADOWING_HEADERS = {
    # Windows has no such function. Thrust names it for every compiler but Microsoft's, and a call of it will not link.
    "aligned_alloc.h": 'extern "C" void *aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__);\n',
    # Clang's own header includes it, whether or not there is a cuRAND.
    "curand_mtgp32_kernel.h": """\
#if __has_include_next(<curand_mtgp32_kernel.h>)
#include_next <curand_mtgp32_kernel.h>
#endif
""",
    # Its branches for Windows count on Microsoft's math.h.
    "crt/math_functions.hpp": """\
#ifndef WHEELYARD_ISINF
#define WHEELYARD_ISINF
static inline int __isinf(double x) { return __builtin_isinf(x); }
#endif
#pragma push_macro("_WIN32")
#undef _WIN32
#include_next <crt/math_functions.hpp>
#pragma pop_macro("_WIN32")
""",
}


def tools() -> dict[str, str]:
    return {"clang (for CUDA)": pinned_version(CLANG, "clang-22")}


def provision_clang(workspace: Workspace) -> Path:
    def finish(prefix: Path) -> None:
        # Sanitizers for Linux: two fifths of the bytes.
        remove_tree(prefix / "lib/clang/22/lib")

    prefix = provision_environment(workspace, CLANG, subdir="linux-64", what="Clang, for CUDA", finish=finish)
    return prefix / "bin/clang++-22"


def stand_in_for_nvcc(workspace: Workspace, toolchain: Toolchain, root: Path, clang: Path, cuda_major: int) -> Path:
    """Put the compiler wrapper in the place of the toolkit's nvcc. Returns the same under a name of Clang's."""
    shadowing = workspace.folder("cuda/shadowing-headers")
    for name, text in _SHADOWING_HEADERS.items():
        (shadowing / name).parent.mkdir(exist_ok=True)
        (shadowing / name).write_text(text, encoding="utf-8")
    nvcc = (root / "bin/nvcc").rename(root / "bin/nvcc-for-device-code")
    flags = ["--no-default-config", "--target=x86_64-w64-mingw32", f"--cuda-path={root}", f"-I{shadowing}"]
    flags += ["-Wno-unknown-cuda-version", "-isystem", str(root / "include/cccl"), *_mingw_flags(workspace, toolchain)]
    flags += ["-include", str(shadowing / "aligned_alloc.h")]
    # Clang 22 would write the PTX of CUDA 12.9, which lacks the newest GPUs.
    flags += ["--cuda-feature=+ptx90"] if cuda_major >= 13 else []
    settings = {
        "WHEELYARD_CUDA_CLANG": "\n".join([str(clang), *flags]),
        "WHEELYARD_CUDA_NVCC": str(nvcc),
        "WHEELYARD_CUDA_LINK": "\n".join([toolchain.program("c++"), f"-L{root / 'lib/x64'}"]),
    }
    for name, manner in {"nvcc": "nvcc", "clang++": "clang"}.items():
        call = quote_command([*toolchain.wrapper, "cuda", manner])
        write_script(root / ("bin" if name == "nvcc" else "clang") / name, f'{exports(settings)}exec {call} "$@"')
    return root / "clang/clang++"


def _mingw_flags(workspace: Workspace, toolchain: Toolchain) -> list[str]:
    """The headers and macros with which zig compiles C++, as zig links the result."""
    empty = workspace.folder("tmp") / "empty.cpp"
    empty.touch()
    command: Command = [toolchain.program("c++"), "-###", "-S", empty, "-o", empty.with_suffix(".s")]
    said = workspace.run(command, env=toolchain.environment(workspace))
    words = shlex.split(next(line for line in said.splitlines() if '"-cc1"' in line))
    pairs = list(pairwise(words))
    flags = [
        "-nostdlibinc",
        "-D_ALLOW_UNSUPPORTED_LIBCPP",
        *(f"-D{value}" for flag, value in pairs if flag == "-D" and value != "NDEBUG"),
    ]
    for folder in (value for flag, value in pairs if flag == "-isystem"):
        # Clang's own headers, which wrap the C++ library's, must come between the two.
        if "/libcxx" in folder:
            flags += ["-stdlib++-isystem", folder]
        elif "/libc/" in folder:
            flags += ["-idirafter", folder]
    return flags
