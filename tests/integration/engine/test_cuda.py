"""felloe's CUDA parts, on a stand-in driver. No kernel runs here: test_engine_opencl.py checks their arithmetic."""

import ctypes
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.cuda import extracted_codes, listed_codes, needs_host_compiler
from support.machine import CHECKOUT, needs, wheelyard
from support.standin_cuda import build_standin_driver, standin_settings
from wheelyard.gpu.compatibility import KNOWN_GPUS, Code, Fit, fit
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.cuda.toolkits import find_toolkit
from wheelyard.toolchain.cuda.tools import provision_nvrtc
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.workspace import open_workspace

ENGINE = CHECKOUT / "engine"
LIST = "import felloe, json; print(json.dumps({d.name: d.description for d in felloe.devices()}))"
TRY = """
import felloe
try:
    print(felloe.device("cuda").relu(felloe.tensor([1, 2])).tolist())
except felloe.FelloeError as error:
    print("memory" if isinstance(error, MemoryError) else "device", error)
"""


def part_of(folder, sm):
    (wheel,) = folder.rglob(f"felloe_cu12_sm{sm}-*.whl")
    return wheel


def extract_plugin(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if name.startswith("felloe/parts/"))
        return Path(archive.extract(member, folder))


class Machine:
    """A target's Python with the common wheel, and the stand-in where the driver belongs."""

    def __init__(self, workspace, target, wheels):
        self.wheels, self.folder = wheels, workspace.folder("current")
        self.log = workspace.root / "driver.log"
        (common,) = wheels.rglob("felloe-*.whl")
        self.environment = provision_runner(workspace, find_target(target), [Interpreter(11)]).install([str(common)])
        self.driver = build_standin_driver(workspace.folder("driver"), target)
        if self.environment.windows:
            system = Path(self.environment.variables["WINEPREFIX"], "drive_c/windows/system32")
            self.driver = self.driver.replace(system / self.driver.name)

    def install(self, *wheels):
        shutil.rmtree(self.environment.site_packages / "felloe/parts", ignore_errors=True)
        for wheel in wheels:
            path = part_of(self.wheels, wheel) if isinstance(wheel, int) else wheel
            extract_plugin(path, self.environment.site_packages)

    def python(self, *arguments, gpus, status=0, env=None, **settings):
        self.log.write_text("")
        driver = standin_settings(self.driver, gpus, log=self.environment.spell(self.log), **settings)
        variables = self.environment.variables | driver | (env or {})
        command = [*self.environment.python, *arguments]
        result = subprocess.run(command, env=variables, cwd=self.folder, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout.strip()

    def calls(self, *kinds):
        return [line for line in self.log.read_text().splitlines() if line.startswith(kinds or "")]


@pytest.fixture(scope="module", params=["linux-x86_64", pytest.param("windows-amd64", marks=pytest.mark.slow)])
def machine(request, felloe_cuda_build):
    needs(request.param.startswith("linux") or shutil.which("wine"), "wine")
    with open_workspace("tests") as workspace:
        yield Machine(workspace, request.param, felloe_cuda_build(request.param))


def test_each_gpu_gets_the_best_of_the_installed_parts(machine):
    machine.install(75, 80, 86, 120)
    found = json.loads(machine.python("-c", LIST, gpus="8.9,7.5,8.0,12.0,13.0,9.0,8.7"))
    assert next(iter(found)).startswith("cuda:")
    assert {name: text for name, text in found.items() if name.startswith("cuda")} == {
        "cuda:0": "Stand-in GPU 0 (sm_89), with CUDA 12.9 machine code for sm_86",
        "cuda:1": "Stand-in GPU 1 (sm_75), with CUDA 12.9 machine code for sm_75",
        "cuda:2": "Stand-in GPU 2 (sm_80), with CUDA 12.9 machine code for sm_80",
        "cuda:3": "Stand-in GPU 3 (sm_120), with CUDA 12.9 machine code for sm_120",
        "cuda:4": "Stand-in GPU 4 (sm_130), with CUDA 12.9 PTX for compute_120",
    }
    assert machine.calls() == []


def test_each_gpu_loads_its_own_code_once_and_frees_its_memory(machine):
    machine.install(86, 120)
    script = """
import ctypes, felloe, sys
with felloe.scope():
    x = felloe.tensor([1, 2])
    for index in (0, 1, 2, 0):
        x = felloe.device(f"cuda:{index}").relu(x)
context = ctypes.c_void_p(1)
ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context))
print(context.value)
"""
    assert machine.python("-c", script, gpus="8.9,12.0,13.0") == "None"
    assert machine.calls("context") == ["context 0", "context 1", "context 2"]
    assert machine.calls("module") == ["module 0 sm_86", "module 1 sm_120", "module 2 compute_120"]
    assert machine.calls("launch") == [f"launch {index} fl_relu" for index in (0, 1, 2, 0)]
    assert sorted(line[-1] for line in machine.calls("allocate")) == sorted(line[-1] for line in machine.calls("free"))


def test_every_kernel_is_found_and_the_standin_fails_the_check(machine):
    machine.install(86)
    said = machine.python("-m", "felloe", "check", "cuda", gpus="8.6", status=1)
    assert re.search(r"FAILED (\d+) of \1 checks", said)
    assert "cannot" not in said
    kernels = re.findall(r"^KERNEL\((\w+)\)", "".join(map(Path.read_text, ENGINE.glob("kernels/*.cl"))), re.MULTILINE)
    assert {line.split()[-1] for line in machine.calls("launch")} == {f"fl_{name}" for name in kernels}


@pytest.mark.parametrize(
    ("part", "settings", "words"),
    [
        (75, {"gpus": "8.9"}, "this GPU is sm_89 and the installed part is for sm_75: pip install "),
        (86, {"gpus": "8.6", "cuda": "11.8"}, "it supports CUDA 11.8 and the installed part needs CUDA 12.0"),
        (120, {"gpus": "13.0", "cuda": "12.8"}, "it supports CUDA 12.8 and the installed part needs CUDA 12.9"),
        (86, {"gpus": ""}, "the NVIDIA driver finds no GPU"),
        (86, {"gpus": "8.6", "env": {"CUDA_VISIBLE_DEVICES": "-1"}}, "no GPU with CUDA_VISIBLE_DEVICES='-1'"),
        (86, {"gpus": "8.6", "fail": "cuInit=803"}, "does not start: the stand-in's words (CUDA_ERROR_SYSTEM_DRIVER"),
        (86, {"gpus": "8.6", "fail": "cuDeviceGetAttribute=999"}, "this GPU does not answer: CUDA error 999"),
    ],
)
def test_an_unavailable_gpu_has_its_reason(machine, part, settings, words):
    machine.install(part)
    assert words in machine.python("-c", TRY, **settings)


@pytest.mark.parametrize(
    ("fail", "kind", "words"),
    [
        ("cuDevicePrimaryCtxRetain=2", "memory", "cannot start"),
        ("cuMemAlloc_v2=2", "memory", "cannot allocate 8 bytes: the stand-in's words (CUDA_ERROR_OUT_OF_MEMORY)"),
        ("cuMemcpyHtoD_v2=700", "device", "cannot copy to the GPU"),
        ("cuModuleLoadData=209", "device", "cannot load its kernels"),
        ("cuStreamSynchronize=700", "device", "cannot run a kernel: the stand-in's words (CUDA_ERROR_ILLEGAL_ADDRESS)"),
        ("cuMemcpyDtoH_v2=700", "device", "cannot copy from the GPU"),
    ],
)
def test_a_failure_has_the_drivers_words(machine, fail, kind, words):
    machine.install(86)
    said = machine.python("-c", TRY, gpus="8.6", fail=fail)
    assert said.startswith(kind)
    assert f"cuda:0 {words}" in said


def test_a_driver_in_the_current_folder_is_not_used(machine):
    machine.install(86)
    moved = machine.driver.replace(machine.folder / machine.driver.name)
    try:
        assert "Stand-in" not in machine.python("-m", "felloe", gpus="8.6")
    finally:
        moved.replace(machine.driver)


def test_a_shrunk_part_finds_its_code(machine, tmp_path):
    wheelyard("split", part_of(machine.wheels, 120), "--arch", "12.0", "--shrink", "-o", tmp_path)
    (wheel,) = tmp_path.rglob("*.whl")
    assert extract_plugin(wheel, tmp_path).stat().st_size < 600_000
    machine.install(wheel)
    machine.python("-c", TRY, gpus="12.1")
    assert machine.calls("module", "launch") == ["module 0 sm_120", "launch 0 fl_relu"]


def test_cuobjdump_reads_a_part_whose_kernels_take_what_the_host_passes(felloe_cuda_build, tmp_path):
    needs_host_compiler()
    plugin = extract_plugin(part_of(felloe_cuda_build("linux-x86_64"), 120), tmp_path)
    assert listed_codes(plugin) == ["sm_120", "compute_120"]
    (tmp_path / "size.c").write_text(
        '#include "kernels/arguments.h"\nint main(void) { return sizeof(fl_arguments) / 4; }'
    )
    subprocess.run(["gcc", f"-I{ENGINE}", "size.c", "-o", "size"], cwd=tmp_path, check=True)
    # In words, as an exit status has one byte.
    size = 4 * subprocess.call([tmp_path / "size"])
    ptx = dict(extracted_codes(plugin))["compute_120"].decode()
    # Doubles would be slow, and atomics would make results vary.
    assert not re.search(r"\.f64|\batom\.|\bred\.", ptx)
    entries = re.findall(r"\.entry \w+\((.*?)\)", ptx, re.DOTALL)
    assert {tuple(re.findall(r"\.u64|\[\d+\]", entry)) for entry in entries} == {(*[".u64"] * 4, f"[{size}]")}


class CodeInC(ctypes.Structure):
    _fields_ = (
        ("sm", ctypes.c_int),
        ("toolkit", ctypes.c_int),
        ("suffix", ctypes.c_char),
        ("ptx", ctypes.c_bool),
        ("zstd", ctypes.c_bool),
    )


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    needs_host_compiler()
    library = tmp_path_factory.mktemp("rule") / "rule.so"
    source = ENGINE / "devices/cuda/compatibility.c"
    subprocess.run(["gcc", "-shared", "-fPIC", f"-I{ENGINE}", f"-I{ENGINE}/include", source, "-o", library], check=True)
    function = ctypes.CDLL(str(library)).fl_code_score

    def number(version):
        return version[0] * 1000 + version[1] * 10

    def score(code, gpu, driver):
        in_c = CodeInC(code.sm, number(code.toolkit), code.suffix.encode() or b"\0", code.kind == "ptx", code.zstd)
        return function(ctypes.byref(in_c), gpu, number(driver))

    return score


@pytest.mark.parametrize("driver", [(11, 0), (11, 8), (12, 3), (12, 4), (12, 9), (13, 0), (13, 2)])
def test_the_rule_in_c_is_wheelyards(score, driver):
    choices = (["cubin", "ptx"], KNOWN_GPUS, ["", "a", "f"], [(11, 8), (12, 9), (13, 2)], [False, True])
    codes = list(itertools.starmap(Code, itertools.product(*choices)))
    for gpu in (*KNOWN_GPUS, 130):
        scores = {code: points for code in codes if (points := score(code, gpu, driver))}
        assert set(scores) == {code for code in codes if fit(code, gpu, driver) >= Fit.PTX}, gpu
        ranks = sorted({((fit(code, gpu), code.toolkit, code.sm), points) for code, points in scores.items()})
        assert all(1000 < worse[1] < better[1] for worse, better in itertools.pairwise(ranks)), gpu


def make_fatbin(toolkit, architectures, output, status=0):
    with open_workspace("tests") as workspace:
        home = provision_nvrtc(workspace, find_toolkit(toolkit, "nvrtc"))
    kernels = ENGINE / "kernels"
    sources = [kernels / "arguments.h", kernels / "common.cl", kernels / "activation.cl"]
    options = [f"--cuda-home={home}", f"--architectures={architectures}", "--host=linux", f"--output={output}"]
    command = [sys.executable, "-S", kernels / "make_fatbin.py", *options, *sources]
    result = subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stderr


@pytest.mark.parametrize("toolkit", ["12", *(pytest.param(each, marks=pytest.mark.slow) for each in ("11", "13"))])
def test_the_fatbin_is_the_same_each_time(toolkit, tmp_path):
    make_fatbin(toolkit, "75-real;90", tmp_path / "one.c")
    make_fatbin(toolkit, "90-virtual;90-real;75-real;75-real", tmp_path / "two.c")
    assert (tmp_path / "one.c").read_bytes() == (tmp_path / "two.c").read_bytes()


@pytest.mark.parametrize(
    ("architectures", "words"),
    [
        ("8.6", "'8.6' is not a CUDA architecture"),
        (";", "No CUDA architecture is given"),
        ("35", "NVRTC 12.9 cannot compile the kernels for sm_35"),
    ],
)
def test_a_bad_architecture_is_named(architectures, words, tmp_path):
    assert make_fatbin("12", architectures, tmp_path / "out.c", status=1).startswith(f"felloe: {words}")
    assert list(tmp_path.iterdir()) == []
