"""The docker builder, on a private engine and a base from mmdebstrap."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from support.docker_engine import debian_base, private_engine
from support.machine import CHECKOUT, WHEELYARD, wheelyard
from support.projects import PROJECT, build, build_one, c_module, extension_project, git
from wheelyard.builders.docker.container import CACHE_VOLUME
from wheelyard.errors import CheckFailedError
from wheelyard.toolchain.containers import engine as container_engine
from wheelyard.workspace import open_workspace

pytestmark = pytest.mark.slow

DOCKER = ("--builder", "docker")
TINY = CHECKOUT / "tests/samples/tiny"
SLEEP = """
import time
def build_wheel(*arguments):
    print("now", "sleeping", flush=True)
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def engine():
    with private_engine() as client, pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHEELYARD_DOCKER_BASE", debian_base(client))
        yield client


@pytest.fixture
def client(engine):
    yield engine
    assert engine.api.containers(all=True) == []


def cache_folder(client):
    return Path(client.volumes.get(CACHE_VOLUME).attrs["Mountpoint"])


def test_felloe_has_the_bytes_of_the_cross_build(client, felloe_build, tmp_path):
    _, report = build_one(CHECKOUT / "engine", tmp_path, *DOCKER, "--target", "aarch64")
    _, crossed = felloe_build("linux-aarch64")
    assert report["sha256"] == crossed["sha256"]
    assert report["inputs"] == crossed["inputs"] | {"builder": "docker"}
    assert (report["evidence"], report["trials"][0]["command"]) == ("emulated", "python -m pytest tests")


def test_debug_symbols_come_out_of_the_container(client, tmp_path):
    project, found = extension_project(tmp_path / "demo"), []
    for builder in ("docker", "cross"):
        build_one(project, tmp_path / "out", "--builder", builder, "--debug-symbols", tmp_path / builder)
        found.append([path.name for path in (tmp_path / builder).glob(".build-id/*/*.debug")])
    assert found[0] == found[1] != []


def test_a_variant_is_tested_under_wine(client, tmp_path):
    results = build(CHECKOUT / "engine", tmp_path, *DOCKER, "--target", "windows", "--cuda", "cu13")
    assert [result["cuda"] for result in results] == [None, *["cu13"] * 7]
    for report in (result["report"] for result in results):
        assert report["trials"][0]["runner"].startswith("Wine")
        assert report["tools"]["docker-image"].startswith("wheelyard-win-cuda:")


def test_output_is_the_callers_and_the_volume_serves_offline(client, tmp_path):
    project = extension_project(tmp_path / "my projé")
    first, report = build_one(project, tmp_path / "first", *DOCKER)
    assert (report["evidence"], report["trials"][0]["runner"].partition(";")[0]) == ("native", "a container")
    assert list(cache_folder(client).glob("conda/gcc-x86_64-*"))

    # Root in the container is 0:0, so a caller of another group shows whose the files are.
    command = [*WHEELYARD, "build", project, *DOCKER, "-o", tmp_path / "second"]
    subprocess.run(command, env=os.environ | {"WHEELYARD_OFFLINE": "1"}, group=4321, check=True)
    assert {path.stat().st_gid for path in (tmp_path / "second").iterdir()} == {4321}
    assert (tmp_path / "second" / first.name).read_bytes() == first.read_bytes()


def test_offline_names_what_is_lacking(client, tmp_path):
    build_one(TINY, tmp_path, *DOCKER, "--no-test")
    offline = {"WHEELYARD_OFFLINE": "1"}
    (result,) = build(TINY, tmp_path, *DOCKER, "-t", "ppc64le", status=3, env=offline)
    assert (result["failed_step"], "Docker volume" in result["error"]["mend"]) == ("provision", True)
    (result,) = build(TINY, tmp_path, *DOCKER, status=3, env=offline | {"WHEELYARD_DOCKER_BASE": "another"})
    assert "lacks: the Docker image wheelyard-cross:" in result["error"]["cause"]


@pytest.mark.parametrize(
    ("body", "step", "words"),
    [("return no_such_name;", "build", "no_such_name"), ("return PyLong_FromLong(7);", "test", "AssertionError")],
)
def test_a_failure_keeps_its_step_cause_and_log(client, tmp_path, body, step, words):
    project = extension_project(tmp_path / "project", source=c_module(body))
    (result,) = build(project, tmp_path / "out", *DOCKER, status=1)
    assert result["failed_step"] == step
    assert words in result["error"]["cause"]
    assert words in Path(result["log"]).read_text().partition("FAILED:")[0]
    assert list((tmp_path / "out").iterdir()) == []


def test_the_version_can_come_from_git_in_a_linked_work_tree(client, tmp_path):
    pyproject = (
        '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\nbuild-backend = "setuptools.build_meta"\n'
        + PROJECT.replace('version = "1.0"', 'dynamic = ["version"]')
        + "[tool.setuptools_scm]\n"
    )
    project = extension_project(tmp_path / "project", files={"pyproject.toml": pyproject})
    git(project, "init", "add .", "commit -m first", "tag v4.5", "worktree add ../linked")
    wheel, _ = build_one(tmp_path / "linked", tmp_path / "out", *DOCKER, "--no-test")
    assert wheel.name.startswith("demo-4.5-")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_no_container_outlives_the_command(client, tmp_path, number):
    project = shutil.copytree(TINY, tmp_path / "project")
    (project / "backend.py").write_text(SLEEP)
    command = [*WHEELYARD, "build", project, *DOCKER, "--no-test", "--verbose", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert any("now sleeping" in line for line in process.stdout)
        assert len(client.api.containers()) == 1
        process.send_signal(number)
        process.communicate(timeout=120)
    if number == signal.SIGKILL:
        deadline = time.monotonic() + 120
        while client.api.containers(all=True) and time.monotonic() < deadline:
            time.sleep(0.1)
    else:
        assert process.returncode == 130
    assert client.api.containers(all=True) == []
    assert list((cache_folder(client) / "work").iterdir()) == []


@pytest.mark.parametrize("status", [0, 1])
def test_no_password_stays_in_an_image_or_log(client, tmp_path, monkeypatch, status):
    (tmp_path / "Dockerfile").write_text(
        "ARG BASE\nFROM ${BASE} AS packages\nARG PIP_INDEX_URL\n"
        'RUN echo "using $PIP_INDEX_URL" && touch /made\n'
        f"RUN exit {status}\nFROM ${{BASE}}\nCOPY --from=packages /made /made\n"
    )
    monkeypatch.setattr(container_engine, "dockerfile_folder", lambda name: tmp_path)
    monkeypatch.setattr(container_engine, "network_variables", lambda: {"PIP_INDEX_URL": "http://me:hush@127.0.0.1/"})
    base = os.environ["WHEELYARD_DOCKER_BASE"]
    with open_workspace("tests") as workspace:
        with pytest.raises(CheckFailedError, match="non-zero code") if status else nullcontext():
            assert client.images.get(container_engine.provision_image(workspace, client, "sample", base=base))
        assert "using http://****@127.0.0.1/" in workspace.log.read_text()
    assert client.images.get(base)
    for image in client.api.images(all=True, quiet=True):
        assert "hush" not in json.dumps([client.api.inspect_image(image), client.api.history(image)])


def test_doctor_shows_the_engine(client):
    checks = {check["subject"]: check for check in json.loads(wheelyard("doctor", "--json").stdout)["checks"]}
    assert client.version()["Version"] in checks["Docker engine"]["detail"]
    assert checks["containers for linux-x86_64"]["detail"] == "native"
