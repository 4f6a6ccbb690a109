"""Builds the stand-in for NVIDIA's driver, which runs no kernel. standin_cuda.c lists its settings."""

import os
import shutil
import subprocess
from pathlib import Path

from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.workspace import open_workspace


def build_standin_driver(folder, target="linux-x86_64"):
    """The library, named as the real one is."""
    library = folder / ("nvcuda.dll" if target.startswith("windows") else "libcuda.so.1")
    with open_workspace("tests") as workspace:
        toolchain = provision_toolchain(workspace, find_target(target))
    compiler = shutil.which(toolchain.program("cc"), path=os.pathsep.join(map(str, toolchain.search_path)))
    soname = [] if target.startswith("windows") else [f"-Wl,-soname,{library.name}"]
    source = Path(__file__).with_suffix(".c")
    subprocess.run([compiler, "-shared", "-fPIC", "-O1", *soname, source, "-o", library], check=True)
    return library


def standin_settings(library, gpus, *, cuda="13.0", fail="", log=None):
    """Environment variables that give a Linux process this driver, with GPUs like "8.6,12.0"."""
    settings = {"STANDIN_CUDA_GPUS": gpus, "STANDIN_CUDA_VERSION": cuda, "STANDIN_CUDA_FAIL": fail}
    return {"LD_LIBRARY_PATH": str(library.parent), **settings, **({"STANDIN_CUDA_LOG": str(log)} if log else {})}
