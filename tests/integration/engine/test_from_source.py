"""The engine as its users build it without wheelyard's pipeline, and as a Conan package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.machine import CHECKOUT, needs, wheelyard
from support.tree import files_with_tests
from wheelyard.toolchain.fetch.pypi import CMAKE, NINJA, provision_wheel
from wheelyard.workspace import open_workspace

ENGINE = CHECKOUT / "engine"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(("blas", "described_as"), [("builtin", "built-in"), ("system", "CBLAS")])
def test_pip_install_passes_the_engines_tests(tmp_path, qemu, blas, described_as):
    needs(shutil.which("gcc"), "gcc")
    needs(blas == "builtin" or any(Path("/usr/include").glob("*/cblas.h")), "libblas-dev")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--target", site, f"-Ccmake.define.FELLOE_BLAS={blas}", ENGINE)
    env = {**os.environ, "PYTHONPATH": str(site), "FELLOE_EXPECT_BLAS": described_as}
    output = run(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-vrs", cwd=ENGINE, env=env)
    passed = set(re.findall(r"(?m)^(\S+\.py)::.* PASSED", output))
    assert passed == {name for name in files_with_tests(ENGINE) if name.endswith(".py")}
    assert "numpy" not in output.partition("short test summary")[2].lower()
    if blas == "builtin":
        # The baseline tier is other code, which a compiler may get wrong on its own.
        on_baseline = [qemu, "-cpu", "Nehalem", sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
        tests = ["tests/test_cpu.py::test_whole_vectors_and_tails_match_the_reference", "tests/test_product.py"]
        run(*on_baseline, *tests, cwd=ENGINE, env=env)


def test_c_abi_under_sanitizers(tmp_path, cmake):
    needs(shutil.which("gcc"), "gcc")
    flags = "-DCMAKE_C_FLAGS=-fsanitize=address,undefined -fno-sanitize-recover=all"
    cmake("cmake", "-S", ENGINE, "-B", tmp_path, "-GNinja", "-DFELLOE_BUILD_TESTS=ON", "-DFELLOE_BLAS=builtin", flags)
    cmake("cmake", "--build", tmp_path)
    output = cmake("ctest", "--test-dir", tmp_path, "--no-tests=error", "--output-on-failure")
    passed = {f"tests/c/test_{name}.c" for name in re.findall(r"Test +#\d+: (\w+) \.* +Passed", output)}
    assert passed == {name for name in files_with_tests(ENGINE) if not name.endswith(".py")}


@pytest.fixture
def cmake():
    with open_workspace("tests") as workspace:
        folders = [str(provision_wheel(workspace, pin)) for pin in (CMAKE, NINJA)]
    return lambda *command: run(*command, env={**os.environ, "PATH": os.pathsep.join([*folders, os.environ["PATH"]])})


def test_conan_package_serves_c_and_cpp_under_qemu(tmp_path):
    create = ["create", CHECKOUT / "recipes/felloe", "--build=missing", "--no-remote"]
    result = wheelyard(
        "conan", "-t", "aarch64", "--", *create, "-c", f"tools.cmake.cmake_layout:test_folder={tmp_path}"
    )
    output = result.stdout + result.stderr
    assert "C: conv2d gave 300" in output
    assert "OpenBLAS" in output.partition("C: conv2d gave 300")[2].splitlines()[0]
    assert "C++: relu gave 0 2" in output
    assert "emulator" in output
