"""CUDA for Windows: Clang compiles it, zig links, and nvcc's common flags are translated.

`manner` is `nvcc` where it stands in for that, and `clang` where CMake is to know it for what it is.
"""

import os
import sys

from wheelyard.toolchain.compilers.wrapper.arguments import flat, grouped, inputs, split_link, values
from wheelyard.toolchain.compilers.wrapper.common import (
    RefusedFlagError,
    adapt_for_any,
    folders,
    is_question,
    stops_before_linking,
)
from wheelyard.toolchain.compilers.wrapper.zig.flags import translate
from wheelyard.toolchain.compilers.wrapper.zig.notes import note

_TRIPLE = "x86_64-windows-gnu"
# Clang's own is too old for CUDA 13.
_DEFAULT_ARCH = "sm_75"
_DEVICE_CODE_ALONE = ("fatbin", "cubin", "ptx", "optix-ir")
# nvcc's flags go by their short names, with no dash.
_SHORT_NAMES = {
    "generate-code": "gencode",
    "gpu-architecture": "arch",
    "gpu-code": "code",
    "compiler-options": "Xcompiler",
    "ptxas-options": "Xptxas",
    "compiler-bindir": "ccbin",
    "relocatable-device-code": "rdc",
    "device-c": "dc",
    "device-link": "dlink",
    "generate-line-info": "lineinfo",
    "threads": "t",
}
_WITH_VALUE = (
    *("gencode", "arch", "code", "Xcompiler", "Xptxas", "Xfatbin", "Xcudafe", "ccbin", "cudart", "rdc", "t", "std"),
    *("maxrregcount", "default-stream", "compress-mode", "diag-suppress"),
)
# They steer nvcc's own front end, its speed or its warnings; or ask for what Clang always does.
_DROPPED = (
    *("ccbin", "t", "Xcudafe", "diag-suppress", "Wno-deprecated-gpu-targets", "allow-unsupported-compiler", "m64"),
    *("expt-relaxed-constexpr", "expt-extended-lambda", "extended-lambda", "forward-unknown-to-host-compiler"),
    *("cudart", "compress-mode", "use-local-env"),
)
_TRANSLATED = {
    # Clang's -ffast-math would also take it that there is no NaN.
    "use_fast_math": ["-fgpu-approx-transcendentals", "-fgpu-flush-denormals-to-zero"],
    "lineinfo": ["-gline-tables-only"],
    "G": ["-g", "--cuda-noopt-device-debug"],
}
_PASSED_TO = {"Xptxas": "-Xcuda-ptxas", "Xfatbin": "-Xcuda-fatbinary"}
_SEPARATE_COMPILATION = ("dc", "dlink", "fgpu-rdc", "fcuda-rdc")


def cuda_call(manner: str, arguments: list[str]) -> list[str]:
    clang, nvcc = folders("WHEELYARD_CUDA_CLANG"), os.environ["WHEELYARD_CUDA_NVCC"]
    asks = is_question(arguments) or "-V" in arguments or "__cmake_determine_cuda" in arguments
    if any(word.lstrip("-") in _DEVICE_CODE_ALONE for word in arguments if word[:1] == "-") or (
        asks and manner == "nvcc"
    ):
        return [nvcc, *arguments]
    if asks:
        return [*clang, *arguments]
    # In a cross build, CMake passes these with no value.
    arguments = from_nvcc([word for word in arguments if word not in ("--sysroot=", "--target=")])
    # As in nvcc, device code is optimised unless it is to be debugged.
    if not values(arguments, "-O"):
        arguments = ["-O3", *arguments]
    if stops_before_linking(arguments):
        return _compile_call(clang, arguments)
    return _link_call(clang, arguments, ["-lcudart"] if manner == "nvcc" else [])


def _compile_call(clang: list[str], arguments: list[str]) -> list[str]:
    if "cuda" not in values(arguments, "-x") and not any(word.endswith(".cu") for word in inputs(arguments)):
        return [
            "/usr/bin/env",
            folders("WHEELYARD_CUDA_LINK")[0],
            *flat([each for each in grouped(arguments) if not _is_cudas(each)]),
        ]
    note("cuda-by-clang")
    return [*clang, "-Qunused-arguments", *adapt_for_any(translate(arguments, _TRIPLE))]


