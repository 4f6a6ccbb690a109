"""A toolkit that CMake finds, NVIDIA's libraries, and PyTorch's."""

import shutil
from pathlib import Path

import pytest
from packaging.metadata import Metadata

from support.machine import CHECKOUT, needs, wheelyard
from support.projects import PROJECT, build, failed_build, members, write_files
from support.splits import containers_in, dist_info_file, members_of

FILES = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.24)
project(demo LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_library(kernels SHARED kernels.cu)
target_compile_options(kernels PRIVATE --expt-relaxed-constexpr --use_fast_math -lineinfo)
target_link_libraries(kernels PRIVATE CUDA::cudart CUDA::curand)
set_target_properties(kernels PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
add_library(driver SHARED driver.cpp)
target_link_libraries(driver PRIVATE CUDA::cuda_driver)
install(TARGETS kernels driver LIBRARY DESTINATION demo RUNTIME DESTINATION demo)
""",
    "kernels.cu": """\
#include <curand.h>
#include <cuda/std/array>
__global__ void fill(int *out) { *out = cuda::std::array<int, 1>{7}[0]; }
extern "C" int version() { int answer = 0; fill<<<1, 1>>>(nullptr); curandGetVersion(&answer); return answer; }
""",
    "driver.cpp": '#include <cuda.h>\nextern "C" int start() { return cuInit(0); }',
    "demo/__init__.py": """\
import os, pathlib
for dll in pathlib.Path(__file__).parents[1].glob("nvidia/**/*.dll"):
    os.add_dll_directory(str(dll.parent))
""",
    "demo/__main__.py": """\
import ctypes, pathlib
assert ctypes.CDLL(str(next(pathlib.Path(__file__).parent.glob("*kernels.*")))).version() > 10000
""",
}


def project_with(folder, variant):
    config = f"""\
[build-system]
requires = ["scikit-build-core>=0.11"]
build-backend = "scikit_build_core.build"
{PROJECT}
[tool.scikit-build]
wheel.py-api = "py3"
[tool.wheelyard]
test-command = "python -m demo"
[tool.wheelyard.cuda.gpu]
architectures = ["8.6"]
layout = "drop-in"
{variant}
"""
    return write_files(folder / "demo", FILES | {"pyproject.toml": config})


def requirements_of(wheel):
    return list(map(str, Metadata.from_email(dist_info_file(wheel, "METADATA")).requires_dist or ()))


@pytest.mark.parametrize(
    ("target", "toolkit"),
    [
        ("linux-x86_64", "13.0"),
        *(pytest.param(target, "13.0", marks=pytest.mark.slow) for target in ("aarch64", "windows")),
        *(pytest.param(target, "12.9", marks=pytest.mark.slow) for target in ("x86_64", "aarch64", "windows")),
    ],
)
def test_a_named_library_is_linked_and_required_and_the_runtime_is_carried(tmp_path, target, toolkit):
    needs(target != "windows" or shutil.which("wine"), "wine wine64")
    project = project_with(tmp_path, f'toolkit = "{toolkit}"\nlibraries = ["cuRAND"]')
    (result,) = build(project, tmp_path / "out", "--cuda", "gpu", "-t", target, "--require-run")
    assert requirements_of(result["wheel"]) == [
        "nvidia-curand<11,>=10.4" if toolkit == "13.0" else "nvidia-curand-cu12<11,>=10.3"
    ]
    names = " ".join(members(result["wheel"]))
    assert ("curand" in names, "cudart" in names, "licenses/nvidia-cuda-runtime" in names) == (False, True, True)
    (why,) = result["report"]["trials"][0]["not_loaded"].values()
    assert why in ("it needs a driver (libcuda.so.1)", "it needs a driver (nvcuda.dll)")


def test_a_library_that_is_not_named_says_how_to_name_it(tmp_path):
    _, error = failed_build(project_with(tmp_path, 'toolkit = "13.0"'), tmp_path / "out", "--cuda", "gpu")
    assert 'libraries = ["' in error


@pytest.mark.slow
def test_every_library_links(tmp_path):
    calls = {"cublas": "cublasGetProperty", "cudnn": "cudnnGetProperty", "cusparse": "cusparseGetProperty"}
    source = "".join(f"#include <{name.replace('cublas', 'cublas_v2')}.h>\n" for name in (*calls, "nccl"))
    body = "".join(f"{call}(MAJOR_VERSION, &each); if (each < 9) return 0;" for call in calls.values())
    source += "__global__ void empty() {}\n"
    source += f'extern "C" int version() {{ int each; {body} ncclGetVersion(&each); return each; }}'
    project = project_with(tmp_path, f'toolkit = "13.0"\nlibraries = {[*calls, "nccl"]}')
    cmake = FILES["CMakeLists.txt"].replace("CUDA::curand", "CUDA::cublas CUDA::cusparse cudnn nccl")
    write_files(project, {"kernels.cu": source, "CMakeLists.txt": cmake})
    (result,) = build(project, tmp_path / "out", "--cuda", "gpu")
    assert len(requirements_of(result["wheel"])) >= 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "target", "torch"),
    [("pt214", "x86_64", "2.14.1"), ("pt214", "aarch64", "2.14.1"), ("pt28", "x86_64", "2.8.0")],
)
def test_the_torch_example_runs_beside_the_torch_that_it_was_built_for(tmp_path, variant, target, torch):
    results = build(CHECKOUT / "examples/torch-softclip", tmp_path, "--cuda", variant, "-t", target, "--require-run")
    (wheel,) = (Path(each["wheel"]) for each in results if "/sm86/" in each["wheel"])
    assert f"-1.0+{variant}cu" in wheel.name
    assert requirements_of(wheel) == [f"torch=={torch}"]
    (library,) = (data for name, data in members_of(wheel).items() if ".so" in name)
    assert {name for entries in containers_in(library).values() for name, _ in entries} == {"sm_86"}
    assert f"cpu: right, with torch {torch}" in wheelyard("run", wheel, "--", "-m", "softclip").stdout
