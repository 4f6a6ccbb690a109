"""Publishing to a real devpi, whose volatile indexes would let a file be overwritten."""

import os
import subprocess
import sys

import pytest
import requests

from support.servers import PASSWORD, TWINE_LOGIN, USER, free_port, listening
from support.splits import gpu_wheel
from support.wheels import make_wheel
from wheelyard import CheckFailedError, publish_wheels, split_wheels
from wheelyard.index.client import Index, Proof

pytestmark = pytest.mark.slow

ADMIN = ("root", "admin password")


@pytest.fixture(scope="module")
def devpi(tmp_path_factory):
    """The URL of a user who has the indexes dev, sm75, sm86 and sm120."""
    folder, port = tmp_path_factory.mktemp("devpi"), free_port()
    uv, programs, data = [sys.executable, "-m", "uv", "--quiet"], folder / "env/bin", ["--serverdir", folder / "data"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "env"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", programs / "python", "devpi-server~=6.22"], check=True)
    subprocess.run([programs / "devpi-init", "--no-root-pypi", "--root-passwd", ADMIN[1], *data], check=True)
    options = ["--host", "127.0.0.1", "--port", port, "--max-request-body-size", 1_000_000]
    with listening([programs / "devpi-server", *options, *data], port, folder / "log"):
        url, accept = f"http://127.0.0.1:{port}/{USER}", {"Accept": "application/json"}
        requests.put(url, json={"password": PASSWORD}, headers=accept, auth=ADMIN).raise_for_status()
        for name in ("dev", "sm75", "sm86", "sm120"):
            settings = {"bases": [], "volatile": True, "acl_upload": [USER]}
            requests.put(f"{url}/{name}", json=settings, headers=accept, auth=ADMIN).raise_for_status()
        yield url


@pytest.fixture(autouse=True)
def logged_in(monkeypatch):
    for name, value in TWINE_LOGIN.items():
        monkeypatch.setenv(name, value)


def test_a_rerun_is_safe_and_nothing_is_overwritten(devpi, tmp_path, monkeypatch):
    split_wheels([gpu_wheel(tmp_path)], tmp_path / "out", architectures=["8.6"], layout="named")
    for url, new in ((f"{devpi}/dev/", True), (f"{devpi}/dev", False)):
        assert [file.new for file in publish_wheels([tmp_path / "out"], url)] == [new, new]
    with pytest.raises(CheckFailedError, match="never changes"):
        publish_wheels([gpu_wheel(tmp_path)], f"{devpi}/dev/")
    assert publish_wheels([make_wheel(tmp_path, name="plain")], f"{devpi}/dev")[0].new
    monkeypatch.setenv("TWINE_PASSWORD", "mistyped")
    with pytest.raises(CheckFailedError, match=r"(?s)401.*TWINE_PASSWORD"):
        publish_wheels([make_wheel(tmp_path, name="other")], f"{devpi}/dev/")


def test_a_file_over_the_servers_limit(devpi, tmp_path):
    wheel = make_wheel(tmp_path, {"big/data": os.urandom(30_000_000)}, name="big")
    with pytest.raises(CheckFailedError, match=rf"(?s){wheel.name} \(30\.0 MB\).*wheelyard split"):
        publish_wheels([wheel], f"{devpi}/dev/")


def test_each_split_goes_to_the_index_of_each_of_its_gpus(devpi, tmp_path):
    split_wheels([gpu_wheel(tmp_path)], tmp_path / "out", architectures=["7.5/12.0", "8.6"])
    publish_wheels([tmp_path / "out"], devpi + "/{arch}/")
    for label, build in {"sm75": "1sm75_sm120", "sm86": "1sm86", "sm120": "1sm75_sm120"}.items():
        assert [file.wheel.build for file in Index(f"{devpi}/{label}").files("demo")] == [build]


def test_it_is_believed_when_it_lacks_a_project(devpi):
    for url in (f"{devpi}/dev", f"{devpi}/dev/+simple/", devpi + "/{arch}/"):
        labels = {"arch_labels": ["sm70", "sm75"], "other_labels": ["sm86", "sm90"]}
        assert Index(url, proof=Proof.FULL, **labels).files("absent") == ()
