"""Kits of real projects, from the user's configured indexes."""

import subprocess
import sys
import venv

import pytest

from support.machine import wheelyard
from wheelyard import bundle_packages

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("target", "platform"), [("windows-amd64", "win_amd64"), ("linux-aarch64", "aarch64"), ("linux-ppc64le", "ppc64le")]
)
def test_another_platform_gets_its_own_wheels(tmp_path, target, platform):
    bundle = bundle_packages(["pydantic==2.11.7", "click==8.2.1"], tmp_path, target=target, python_version="3.11")
    names = {wheel.path.name.partition("-")[0]: wheel.path.name for wheel in bundle.wheels}
    assert names["pydantic_core"].endswith(f"{platform}.whl")
    assert ("colorama" in names) == (target == "windows-amd64")


def test_xgboost_is_pruned_installs_and_trains_on_the_cpu(tmp_path):
    bundle = bundle_packages(["xgboost==3.2.0"], tmp_path / "bundle", gpu="8.6", driver="580", split=True)
    (pruned,) = (wheel for wheel in bundle.wheels if wheel.saved)
    assert pruned.path.name.startswith("xgboost-3.2.0-1sm86-")
    assert pruned.saved > 2 * pruned.size
    assert any("nvidia_nccl" in note and "left whole" in note for note in bundle.notes)
    install = [sys.executable, bundle.folder / "install.py", "--venv", tmp_path / "venv", "--skip-gpu-check"]
    subprocess.run(install, check=True)
    train = "import xgboost as x; assert x.train({}, x.DMatrix([[0], [1]], label=[0, 1]), 2).num_boosted_rounds() == 2"
    subprocess.run([tmp_path / "venv/bin/python", "-c", train], check=True)


def test_pytorch_for_windows_is_said_to_have_no_gpu_code(tmp_path):
    bundle = bundle_packages(["torch==2.14.1"], tmp_path, target="windows", python_version="3.11", gpu="8.6")
    assert any("win_amd64.whl has no GPU code" in note for note in bundle.notes)


def test_pytorch_installs_from_a_mirror_of_its_published_wheels(tmp_path):
    """cuBLAS, cuFFT and cuSPARSELt pick their kernels by GPU, and are among them."""
    mirror = bundle_packages(["torch==2.14.1"], tmp_path / "bundle", gpu="8.6")
    assert not [note for note in mirror.notes if "will not run" in note]
    wheelyard("publish", mirror.folder, "--index", tmp_path / "index")
    venv.create(tmp_path / "venv", symlinks=True)
    for gpu in ("8.6", "9.0"):
        wheelyard("install", "torch", "--index", tmp_path / "index", "--into", tmp_path / "venv", "--gpu", gpu)
    subprocess.run([tmp_path / "venv/bin/python", "-c", "import torch; assert torch.ones(2).sum() == 2"], check=True)