def _link_call(clang: list[str], arguments: list[str], runtime: list[str]) -> list[str]:
    import subprocess
    import tempfile

    cudas = flat([group for group in grouped(arguments) if _is_cudas(group)])
    flags, words = split_link(flat([group for group in grouped(arguments) if not _is_cudas(group)]))
    linking = []
    for word in words:
        if isinstance(word, str) and not word.endswith(".cu"):
            linking.append(word)
            continue
        linking.append(tempfile.mkdtemp(prefix="objects-", dir=os.environ.get("WHEELYARD_SCRATCH")) + "/cuda.obj")
        source = [word] if isinstance(word, str) else word
        if status := subprocess.call(_compile_call(clang, [*cudas, *flags, "-c", *source, "-o", linking[-1]])):
            sys.exit(status)
    linker, *library_folders = folders("WHEELYARD_CUDA_LINK")
    return ["/usr/bin/env", linker, *(word for word in linking if word != "-v"), *library_folders, *runtime]


def _is_cudas(group: list[str]) -> bool:
    return group[0].startswith(("--cuda-", "--no-cuda-", "--offload-", "-Xcuda-", "-Xarch_", "-fgpu-", "-fcuda-"))


def from_nvcc(arguments: list[str]) -> list[str]:
    """Clang's own flags pass as they are."""
    translated: list[str] = []
    # For each architecture: whether its PTX is kept.
    archs: dict[str, bool] = {}
    pair: dict[str, str] = {}
    remaining = iter(arguments)
    for argument in remaining:
        flag, equals, value = argument.partition("=")
        name = _SHORT_NAMES.get(flag.lstrip("-"), flag.lstrip("-")) if flag.startswith("-") else ""
        if name in _WITH_VALUE and not equals:
            value = next(remaining, "")
        if name in _SEPARATE_COMPILATION or (name, value) == ("rdc", "true"):
            raise RefusedFlagError(f"{argument} is refused: Clang cannot link device code for Windows.", "cuda-msvc")
        if name == "gencode":
            _add_archs(archs, value.partition("code=")[2])
        elif name in ("arch", "code"):
            pair[name] = value
        elif argument == "-x":
            translated += ["-x", {"cu": "cuda"}.get(language := next(remaining, ""), language)]
        elif name not in (*_DROPPED, "rdc"):
            translated += _translate(argument, name, value)
    is_named = archs or any(word.startswith(("--cuda-gpu-arch", "--offload-arch")) for word in arguments)
    alone = pair.get("arch", "" if is_named else _DEFAULT_ARCH)
    _add_archs(archs, pair.get("code") or f"{alone},{alone.replace('sm_', 'compute_')}")
    for arch, with_ptx in archs.items():
        translated += [f"--cuda-gpu-arch=sm_{arch}", f"--{'' if with_ptx else 'no-'}cuda-include-ptx=sm_{arch}"]
    return translated


def _add_archs(archs: dict[str, bool], codes: str) -> None:
    for code in filter(None, (word.strip("[]\"\\' ") for word in codes.split(","))):
        kind, _, arch = code.partition("_")
        if kind not in ("sm", "compute"):
            raise RefusedFlagError(f"The architecture {code} is refused: name each one, like sm_86.", "cuda-msvc")
        archs[arch] = archs.get(arch, False) or kind == "compute"


def _translate(argument: str, name: str, value: str) -> list[str]:
    words = value.strip("\"'").replace(",", " ").split()
    if name == "Xcompiler":
        return words
    if name in _PASSED_TO:
        return [each for word in words for each in (_PASSED_TO[name], word)]
    if name == "maxrregcount":
        return ["-Xcuda-ptxas", f"--maxrregcount={value}"]
    if name == "default-stream":
        return (
            ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1", "-fgpu-default-stream=per-thread"]
            if value == "per-thread"
            else []
        )
    return [f"-std={value}"] if name == "std" else _TRANSLATED.get(name, [argument])
