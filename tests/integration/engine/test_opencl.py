"""The GPU kernels and their launch plans, run by PoCL. The engine's own tests run on it when its wheel is built."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.machine import CHECKOUT, needs
from support.wheels import library

POCL = Path("/etc/OpenCL/vendors/pocl.icd")
PRELUDE = """
import felloe, numpy

cpu, opencl = felloe.device("cpu"), felloe.device("opencl")
random = numpy.random.default_rng(0)

def sample(shape):
    return felloe.tensor(random.standard_normal(shape, dtype="f"))

def results(device, name, operands):
    result = getattr(device, name)(*operands)
    return [numpy.asarray(each) for each in (result if isinstance(result, tuple) else [result])]

def compare(name, shapes, *arguments):
    forward = [*map(sample, shapes), *arguments]
    backward = [sample(getattr(cpu, name)(*forward).shape), *forward]
    for call in ((name, forward), (name + "_backward", backward)):
        for got, again, wanted in zip(results(opencl, *call), results(opencl, *call), results(cpu, *call), strict=True):
            case = f"{call[0]} {shapes} {arguments}"
            numpy.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5 * abs(wanted).max(), err_msg=case)
            assert got.tobytes() == again.tobytes(), case
"""


@pytest.fixture(scope="module")
def python(felloe_build, tmp_path_factory):
    needs(POCL.exists(), "pocl-opencl-icd")
    site = tmp_path_factory.mktemp("opencl")
    with zipfile.ZipFile(felloe_build("linux-x86_64")[0]) as wheel:
        wheel.extractall(site)

    def run(*arguments, status=0, cwd=None, **settings):
        env = os.environ | {"PYTHONPATH": str(site), "OCL_ICD_VENDORS": str(POCL), **settings}
        command = [sys.executable, *arguments]
        result = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


def test_pocl_passes_the_check_and_ranks_below_the_cpu(python):
    assert python("-c", "import felloe; print(*(d.name for d in felloe.devices()))").split() == ["cpu", "opencl:0"]
    assert "(Portable Computing Language)): passed" in python("-m", "felloe", "check", "opencl")


# The grid has at most 4,096 groups of 256 threads; a tile of convolution is 64 by 64.
PLANS = {
    "more items than threads": "compare('relu', [(2**20 + 777,)]); compare('lrn', [(3, 5, 70001)], 4, 2.0, 0.75, 1.0)",
    "softmax by groups": "for n in (127, 128, 257, 300001): compare('softmax', [(2, n, 3)], 1)",
    "more lanes than groups": "compare('softmax', [(4100, 130)], 1)",
    "long lanes side by side": "compare('softmax', [(128, 16400)], 0)",
    "more tiles than groups": "compare('conv2d', [(1, 1, 520, 513), (1, 1, 2, 2)])",
    "ragged tiles": "compare('conv2d', [(1, 65, 9, 10), (130, 65, 3, 2)], 1, 1)",
    "slices of dw": "compare('conv2d', [(5, 3, 37, 41), (70, 3, 5, 5)], (2, 1), (2, 0))",
    "largest arguments": """
