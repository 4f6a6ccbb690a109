"""What can be said of the GPU check with no GPU. Nothing here runs a kernel."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.cuda import listed_codes, needs_host_compiler
from support.machine import CHECKOUT, wheelyard
from support.standin_cuda import build_standin_driver, standin_settings

SCRIPT = CHECKOUT / "tools/gpu_check.py"
# cudaErrorStubLibrary, cudaErrorInsufficientDriver and cudaErrorNoDevice.
NO_GPU_ERRORS = {34, 35, 100}
TORCH_CHECKS = """
import json, os, pathlib, runpy, sys
folder = pathlib.Path(sys.argv[1])
checks = runpy.run_path(str(folder / "torch_checks.py"))["torch_checks"]
results = list(checks(folder, json.loads((folder / "plan.json").read_text())["torch"], 90, os.environ, sys.argv[2]))
print(*results, sep="\\n", file=sys.stderr)
print(json.dumps([passed for passed, _ in results]))
"""


def python(*arguments, settings=None):
    env = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | (settings or {})
    return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def program():
    spec = importlib.util.spec_from_file_location("run_gpu_checks", CHECKOUT / "tools/standalone/run_gpu_checks.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def folder(tmp_path_factory, felloe_cuda_build):
    needs_host_compiler()
    folder = tmp_path_factory.mktemp("gpu-check")
    result = python(SCRIPT, folder, "--torch", "none", "--felloe", felloe_cuda_build("linux-x86_64"))
    assert result.returncode == 3, result.stdout + result.stderr
    assert "NOT RUN. There is no GPU" in result.stderr
    return folder


@pytest.fixture(scope="module")
def plan(folder):
    return json.loads((folder / "plan.json").read_text())


def test_a_copy_runs_on_the_standard_library_and_never_passes_with_no_gpu(folder, tmp_path):
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 48e6
    result = python("-I", "-S", shutil.copytree(folder, tmp_path / "copy") / "run.py")
    assert (result.returncode, result.stdout) == (3, "")
    assert "NOT RUN. There is no GPU" in result.stderr


def test_a_standin_driver_passes_no_check(folder, tmp_path):
    settings = standin_settings(build_standin_driver(tmp_path), "9.0") | {"CUDA_VISIBLE_DEVICES": "0"}
    result = python("-I", "-S", folder / "run.py", settings=settings)
    assert result.returncode == 1
    assert "FAIL felloe cu12: cuda:0 (Stand-in GPU 0 (sm_90), with CUDA 12.9 machine code for sm_90)" in result.stdout
    assert "FAILED: 0 of 17 checks" in result.stdout
    assert result.stdout.endswith("PyTorch's were not run.\n")


def test_felloe_fails_with_no_gpu_and_with_no_part(folder, plan, program, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(program, "FOLDER", folder)
    ((passed, said),) = program.felloe_checks(plan, 90)
    assert not passed
    assert "device 'cuda:0' is unavailable" in said
    assert list(program.felloe_checks(plan, 35)) == [(False, "felloe: the folder has no part for sm_35")]


def test_a_folder_without_felloe_is_refused(tmp_path):
    result = python(SCRIPT, "--prepare", tmp_path / "new", "--felloe", tmp_path)
    assert result.returncode == 2
    assert "must hold one felloe wheel" in result.stderr


@pytest.mark.slow
def test_by_default_felloe_and_the_torch_extension_are_built(tmp_path):
    folder = tmp_path / "check"
    result = python(SCRIPT, "--prepare", folder)
    assert result.returncode == 0, result.stderr
    plan = json.loads((folder / "plan.json").read_text())
    assert list(plan["parts"]) == ["cu11", "cu12", "cu13"]
    assert len(Path(shutil.make_archive(tmp_path / "packed", "tar", folder)).read_bytes()) < 64 * 2**20

    def outcomes(device):
        wheel = folder / plan["torch"]["extension"]["90"]
        said = wheelyard("run", wheel, "--", "-c", TORCH_CHECKS, folder, device, env={"CUDA_VISIBLE_DEVICES": ""})
        return json.loads(said.stdout)

    # The CPU stands in for a GPU, to show that each step works. No control can pass there.
    assert outcomes("cpu") == [True, False, True, False]
    assert outcomes("cuda") == [False] * 4


def test_an_incomplete_copy_is_named(folder, plan, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / plan["shrunk"]["90"]).unlink()
    result = python(copy / "run.py")
    assert result.returncode == 2
    assert f"{plan['shrunk']['90']} is missing" in result.stderr


def test_another_folder_is_not_written_over(tmp_path):
    (tmp_path / "run.py").write_text("mine")
    result = python(SCRIPT, "--prepare", tmp_path)
    assert result.returncode == 2
    assert "Name a new folder" in result.stderr
    assert (tmp_path / "run.py").read_text() == "mine"


def test_each_library_loads_and_reaches_the_cuda_runtime(folder, plan, program, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for wheel in (plan["whole"], plan["split"]["86"], plan["shrunk"]["86"]):
        for member, kernels in plan["libraries"].items():
            outcomes = program.launch(folder / wheel, member, list(kernels), "EAGER")
            assert list(outcomes) == list(kernels)
            assert all(outcome.status in NO_GPU_ERRORS and not outcome.right for outcome in outcomes.values()), outcomes


def test_the_control_has_code_for_one_gpu_and_no_ptx(folder, plan, tmp_path):
    for form in ("split", "shrunk"):
        for gpu, wheel in plan[form].items():
            with zipfile.ZipFile(folder / wheel) as archive:
                archive.extract(plan["control"], tmp_path)
            assert listed_codes(tmp_path / plan["control"]) == [f"sm_{gpu}"]


def test_every_gpu_meets_a_container_with_nothing_for_it(plan):
    kernels = [gpus for library in plan["libraries"].values() for gpus in library.values()]
    assert len(plan["split"]) == 9
    assert all(any(int(gpu) not in gpus for gpus in kernels) for gpu in plan["split"])


def test_a_launch_that_reaches_no_gpu_fails_every_check(folder, plan, program, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(program, "FOLDER", folder)
    assert [passed for passed, _ in program.checks(plan, 90)] == [False] * 16


def test_only_right_numbers_from_the_same_entry_agree(program):
    right, wrong, nothing = program.Outcome(0, True, 86), program.Outcome(0, False, 86), program.Outcome(209)
    assert program.agree(right, right, right, has_code=True)
    assert program.agree(nothing, nothing, nothing, has_code=False)
    assert not program.agree(right, right, right, has_code=False)
    for bad in (wrong, nothing, program.Outcome("exit status -11")):
        assert not program.agree(bad, bad, bad, has_code=True)
    for other in (wrong, nothing, program.Outcome(0, True, 80)):
        assert not program.agree(right, other, right, has_code=True)
        assert not program.agree(right, right, other, has_code=True)
