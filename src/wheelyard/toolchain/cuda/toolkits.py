"""The CUDA toolkits that a variant can name."""

from __future__ import annotations

from dataclasses import dataclass

from wheelyard.errors import BadInputError
from wheelyard.toolchain.fetch.pypi import PinnedWheel


@dataclass(frozen=True, kw_only=True)
class Toolkit:
    version: tuple[int, int]
    gpus: tuple[int, ...]
    compilers: tuple[str, ...]
    # NVRTC, and nvFatbin to put its output in a container.
    libraries: tuple[PinnedWheel, ...]

    def __str__(self) -> str:
        return "{}.{}".format(*self.version)


# For CUDA 11 too, which has none. Version 13 compresses with zstd, which older drivers cannot read.
_NVFATBIN_12 = PinnedWheel(
    project="nvidia-nvfatbin-cu12",
    version="12.9.82",
    sha256="16cbfbd12287508212f22f42dff6ff51cf9b528b906f57f615b080da16dea1ea",
    programs="nvidia/nvfatbin/lib",
)
_NVFATBIN_13 = PinnedWheel(
    project="nvidia-nvfatbin",
    version="13.0.85",
    sha256="5e05287b34c02cb6a7c6d9bbb0bbe6da34665fad49878f30e3a722b4747eb676",
    programs="nvidia/cu13/lib",
)
_NVRTC_11 = PinnedWheel(
    project="nvidia-cuda-nvrtc-cu11",
    version="11.8.89",
    sha256="a8d02f3cba345be56b1ffc3e74d8f61f02bb758dd31b0f20e12277a5a244f756",
    programs="nvidia/cuda_nvrtc/lib",
)
_NVRTC_12 = PinnedWheel(
    project="nvidia-cuda-nvrtc-cu12",
    version="12.9.86",
    sha256="210cf05005a447e29214e9ce50851e83fc5f4358df8b453155d5e1918094dcb4",
    programs="nvidia/cuda_nvrtc/lib",
)
_NVRTC_13 = PinnedWheel(
    project="nvidia-cuda-nvrtc",
    version="13.0.88",
    sha256="ad9b6d2ead2435f11cbb6868809d2adeeee302e9bb94bcf0539c7a40d80e8575",
    programs="nvidia/cu13/lib",
)
TOOLKITS = (
    Toolkit(
        version=(11, 8),
        gpus=(35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90),
        compilers=("nvrtc",),
        libraries=(_NVRTC_11, _NVFATBIN_12),
    ),
    Toolkit(
        version=(12, 9),
        gpus=(50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121),
        compilers=("nvcc", "nvrtc"),
        libraries=(_NVRTC_12, _NVFATBIN_12),
    ),
    Toolkit(
        version=(13, 0),
        gpus=(75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121),
        compilers=("nvcc", "nvrtc"),
        libraries=(_NVRTC_13, _NVFATBIN_13),
    ),
)


def find_toolkit(text: str, compiler: str) -> Toolkit:
    for toolkit in TOOLKITS:
        if text.strip() not in (str(toolkit), str(toolkit.version[0])):
            continue
        if compiler not in toolkit.compilers:
            raise BadInputError(
                f"Neither PyPI nor conda-forge has {compiler} for CUDA {toolkit}.",
                'Choose a later toolkit, or compile the kernels with compiler = "nvrtc".',
            )
        return toolkit
    raise BadInputError(f"wheelyard has no CUDA {text!r}.", f"Choose from: {', '.join(map(str, TOOLKITS))}.")