big = 2**31 - 1
compare('conv2d', [(1, 2, 3, 3), (2, 2, 2, 2)], big, big)
compare('lrn', [(1, 5, 2)], big, 1e9, 0.75, 1.0)
compare('max_pool2d', [(1, 3, 4)], big, (1, big), big // 2)
compare('avg_pool2d', [(1, 3, 4)], big, (1, big), big // 2)
""",
    "random windows": """
def pair(low, high):
    return tuple(random.integers(low, high).tolist())

for _ in range(100):
    kernel, stride, (channels, filters) = pair(1, [6, 6]), pair(1, [5, 5]), pair(1, [6, 6])
    x = (2, channels, *pair(kernel, 14))
    compare('conv2d', [x, (filters, channels, *kernel)], stride, pair(0, [7, 7]))
    for name in ('max_pool2d', 'avg_pool2d'):
        compare(name, [x], kernel, stride, pair(0, [size // 2 + 1 for size in kernel]))
    compare('lrn', [x], kernel[0], 1.5, 0.6, 2.0)
""",
}


@pytest.mark.parametrize("plan", PLANS)
def test_agrees_with_the_cpu_and_with_itself(python, plan):
    python("-c", PRELUDE + PLANS[plan])


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    """Settings that put a stand-in for a driver with small limits for each kernel in front of PoCL."""
    folder, source = tmp_path_factory.mktemp("limited"), (CHECKOUT / "tests/support/standin_opencl.c").read_text()
    (folder / "libOpenCL.so.1").write_bytes(library(source=source, needs=["libreal.so"]))
    (folder / "libreal.so").symlink_to("/usr/lib/x86_64-linux-gnu/libOpenCL.so.1")
    return lambda limit, with_barrier: {
        "LD_LIBRARY_PATH": str(folder),
        "STANDIN_OPENCL_LIMIT": str(limit),
        "STANDIN_OPENCL_BARRIER_LIMIT": str(with_barrier),
    }


def groups_launched(said):
    return {name: int(group) for name, group in re.findall(r"launched fl_(\w+) in groups of (\d+)", said)}


# All kernels with a barrier, and one without.
SHARING = f"{PLANS['slices of dw']}; compare('softmax', [(2, 257, 3)], 1); compare('softmax', [(4100, 130)], 1)"
WITH_BARRIER = ("conv2d", "conv2d_dx", "conv2d_dw", "long_softmax", "long_softmax_backward")


@pytest.mark.parametrize(("limit", "with_barrier", "group", "barrier_group"), [(128, 1, 64, 1), (1, 128, 1, 64)])
def test_each_kernel_runs_within_its_own_limit(python, limited, limit, with_barrier, group, barrier_group):
    said = python("-c", PRELUDE + SHARING, **limited(limit, with_barrier))
    assert groups_launched(said) == {"sum_slices": group, **dict.fromkeys(WITH_BARRIER, barrier_group)}


def test_the_check_passes_with_the_limits_of_apples_cpu_device(python, limited):
    said = python("-m", "felloe", "check", "opencl", **limited(128, 1))
    assert "(Portable Computing Language)): passed" in said
    assert set(groups_launched(said).values()) == {64, 1}


@pytest.mark.slow
@pytest.mark.parametrize("limit", [1, 4, 20, 128])
def test_a_device_with_small_groups_runs_every_plan(python, limit):
    python("-c", PRELUDE + "\n".join(PLANS.values()), POCL_MAX_WORK_GROUP_SIZE=str(limit))


def test_long_sums_keep_infinity_nan_and_precision(python):
    script = """
x = numpy.zeros((3, 300), "f")
x[0, 1:], x[1, 299], x[2] = -numpy.inf, numpy.nan, -numpy.inf
y = numpy.asarray(opencl.softmax(felloe.tensor(x), 1))
assert y[0].tolist() == [1] + [0] * 299 and numpy.isnan(y[1:]).all()
assert opencl.avg_pool2d(felloe.tensor([[[numpy.inf, 1, 1]]]), (1, 3)).tolist() == [[[numpy.inf]]]
tenths = felloe.tensor(numpy.full((1, 1000, 1000), 0.1, "f"))
assert abs(opencl.avg_pool2d(tenths, 1000).tolist()[0][0][0] - 0.1) < 1e-7
"""
    python("-c", PRELUDE + script)


def test_threads_share_kernels_from_first_use(python):
    script = """
from concurrent.futures import ThreadPoolExecutor

def work(n):
    return all(opencl.relu(felloe.tensor([n] * n + [-1])).tolist() == [n] * n + [0] for _ in range(300))

assert all(ThreadPoolExecutor(8).map(work, range(1, 9)))
"""
    python("-c", PRELUDE + script)


def test_a_tensor_moves_between_two_devices(python):
    script = "print(felloe.device('opencl:1').relu(opencl.relu(felloe.tensor([-1, 2]))).tolist())"
    assert python("-c", PRELUDE + script, POCL_DEVICES="pthread pthread") == "[0.0, 2.0]\n"


def test_a_result_beyond_the_devices_limit_is_out_of_memory(python):
    script = """
try:
    opencl.conv2d(sample((1, 1, 1, 1)), sample((1, 1, 1, 1)), 1, 20000)
except MemoryError as error:
    print(error)
print(opencl.relu(felloe.tensor([2])).tolist())
"""
    said = python("-c", PRELUDE + script, POCL_MEMORY_LIMIT="1")
    assert "opencl:0 cannot allocate 6400320004 bytes: its limit for one tensor is" in said
    assert said.endswith("[2.0]\n")


def test_kernels_are_compiled_at_first_use_and_a_failure_shows_the_log(python):
    broken = {"POCL_EXTRA_BUILD_FLAGS": "-Dfl_arguments=42"}
    assert "opencl:0" in python("-m", "felloe", **broken).partition("Unavailable")[0]
    said = python("-c", PRELUDE + "opencl.relu(sample(3))", status=1, **broken)
    assert "opencl:0 cannot compile felloe's kernels (OpenCL error -11)" in said
    assert "expected identifier" in said.partition("which says:")[2]


def test_says_why_there_is_no_device(python, tmp_path):
    said = python("-m", "felloe", "check", "opencl", status=1, OCL_ICD_VENDORS=str(tmp_path))
    assert "OpenCL finds no driver; install" in said
    (tmp_path / "libOpenCL.so.1").write_text("not a library")
    said = python("-m", "felloe", "check", "opencl", status=1, LD_LIBRARY_PATH=str(tmp_path))
    assert f"OpenCL is not installed ({tmp_path}/libOpenCL.so.1: file too short)" in said
    assert "opencl:0" in python("-m", "felloe", cwd=tmp_path).partition("Unavailable")[0]
