"""The CPU device of the Linux wheels: its tier on emulated processors, its threads and its memory."""

import os
import subprocess
import sys
import zipfile

import pytest

from support.machine import CHECKOUT, wheelyard

BASELINE, V3 = "x86-64 baseline (SSE2)", "x86-64-v3 (AVX2)"
DESCRIBE = "import felloe; print(felloe.device('cpu').description)"
PRELUDE = """
import array, felloe, os
cpu = felloe.device("cpu")
x = felloe.tensor(array.array("f", range(4096)) * 64, (4, 16, 64, 64))
w = felloe.tensor([0.1] * 2304, (16, 16, 3, 3))
def work(): return cpu.conv2d(x, w).tobytes() + cpu.tanh(x).tobytes()
def threads(): return len(os.listdir("/proc/self/task"))
"""


@pytest.fixture(scope="module")
def python(felloe_build, tmp_path_factory):
    """Run Python with the wheel on its path, and return what it printed."""
    site = tmp_path_factory.mktemp("site")
    with zipfile.ZipFile(felloe_build("linux-x86_64")[0]) as archive:
        archive.extractall(site)

    def run(*arguments, threads="", under=(), status=0):
        result = subprocess.run(
            [*under, sys.executable, *arguments],
            env={**os.environ, "PYTHONPATH": str(site), "FELLOE_NUM_THREADS": str(threads)},
            cwd=site,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr if status else result.stdout

    return run


@pytest.mark.parametrize(
    ("model", "tier", "product"),
    [
        ("qemu64", BASELINE, "the built-in"),
        ("Nehalem", BASELINE, "OpenBLAS"),
        ("Haswell", V3, "OpenBLAS"),
        pytest.param("Haswell,-fma", BASELINE, "the built-in", marks=pytest.mark.slow),
        pytest.param("Opteron_G1", BASELINE, "the built-in", marks=pytest.mark.slow),
        pytest.param("SandyBridge", BASELINE, "OpenBLAS", marks=pytest.mark.slow),
        pytest.param("EPYC", V3, "OpenBLAS", marks=pytest.mark.slow),
    ],
)
def test_each_processor_runs_every_operation_on_its_tier(python, qemu, model, tier, product):
    output = python("-S", "-m", "felloe", "check", "cpu", under=(qemu, "-cpu", model), threads=2)
    assert f"{tier}, 2 threads, convolution on {product}" in output
    assert "passed" in output


@pytest.mark.parametrize("feature", ["avx", "avx2", "fma", "bmi2", "f16c", "movbe", "abm", "xsave", "popcnt", "cx16"])
def test_v3_needs_each_of_its_features(python, qemu, feature):
    assert BASELINE in python("-S", "-c", DESCRIBE, under=(qemu, "-cpu", f"Haswell,-{feature}"))


def test_convolution_is_right_on_arm_with_and_without_sme(felloe_build):
    convolve = """
import felloe
cpu = felloe.device("cpu")
x, w = felloe.tensor([1] * 200, (1, 2, 10, 10)), felloe.tensor([2] * 72, (4, 2, 3, 3))
y = cpu.conv2d(x, w)
dx, dw = cpu.conv2d_backward(y, x, w)
print(*(set(memoryview(each.tobytes()).cast("f")) for each in (y, dw)), cpu.description)
"""
    on_each_model = """
import os, subprocess, sys
for model in ("max", "max,sme=off"):
    subprocess.run([sys.executable, "-c", sys.argv[1]], env=os.environ | {"QEMU_CPU": model}, check=True)
"""
    wheel, _ = felloe_build("linux-aarch64")
    with_sme, without = wheelyard("run", wheel, "--", "-c", on_each_model, convolve).stdout.splitlines()
    assert with_sme.startswith("{36.0} {2304.0} ")
    assert without.startswith("{36.0} {2304.0} ")
    assert "convolution on the built-in" in with_sme
    assert "convolution on OpenBLAS" in without


@pytest.mark.parametrize("threads", [1, 5])
def test_the_kernels_are_right_on_any_number_of_threads(python, threads):
    tests = CHECKOUT / "engine/tests/test_cpu.py"
    assert "passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", tests, threads=threads)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_start_for_the_first_large_tensor_and_are_reused(python, threads):
    script = """
before = threads()
cpu.tanh(w)
print(threads() - before)
work(), work()
print(threads() - before, cpu.description)
"""
    after_small, after_large, description = python("-c", PRELUDE + script, threads=threads).split(maxsplit=2)
    assert (int(after_small), int(after_large)) == (0, threads - 1)
    assert f", {threads} thread" in description


def test_threads_get_a_mebibyte_of_stack_where_the_default_is_as_small_as_musls(python):
    script = """
import ctypes
libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(128)
assert libc.pthread_attr_init(attributes) == libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(128 << 10)) == 0
assert libc.pthread_setattr_default_np(attributes) == 0
def stacks():
    maps = [line.split() for line in open("/proc/self/maps")]
    guarded = [above[0].split("-") for guard, above in zip(maps, maps[1:]) if guard[1] == "---p"]
    return sum(int(end, 16) - int(start, 16) >= 1 << 20 for start, end in guarded)
before = stacks()
cpu.tanh(x)
print(stacks() - before)
"""
    assert int(python("-c", PRELUDE + script, threads=8)) >= 7


def test_the_default_number_of_threads_follows_the_affinity(python):
    allowed = os.sched_getaffinity(0)
    assert f", {min(len(allowed), 64)} thread" in python("-c", DESCRIBE)
    assert ", 1 thread," in python("-c", f"import os; os.sched_setaffinity(0, [{min(allowed)}]); {DESCRIBE}")


@pytest.mark.parametrize("setting", ["0", "-2", "many", "2.5"])
def test_a_bad_number_of_threads_is_named(python, setting):
    message = python("-c", PRELUDE + "work()", threads=setting, status=1)
    assert f"FELLOE_NUM_THREADS is '{setting}'; set it to a whole number" in message


def test_a_forked_child_starts_its_own_threads(python):
    script = """
expected = work()
if os.fork() == 0:
    cpu.tanh(x)
    print(threads(), work() == expected, flush=True)
    os._exit(0)
print(os.wait()[1], work() == expected)
"""
    assert python("-c", PRELUDE + script, threads=3).split() == ["3", "True", "0", "True"]


def test_openblas_gets_its_thread_count_back(python):
    script = """
import ctypes, glob
blas = ctypes.CDLL(*glob.glob("felloe.libs/*openblas*"))
blas.scipy_openblas_set_num_threads(3)
work()
print(blas.scipy_openblas_get_num_threads())
"""
    assert python("-c", PRELUDE + script).strip() == "3"


def test_freed_buffers_are_kept_only_up_to_a_bound(python):
    script = """
def resident(): return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
values = memoryview(bytearray(50 << 20)).cast("f")
before = resident()
for cut in range(12):
    felloe.tensor(values[cut:]).free()
print((resident() - before) >> 20)
"""
    assert 50 <= int(python("-c", PRELUDE + script)) <= 128
