"""Libraries that a wheel may need without holding them."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from wheelyard.audit.platforms import Platform, TaggedLibc
from wheelyard.audit.policy import manylinux

# Patterns for names without `lib` and the extension.
# Drivers belong to the machine's hardware, so repair leaves them out. auditwheel needs their real case.
# These work only with the kernel driver of their own release.
_TIED_TO_KERNEL = (
    *("cuda", "nvcuda", "cudadebugger", "nvcuvid", "nvidia-*", "nvml", "nvoptix"),
    *("nvapi", "nvapi64", "nvEncodeAPI64", "nvofapi64"),
    *("amdocl64", "atiadlxx", "amfrt64"),
)
# The others find the machine's driver at run time, or use a stable interface of the kernel, so a copy can work.
DRIVERS = (
    *_TIED_TO_KERNEL,
    *("OpenCL", "vulkan", "vulkan-1", "ze_loader", "EGL", "GLX", "OpenGL", "GLESv2", "drm", "drm_*", "gbm"),
    *("ibverbs", "rdmacm", "mlx5", "efa"),
)
# Windows and macOS have no EGL or OpenGL ES. Applications bring ANGLE's.
_ANGLE = re.compile(r"(lib)?(egl|glesv2)\.(dll|dylib)")
# What auditwheel and delvewheel add to a name.
_HASH = re.compile(r"(-[0-9a-f]{8,})+(?=\.)")
_VENDOR_RUNTIMES = {
    "OpenMP": "gomp gomp-1 omp omp5 iomp5 iomp5md omp140 vcomp*",
    "CUDA": "cudart* cublas* cudnn* cufft* cufile* cupti* curand* cusolver* cusparse* cutensor* cudss* "
    "nccl npp* nvblas* nvfatbin* nvinfer* nvjitlink* nvjpeg* nvonnxparser* nvperf_* nvrtc* nvshmem* "
    "nvtoolsext* nvvm*",
    "ROCm": "amdhip64* amd_comgr* hsa-runtime64 hipblas* hipfft* hiprand* hiprtc* hipsolver* hipsparse* "
    "miopen rccl rocblas* rocfft* rocm* rocprofiler* rocrand* rocsolver* rocsparse* roctracer* roctx*",
    "oneAPI": "sycl* mkl_* tbb tbb12 tbbmalloc* svml imf intlc irng",
    "Visual C++": "vcruntime* msvcp* concrt* vccorlib*",
}
# Libraries whose name does not give away the package that ships them.
_SHIPPED_BY = {"torch": "c10* caffe2* shm", "pyarrow": "parquet", "mpi4py": "mpi mpi_*"}
_NAME_NOISE = re.compile(r"^(lib|python|py)")
_SHORTEST_TELLING_NAME = 3

_LOADERS: dict[TaggedLibc, re.Pattern[str]] = {
    "glibc": re.compile(r"ld-linux[\w-]*\.so\.\d|ld64\.so\.[12]"),
    "musl": re.compile(r"ld-musl-\w+\.so\.1"),
}
# musl's loader answers to all of these names itself.
_MUSL_ITSELF = re.compile(r"libc\.musl-\w+\.so\.1|lib(c|pthread|rt|m|dl|util|xnet)\.so")
_MUSL_SYSTEM_LIBRARIES = frozenset({"libz.so.1"})
_GLIBC_ITSELF = re.compile(r"lib(c\.so\.6|m\.so\.6|pthread\.so\.0|dl\.so\.2|rt\.so\.1)")


def is_driver_library(name: str) -> bool:
    """Whether a hardware driver supplies it, like `libcuda.so.1`, `libOpenCL.so.1` or `nvcuda.dll`."""
    return _matches(name, " ".join(DRIVERS).lower()) and not _ANGLE.fullmatch(name.lower())


def is_tied_to_kernel(name: str) -> bool:
    """Whether it is a driver's library that no copy can stand in for, also once a repair tool has renamed it."""
    plain = _HASH.sub("", name.lower())
    is_driver_file = re.fullmatch(r"lib[\w-]+\.so(\.\d+)*|(?!cuda\.|lib)\w+\.dll", plain)
    return bool(is_driver_file) and _matches(plain, " ".join(_TIED_TO_KERNEL).lower())


def has_hash(name: str) -> bool:
    return bool(_HASH.search(name))


def vendor_runtime(name: str) -> str | None:
    """The vendor's runtime that the library is part of, if any."""
    return next((vendor for vendor, patterns in _VENDOR_RUNTIMES.items() if _matches(name, patterns)), None)


def may_ship(project: str, library: str) -> bool:
    """Whether the names suggest it, as with `pyarrow` and `libarrow_python.so`. `project` is normalised."""
    words = {_NAME_NOISE.sub("", word).rstrip("0123456789") for word in project.split("-")}
    library_words = {word.rstrip("0123456789") for word in re.split(r"[-_]", _stem(library))}
    shared = any(len(word) >= _SHORTEST_TELLING_NAME for word in words & library_words)
    return shared or _stem(library) == project or _matches(library, _SHIPPED_BY.get(project, ""))


def libc_of(name: str) -> TaggedLibc | None:
    """The C library that this library or loader is part of, if any."""
    if _LOADERS["glibc"].fullmatch(name) or _GLIBC_ITSELF.fullmatch(name):
        return "glibc"
    return "musl" if _LOADERS["musl"].fullmatch(name) or _MUSL_ITSELF.fullmatch(name) else None


def is_system_library(name: str, platform: Platform) -> bool:
    if libc := libc_of(name):
        return platform.libc in (libc, None)
    if platform.libc == "musl":
        return name in _MUSL_SYSTEM_LIBRARIES
    return name in manylinux.system_libraries(platform.libc_version if platform.libc else manylinux.NEWEST_KNOWN)


def _stem(name: str) -> str:
    return name.lower().removeprefix("lib").partition(".")[0]


def _matches(name: str, patterns: str) -> bool:
    # A path is fixed to the build machine, and a repair tool's hash marks a copy that should be in the wheel.
    if "/" in name or has_hash(name):
        return False
    stem = _stem(name)
    # fnmatch compiles each pattern that it is given, and there are hundreds.
    likely = (pattern for pattern in patterns.split() if pattern[0] in ("*", "?", "[", stem[:1]))
    return any(fnmatchcase(stem, pattern) for pattern in likely)
