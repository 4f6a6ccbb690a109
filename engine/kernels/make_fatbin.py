"""Compile the kernels with NVRTC, and write their fat binary as a C file. Needs the standard library alone."""

from __future__ import annotations

import argparse
import ctypes
import os
import re
import struct
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

_ARCHITECTURE = re.compile(r"(\d{2,3}[af]?)(?:-(real|virtual))?")
# The sections in which NVIDIA's tools, and wheelyard, look for a container and for its wrapper.
_SECTIONS = {"linux": (".nv_fatbin", ".nvFatBinSegment"), "windows": (".nv_fatb", ".nvFatBi")}


class BuildError(Exception):
    pass


class Code(NamedTuple):
    architecture: str
    is_ptx: bool


def parse_architectures(text: str) -> list[Code]:
    """CMake's spelling: 86-real is machine code, 86-virtual is PTX, and 86 is both."""
    codes = set()
    for word in filter(None, map(str.strip, text.split(";"))):
        if not (match := _ARCHITECTURE.fullmatch(word)):
            raise BuildError(f"{word!r} is not a CUDA architecture. Write a list like '75-real;90a-real;120'.")
        kinds = [match[2]] if match[2] else ["real", "virtual"]
        codes |= {Code(match[1], kind == "virtual") for kind in kinds}
    if not codes:
        raise BuildError("No CUDA architecture is given. Set CUDAARCHS to a list like '75-real;120'.")
    return sorted(codes, key=lambda code: (code.is_ptx, int(code.architecture.rstrip("af")), code.architecture))


def load(home: Path, name: str) -> ctypes.CDLL:
    for folder in ("lib", "lib64"):
        for path in sorted((home / folder).resolve().glob("lib*.so.*")):
            if path.name.startswith(f"lib{name}.so."):
                try:
                    return ctypes.CDLL(str(path))
                except OSError as error:
                    raise BuildError(f"{error}. CUDA_HOME must hold libraries for the build machine.") from None
    raise BuildError(f"{home} has no lib/lib{name}.so.N. Set CUDA_HOME to a toolkit with NVRTC and nvFatbin.")


def load_nvrtc(home: Path) -> ctypes.CDLL:
    # NVRTC asks for this library by name, and finds it only if it is loaded or on the search path.
    load(home, "nvrtc-builtins")
    return load(home, "nvrtc")


def toolkit_version(home: Path) -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    load_nvrtc(home).nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def fetch(library: ctypes.CDLL, size_function: str, function: str, handle: ctypes.c_void_p) -> bytes:
    size = ctypes.c_size_t()
    status = library[size_function](handle, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    if status := status or library[function](handle, buffer):
        raise BuildError(f"{function} gave error {status}.")
    return buffer.raw


def strings(*words: str) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(words))(*(word.encode() for word in words))


def compile_for(home: Path, source: bytes, architecture: str) -> dict[Code, bytes]:
    """Both the machine code and the PTX that it was made from."""
    nvrtc, program = load_nvrtc(home), ctypes.c_void_p()
    options = strings(f"--gpu-architecture=sm_{architecture}")
    if status := nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"felloe.cu", 0, None, None):
        raise BuildError(f"nvrtcCreateProgram gave error {status}.")
    if nvrtc.nvrtcCompileProgram(program, len(options), options):
        log = fetch(nvrtc, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog", program).decode(errors="replace")
        major, minor = toolkit_version(home)
        raise BuildError(f"NVRTC {major}.{minor} cannot compile the kernels for sm_{architecture}:\n{log[:-1]}")
    return {
        Code(architecture, False): fetch(nvrtc, "nvrtcGetCUBINSize", "nvrtcGetCUBIN", program),
        Code(architecture, True): fetch(nvrtc, "nvrtcGetPTXSize", "nvrtcGetPTX", program),
    }


def assemble(nvfatbin: ctypes.CDLL, entries: dict[Code, bytes], host: str) -> bytes:
    # Uncompressed: a wheel packs it better, and zstd would need a newer driver.
    handle, options = ctypes.c_void_p(), strings("-64", "-compress=false", f"-host={host}")
    if status := nvfatbin.nvFatbinCreate(ctypes.byref(handle), options, ctypes.c_size_t(len(options))):
        raise BuildError(f"nvFatbinCreate gave error {status}.")
    for code, data in entries.items():
        entry = (handle, data, ctypes.c_size_t(len(data)), code.architecture.encode(), b"felloe")
        if status := nvfatbin.nvFatbinAddPTX(*entry, b"") if code.is_ptx else nvfatbin.nvFatbinAddCubin(*entry):
            raise BuildError(f"nvFatbin refuses {code.architecture} with error {status}. Use one as new as NVRTC.")
    return fetch(nvfatbin, "nvFatbinSize", "nvFatbinGet", handle)


def as_c(fatbin: bytes, toolkit: tuple[int, int], host: str) -> str:
    words = ",\n".join(hex(word) for (word,) in struct.iter_unpack("<Q", fatbin + bytes(-len(fatbin) % 8)))
    container_section, wrapper_section = _SECTIONS[host]
    return f"""/* Generated by make_fatbin.py. */
#include "devices/cuda/fatbin.h"

__attribute__((section("{container_section}"))) static const uint64_t container[] = {{
{words}
}};
__attribute__((section("{wrapper_section}"))) fl_wrapper fl_cuda_wrapper = {{0x466243B1, 1, container, NULL}};
const int fl_cuda_toolkit = {toolkit[0] * 1000 + toolkit[1] * 10};
"""


def make_fatbin(home: Path, source: bytes, codes: list[Code], host: str) -> bytes:
    nvfatbin = load(home, "nvfatbin")
    architectures = sorted({code.architecture for code in codes})
    # Processes, as NVRTC compiles under a lock.
    with ProcessPoolExecutor(min(len(architectures), len(os.sched_getaffinity(0)))) as pool:
        results = pool.map(partial(compile_for, home, source), architectures)
        compiled = {code: data for result in results for code, data in result.items()}
    return assemble(nvfatbin, {code: compiled[code] for code in codes}, host)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda-home", type=Path, required=True)
    parser.add_argument("--architectures", required=True)
    parser.add_argument("--host", choices=_SECTIONS, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    # The result must not depend on the cache of a driver that this machine may have.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    source = "".join(path.read_text(encoding="utf-8") for path in arguments.sources).encode()
    try:
        codes, toolkit = parse_architectures(arguments.architectures), toolkit_version(arguments.cuda_home)
        fatbin = make_fatbin(arguments.cuda_home, source, codes, arguments.host)
    except BuildError as error:
        sys.exit(f"felloe: {error}")
    unfinished = arguments.output.with_suffix(".tmp")
    unfinished.write_text(as_c(fatbin, toolkit, arguments.host))
    unfinished.replace(arguments.output)


if __name__ == "__main__":
    main()
