"""NVIDIA's own tools: nvcc makes libraries, and cuobjdump and nvJitLink judge them without wheelyard's parser."""

import ctypes
import functools
import io
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

from support.machine import needs
from wheelyard.toolchain.cuda.tools import provision_nvcc
from wheelyard.toolchain.fetch.pypi import PinnedWheel, provision_wheel
from wheelyard.workspace import open_workspace

# The kernel differs by architecture, so linked bytes tell which entry was taken. The table is large enough to shrink.
SOURCE = """
__device__ unsigned table[TABLE_SIZE] = {1, 2, 3};
extern "C" __global__ void the_kernel(unsigned *x) {
#ifdef __CUDA_ARCH__
    x[threadIdx.x] = table[x[threadIdx.x]] + __CUDA_ARCH__;
#endif
}
extern "C" int answer() { return 42; }
"""
# These two must be as new as the code that they read.
CUOBJDUMP = PinnedWheel(
    project="nvidia-cuda-cuobjdump",
    version="13.5.76",
    sha256="192bc5e073d6cf5cb9d56a93802b00824bae5900cebcc43060a1416c3da7647a",
    programs="nvidia/cu13/bin",
)
NVJITLINK = PinnedWheel(
    project="nvidia-nvjitlink",
    version="13.5.79",
    sha256="a5921ccc7a3b110952e60bfac6b4886d296f526d51c07beeef7e51113651dcf0",
    programs="nvidia/cu13/lib",
)
_KINDS = {"elf": "sm", "ptx": "compute", "nvvm": "lto"}
_FATBIN_INPUT = 4
ACCEPTED = (0, 0)


@functools.cache
def _provided(provision, *pin):
    with open_workspace("tests") as workspace:
        return provision(workspace, *pin)


def needs_host_compiler():
    needs(shutil.which("gcc") and shutil.which("g++"), "g++")


def _run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def nvcc(codes, *flags, table_size=4):
    """A shared library with these entries, like "sm_86 compute_90 lto_90"."""
    needs_host_compiler()
    targets = [f"-gencode=arch=compute_{code.partition('_')[2]},code={code}" for code in codes.split()]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.cu").write_text(SOURCE)
        options = ["-shared", "-Xcompiler=-fPIC", f"-DTABLE_SIZE={table_size}", *targets, *flags]
        _run(_provided(provision_nvcc), *options, "in.cu", "-o", "out.so", cwd=folder)
        return Path(folder, "out.so").read_bytes()


def cuobjdump(library, *options, folder):
    """What it prints. Any complaint fails the test."""
    result = _run(_provided(provision_wheel, CUOBJDUMP) / "cuobjdump", *options, library, cwd=folder)
    assert not re.search("warning|error|fatal", result.stderr), result.stderr
    return result.stdout


def listed_codes(library):
    """Each entry of the file, in order, like "sm_90a"."""
    listing = cuobjdump(library, "-all", folder=library.parent)
    entries = re.findall(r"^Fatbin (\w+) code:\n=+\narch = sm_(\w+)", listing, re.MULTILINE)
    return [f"{_KINDS[kind]}_{arch}" for kind, arch in entries]


def extracted_codes(library):
    """Each entry with its unpacked bytes; None for LTO code, which cuobjdump only lists."""
    with tempfile.TemporaryDirectory() as folder:
        said = cuobjdump(library, "-all", "-xelf", "all", "-xptx", "all", folder=folder)
        files = {
            kind: [Path(folder, name).read_bytes() for name in re.findall(rf"\d: (\S+\.{extension})", said)]
            for kind, extension in (("sm", "cubin"), ("compute", "ptx"))
        }
    kinds = [(code, code.partition("_")[0]) for code in listed_codes(library)]
    entries = [(code, files[kind].pop(0) if kind in files else None) for code, kind in kinds]
    assert files == {"sm": [], "compute": []}
    return entries


def relocatable_fatbin(library):
    """The one container that `-rdc` leaves for later links."""
    return ELFFile(io.BytesIO(library.read_bytes())).get_section_by_name("__nv_relfatbin").data()


def nvjitlink(fatbin, target, *options):
    """The cubin that NVIDIA's linker makes for a target like "90a"; None if it finds no code for it."""
    cubin = linker_answer(fatbin, target, *options)[1]
    return cubin if b"the_kernel" in cubin else None


def linker_answer(fatbin, target, *options):
    """The statuses of adding the container and of linking, and the cubin."""
    linker = ctypes.CDLL(str(_provided(provision_wheel, NVJITLINK) / "libnvJitLink.so.13"))
    words = [word.encode() for word in (f"-arch=sm_{target}", "-no-cache", *options)]
    handle, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert linker.nvJitLinkCreate(ctypes.byref(handle), len(words), (ctypes.c_char_p * len(words))(*words)) == 0
    try:
        refused = linker.nvJitLinkAddData(handle, _FATBIN_INPUT, fatbin, ctypes.c_size_t(len(fatbin)), b"in")
        if (statuses := (refused, refused or linker.nvJitLinkComplete(handle))) != ACCEPTED:
            return statuses, b""
        assert linker.nvJitLinkGetLinkedCubinSize(handle, ctypes.byref(size)) == 0
        cubin = ctypes.create_string_buffer(size.value)
        assert linker.nvJitLinkGetLinkedCubin(handle, cubin) == 0
        return statuses, cubin.raw
    finally:
        linker.nvJitLinkDestroy(ctypes.byref(handle))
