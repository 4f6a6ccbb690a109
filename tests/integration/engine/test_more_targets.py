"""The engine on the targets beyond the main six: musl, 32-bit processors, big-endian s390x and Windows on Arm."""

import re
from pathlib import Path

import pytest
import yaml

from support.machine import CHECKOUT, wheelyard
from support.projects import members
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.platforms.targets import TARGETS
from wheelyard.project.model import open_project

ENGINE = CHECKOUT / "engine"
HAS_AVX2 = "avx2" in Path("/proc/cpuinfo").read_text().split()
slow = pytest.mark.slow

DESCRIBE = "import felloe; print(felloe.device('cpu').description)"
# Runs the code with the variables that follow it.
IN_CHILD = """
import os, subprocess, sys
variables = dict(each.split("=", 1) for each in sys.argv[2:])
subprocess.run([sys.executable, "-c", sys.argv[1]], env=os.environ | variables, check=True)
"""


def run(wheel, code, **variables):
    return wheelyard("run", wheel, "--", "-c", IN_CHILD, code, *map("=".join, variables.items())).stdout


def test_each_target_has_openblas_if_the_recipe_pins_one_and_else_the_built_in_product():
    pins = yaml.safe_load((CHECKOUT / "recipes/openblas/conandata.yml").read_text())["wheels"]
    pinned = {pin["platform"] for pin in pins.values()}
    with open_project(ENGINE) as project:
        for target in TARGETS:
            config = project.for_job(target, PYTHONS[0]).config
            found = (config.config_settings["cmake.define.FELLOE_BLAS"], bool(config.conan.requires))
            assert found == (("openblas", True) if target.platform_tag in pinned else ("builtin", False)), target.name


@slow
@pytest.mark.parametrize(
    ("target", "tier", "product"),
    [
        ("musllinux-x86_64", "x86-64-v3" if HAS_AVX2 else "x86-64 baseline", "OpenBLAS"),
        ("musllinux-aarch64", "Arm (NEON)", "OpenBLAS"),
        ("linux-armv7l", "32-bit Arm (VFP)", "the built-in"),
        ("windows-arm64", "Arm (NEON)", "OpenBLAS"),
        ("linux-s390x", "generic", "OpenBLAS"),
    ],
)
def test_the_wheel_passes_its_tests_with_its_product(felloe_build, target, tier, product):
    wheel, report = felloe_build(target)
    (trial,) = report["trials"]
    assert report["evidence"] != "inspected"
    assert trial["command"].startswith("python -m pytest tests")
    assert any("openblas" in name for name in members(wheel)) == (product == "OpenBLAS")
    description = wheelyard("run", wheel, "--", "-c", DESCRIBE).stdout
    assert description.startswith(f"CPU, {tier}")
    assert f"convolution on {product}" in description


@slow
def test_32_bit_arm_takes_neon_where_there_is_some(felloe_build):
    wheel, _ = felloe_build("linux-armv7l")
    assert "32-bit Arm (NEON)" in run(wheel, DESCRIBE, QEMU_CPU="cortex-a7")


@slow
def test_scratch_whose_size_would_wrap_in_32_bits_is_refused(felloe_build):
    """Each of 64 threads would unfold a column of 64 MiB."""
    convolve = """
import array, felloe
x, w = (felloe.tensor(array.array("f", bytes(4 * size)), (1, 1, 1, size)) for size in (2**24 + 63, 2**24))
try:
    felloe.device("cpu").conv2d(x, w)
except MemoryError as error:
    print(error)
"""
    message = run(felloe_build("linux-armv7l")[0], convolve, FELLOE_NUM_THREADS="64")
    assert re.search(r"needs 43\d{8} bytes of scratch, which is too much for a 32-bit process", message)


@slow
def test_a_32_bit_plugin_that_is_cut_short_is_refused(felloe_build):
    load = """
import felloe, pathlib, tempfile
whole = pathlib.Path(felloe.__path__[0], "lib/libfelloe_opencl.so").read_bytes()
with tempfile.NamedTemporaryFile(buffering=0) as cut:
    cut.write(whole[:4096])
    try:
        felloe.load_plugin(cut.name)
    except felloe.PluginError as error:
        print(error)
"""
    assert "the file is cut short" in run(felloe_build("linux-armv7l")[0], load)


@slow
def test_the_c_tests_pass_in_32_bits():
    script = """
cmake -B out -GNinja -DCMAKE_BUILD_TYPE=Release -DFELLOE_BUILD_TESTS=ON -DFELLOE_BLAS=builtin \\
    -DCMAKE_INSTALL_RPATH='$ORIGIN' -DCMAKE_CROSSCOMPILING_EMULATOR="$WHEELYARD_EMULATOR" &&
cmake --build out && ctest --test-dir out --output-on-failure
"""
    output = wheelyard("shell", ENGINE, "-t", "linux-armv7l", "--", "sh", "-c", script).stdout
    assert re.findall(r"Test +#\d+: (\w+) \.* +Passed", output) == ["abi", "inference", "plugins", "copies"]


@slow
def test_the_conan_package_does_without_openblas(tmp_path):
    create = ["create", CHECKOUT / "recipes/felloe", "--build=missing", "--no-remote", "-o", "felloe/*:blas=builtin"]
    result = wheelyard("conan", "-t", "armv7l", "--", *create, "-c", f"tools.cmake.cmake_layout:test_folder={tmp_path}")
    assert re.search(r"C: conv2d gave 300.*built-in", result.stdout + result.stderr)
