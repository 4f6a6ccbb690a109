"""NVIDIA's compilers: nvcc 13 and NVRTC from its wheels, and nvcc 12 from conda-forge."""

from __future__ import annotations

from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.toolchain.cuda.toolkits import Toolkit
from wheelyard.toolchain.fetch.conda import Wanted, pinned_version, provision_environment
from wheelyard.toolchain.fetch.pypi import PinnedWheel, unpack_wheel
from wheelyard.workspace import Workspace

NVCC_12 = "cuda-nvcc-12.9"
CONDA_ENVIRONMENTS = {NVCC_12: [Wanted("linux-64", ("cuda-nvcc-impl 12.9.*",))]}
_ROOT = "nvidia/cu13"

# The first of its series, so that every CUDA 13 driver can compile its PTX.
NVCC = PinnedWheel(
    project="nvidia-cuda-nvcc",
    version="13.0.88",
    sha256="56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03",
    programs=f"{_ROOT}/bin",
)
_NVCC_PARTS = (
    NVCC,
    PinnedWheel(
        project="nvidia-nvvm",
        version="13.0.88",
        sha256="c5f41ffeb6466944a026dfa5317d7d85355c119bbec279205d22f1869d1054e0",
        programs=f"{_ROOT}/nvvm/bin",
    ),
    PinnedWheel(
        project="nvidia-cuda-crt",
        version="13.0.88",
        sha256="2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4",
        programs=f"{_ROOT}/bin",
    ),
    PinnedWheel(
        project="nvidia-cuda-runtime",
        version="13.0.96",
        sha256="7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
        programs=f"{_ROOT}/bin",
    ),
)


def provision_nvcc(workspace: Workspace) -> Path:
    """The program, with the CUDA runtime beside it. It needs the machine's gcc and g++."""

    def fill(folder: Path) -> None:
        # nvcc finds its parts by relative paths, so they share a folder.
        for pin in _NVCC_PARTS:
            unpack_wheel(workspace, pin, folder)
        # Its profile looks for the runtime here.
        (folder / _ROOT / "lib64").symlink_to("lib")

    name = f"tools/{NVCC.project}-{NVCC.version}-{fingerprint([pin.sha256 for pin in _NVCC_PARTS])[:8]}"
    folder = workspace.downloaded(name, f"nvcc {NVCC.version}", fill)
    return folder / NVCC.programs / "nvcc"


def provision_nvcc_of(workspace: Workspace, toolkit: Toolkit) -> tuple[Path, dict[str, str]]:
    """The folder that holds its `bin` and `nvvm`, and its version."""
    if NVCC.version.startswith(f"{toolkit}."):
        return provision_nvcc(workspace).parents[1], NVCC.tools
    prefix = provision_environment(workspace, NVCC_12, subdir="linux-64", what="nvcc 12.9")
    return prefix, {"cuda-nvcc": pinned_version(NVCC_12, "cuda-nvcc-tools")}


def provision_nvrtc(workspace: Workspace, toolkit: Toolkit) -> Path:
    """The folder whose `lib` holds NVRTC and nvFatbin."""

    def fill(folder: Path) -> None:
        (folder / "lib").mkdir()
        for pin in toolkit.libraries:
            unpack_wheel(workspace, pin, folder)
            for library in (folder / pin.programs).glob("*.so*"):
                # The second copy of each is as large, and only a fallback for NVIDIA's own use.
                library.unlink() if ".alt." in library.name else library.rename(folder / "lib" / library.name)

    name = f"tools/nvrtc-{toolkit}-{fingerprint([pin.sha256 for pin in toolkit.libraries])[:8]}"
    return workspace.downloaded(name, f"NVRTC {toolkit}", fill)
