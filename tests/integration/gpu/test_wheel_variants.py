"""The variants layout, with uv and NVIDIA's provider as its judges, and pip, which knows no variants."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest
from uv import find_uv_bin

from support.fatbins import container
from support.folder_index import serving
from support.machine import wheelyard
from support.splits import LIBRARY, containers_in, gpu_wheel, members_of
from support.wheels import MANYLINUX

WHOLE = ["sm_75", "sm_80", "sm_86", "sm_90a"]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    wheel = gpu_wheel(folder, container(*WHOLE, size=5000))
    wheelyard("split", wheel, "--layout", "variants", "--arch", "8.0,8.6,9.0", "-o", folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def index(split):
    wheelyard("publish", split, "--index", split.with_name("index"))
    with serving(split.with_name("index")) as url:
        yield url


def code_in(folder):
    (library,) = folder.glob(f"**/site-packages/{LIBRARY}")
    (entries,) = containers_in(library.resolve().read_bytes()).values()
    return [name for name, _ in entries]


@pytest.fixture
def environment(tmp_path):
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, tmp_path / ".venv"], check=True)
    (tmp_path / ".venv/lib64").unlink(missing_ok=True)
    return tmp_path / ".venv"


def uv(*arguments, cwd, gpu, driver="12.9"):
    """The provider is told of a GPU, in place of asking a driver."""
    forced = {"NV_VARIANT_PROVIDER_FORCE_SM_ARCH": gpu, "NV_VARIANT_PROVIDER_FORCE_CUDA_DRIVER_VERSION": driver}
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"} | forced
    command = [find_uv_bin(), "--preview-features", "wheel-variants", "--system-certs", *arguments]
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("gpu", "driver", "expected"),
    [("8.0", "12.9", ["sm_80"]), ("8.9", "13.0", ["sm_86"]), ("9.0", "12.0", ["sm_90a"]), ("7.5", "12.9", WHOLE)],
)
def test_uv_picks_each_gpus_wheel_from_one_url(index, environment, gpu, driver, expected):
    uv("pip", "install", "demo", "--index", f"{index}/simple", cwd=environment.parent, gpu=gpu, driver=driver)
    assert code_in(environment) == expected


def test_one_lock_file_serves_every_gpu(index, environment, tmp_path):
    (tmp_path / "requirements.in").write_text("demo")
    source = ("--index", f"{index}/simple")
    uv("pip", "compile", "requirements.in", *source, "--generate-hashes", "-o", "lock.txt", cwd=tmp_path, gpu="7.5")
    for gpu, expected in {"8.6": "sm_86", "9.0": "sm_90a"}.items():
        uv("pip", "sync", "lock.txt", *source, "--require-hashes", "--reinstall", cwd=tmp_path, gpu=gpu)
        assert code_in(environment) == [expected]


def test_pip_gets_the_whole_wheel(index, environment):
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "-q", "demo", "--index-url", f"{index}/simple"], check=True)
    assert code_in(environment) == WHOLE


@pytest.mark.parametrize(("gpu", "expected"), [("8.9", ["sm_86"]), ("7.5", WHOLE)])
def test_install_and_bundle_choose_as_uv_does(index, environment, tmp_path, gpu, expected):
    wheelyard("install", "demo", "--index", index, "--into", environment, "--gpu", gpu)
    assert code_in(environment) == expected
    wheelyard("bundle", "demo", "--index", index, "--gpu", gpu, "-o", tmp_path / "bundle")
    venv.create(tmp_path / "offline", symlinks=True)
    (tmp_path / "offline/lib64").unlink(missing_ok=True)
    subprocess.run([tmp_path / "offline/bin/python", tmp_path / "bundle/install.py", "--skip-gpu-check"], check=True)
    assert code_in(tmp_path / "offline") == expected


def test_inspect_audit_and_test_read_a_variant(split, tmp_path):
    wheel = shutil.copy(split / f"demo-1.0-{MANYLINUX}-cu12.0_sm86.whl", tmp_path)
    assert list(json.loads(members_of(wheel)["demo-1.0.dist-info/variant.json"])["variants"]) == ["cu12.0_sm86"]
    assert "sm_86" in wheelyard("inspect", wheel).stdout
    wheelyard("audit", wheel)
    wheelyard("test", wheel)
    renamed = shutil.copy(wheel, wheel.replace("sm86", "sm90"))
    assert "variant.json" in wheelyard("audit", renamed, status=1).stdout


def test_a_gpu_that_would_take_a_split_without_its_code_gets_its_own(tmp_path):
    wheel = gpu_wheel(tmp_path, ["sm_100a", "sm_103a"])
    said = wheelyard("split", wheel, "--layout", "variants", "--arch", "10.0", "-o", tmp_path / "out")
    assert "gets a variant for 10.3 too" in said.stderr
    assert {path.stem.rpartition("_")[2] for path in (tmp_path / "out").glob("*-cu*.whl")} == {"sm100", "sm103"}


def test_publishing_variants_alone_warns_that_pip_finds_nothing(split, tmp_path):
    said = wheelyard("publish", *split.glob("*-cu*.whl"), "--index", tmp_path / "index").stderr
    assert f"pip ignores wheel variants, and the index lacks demo-1.0-{MANYLINUX}.whl" in said
