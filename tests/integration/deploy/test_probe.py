"""The probe, with stand-ins for NVIDIA's driver and for nvidia-smi."""

import ast
import json
import subprocess
import sys

import pytest

from support.machine import wheelyard
from support.standin_cuda import build_standin_driver, standin_settings
from support.wheels import library
from wheelyard import describe_machine, probe_script

SMI_ROWS = "GPU-aaaa1111-00, 7.5, 550.54.14, Tesla T4\nGPU-bbbb2222-00, 12.0, 550.54.14, RTX 5090, laptop"
WORKING_SMI = f"[ $# = 0 ] && echo '| Driver Version: 550.54.14  CUDA Version: 12.4 |' || echo '{SMI_ROWS}'"
OLD_SMI = """echo 'Field "compute_cap" is not a valid field to query.'; exit 2"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_standin_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def probe(tmp_path):
    """Run the script with no packages, and with `smi` as the body of a stand-in nvidia-smi."""
    (tmp_path / "probe.py").write_text(probe_script(), encoding="ascii")

    def run(settings=None, *, smi=None, mask=None):
        if smi:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{smi}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        env = {"PATH": str(tmp_path), **(settings or {}), **({} if mask is None else {"CUDA_VISIBLE_DEVICES": mask})}
        subprocess.run([sys.executable, "-I", "-S", "probe.py", "-o", "box.json"], env=env, cwd=tmp_path, check=True)
        text = (tmp_path / "box.json").read_text()
        assert not any(uuid in text for uuid in ("01010101", "aaaa1111"))
        return describe_machine(profile=tmp_path / "box.json")

    return run


def test_the_command_and_the_script_give_one_profile(tmp_path):
    wheelyard("probe", "--script", "-o", tmp_path / "probe.py")
    ast.parse((tmp_path / "probe.py").read_text(encoding="ascii"), feature_version=(3, 8))
    printed = subprocess.check_output([sys.executable, "-I", "-S", tmp_path / "probe.py"])
    assert json.loads(printed) == json.loads(wheelyard("probe").stdout)


@pytest.mark.parametrize(
    ("mask", "visible"),
    [(None, (75, 120)), ("", ()), ("-1", ()), ("1,0", (75, 120)), ("1", (120,)), ("GPU-0101", (75,)), ("MIG-ab", ())],
)
def test_the_driver_library_lists_hidden_gpus_too(probe, driver, mask, visible):
    machine = probe(standin_settings(driver, "7.5,12.0", cuda="12.8"), mask=mask)
    assert (machine.capabilities(), machine.capabilities(with_hidden=True)) == (visible, (75, 120))
    assert (machine.driver_cuda, machine.gpu_problem) == ((12, 8), None)


@pytest.mark.parametrize(
    ("mask", "order", "visible"),
    [
        (None, "", (75, 120)),
        ("", "", ()),
        ("-1", "", ()),
        ("GPU-bbbb", "", (120,)),
        ("1", "PCI_BUS_ID", (120,)),
        ("0,7,1", "PCI_BUS_ID", (75,)),
        ("1", "", (75, 120)),
        ("MIG-ab", "", (75, 120)),
    ],
)
def test_nvidia_smi_answers_where_the_library_does_not(probe, driver, mask, order, visible):
    machine = probe(standin_settings(driver, "") | {"CUDA_DEVICE_ORDER": order}, smi=WORKING_SMI, mask=mask)
    assert (machine.capabilities(), machine.capabilities(with_hidden=True)) == (visible, (75, 120))
    assert (machine.driver.version, machine.driver_cuda) == ("550.54.14", (12, 4))
    assert machine.gpus[1].name == "RTX 5090, laptop"


def test_the_newer_wording_of_nvidia_smi_is_read(probe, driver):
    smi = WORKING_SMI.replace("CUDA Version: 12.4", "CUDA UMD Version: 12.6")
    assert probe(standin_settings(driver, ""), smi=smi).driver_cuda == (12, 6)


def test_an_old_nvidia_smi_does_not_matter_where_the_library_answers(probe, driver):
    assert probe(standin_settings(driver, "6.1"), smi=OLD_SMI).capabilities() == (61,)


@pytest.mark.parametrize("smi", [None, "echo No devices were found; exit 6"])
def test_no_gpu_is_no_problem(probe, driver, smi):
    machine = probe(standin_settings(driver, ""), smi=smi)
    assert (machine.gpus, machine.driver, machine.gpu_problem) == ((), None, None)


@pytest.mark.parametrize(
    ("smi", "problem"),
    [
        (OLD_SMI, "does not tell compute capabilities"),
        ("echo 'GPU-aaaa1111-00, [N/A], 470.1, K80'", "does not tell compute capabilities"),
        ("echo Failed to initialize NVML: Driver/library version mismatch; exit 18", "version mismatch"),
        ("echo GPU-aaaa1111-00 has fallen off the bus; exit 15", "fallen off"),
        ("exec /bin/sleep 600", "nvidia-smi gave no answer"),
    ],
)
def test_a_failing_nvidia_smi_is_a_problem(probe, driver, smi, problem):
    machine = probe(standin_settings(driver, "") | {"WHEELYARD_PROBE_TIMEOUT": "5"}, smi=smi)
    assert problem in machine.gpu_problem


def test_a_library_that_reports_a_mismatch_is_a_problem(probe, driver):
    problem = probe(standin_settings(driver, "8.6", fail="cuInit=803"), smi=WORKING_SMI).gpu_problem
    assert "driver is broken: cuInit gave error 803 CUDA_ERROR_SYSTEM_DRIVER_MISMATCH" in problem


@pytest.mark.parametrize(("body", "problem"), [("for (;;) pause();", "no answer"), ("__builtin_trap();", "crashed")])
def test_a_library_that_hangs_or_crashes_is_survived(probe, tmp_path, body, problem):
    (tmp_path / "libcuda.so.1").write_bytes(library(source=f"int pause(); int cuDriverGetVersion() {{ {body} }}"))
    assert problem in probe({"LD_LIBRARY_PATH": str(tmp_path), "WHEELYARD_PROBE_TIMEOUT": "5"}).gpu_problem


def test_the_current_folder_is_never_searched(probe, driver, tmp_path):
    (tmp_path / driver.name).write_bytes(driver.read_bytes())
    settings = standin_settings(driver, "3.0") | {"LD_LIBRARY_PATH": ":.", "PATH": ":."}
    names = [gpu.name for gpu in probe(settings, smi=WORKING_SMI).gpus]
    assert not {"Stand-in GPU 0", "RTX 5090, laptop"} & set(names)
