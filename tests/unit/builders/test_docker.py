"""What the docker builder does before it has a container."""

import json
import platform
import tarfile
from types import SimpleNamespace

import pytest

from support.machine import CHECKOUT, wheelyard
from support.projects import extension_project
from wheelyard.builders.docker.files import pack_job
from wheelyard.config import parse_config
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.pipeline.doctor import diagnose
from wheelyard.platforms.targets import find_target
from wheelyard.project.sources.copying import copy_sources
from wheelyard.project.sources.listing import list_sources
from wheelyard.toolchain.containers import engine as container_engine
from wheelyard.toolchain.containers import settings as container_settings
from wheelyard.workspace import open_workspace

TINY = CHECKOUT / "tests/samples/tiny"
# As the kernel shows Debian's entry.
AARCH64_ENTRY = """enabled
interpreter /usr/libexec/qemu-binfmt/aarch64-binfmt-P
flags: POCF
offset 0
magic 7f454c460201010000000000000000000200b700
mask ffffffffffffff00fffffffffffffffffeffffff
"""


@pytest.fixture(autouse=True)
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")


def test_a_missing_engine_is_refused_before_anything_is_made(tmp_path):
    env = {"WHEELYARD_CACHE_DIR": tmp_path / "cache"}
    result = wheelyard("build", TINY, "--builder", "docker", "-o", tmp_path / "out", "--json", env=env, status=3)
    error = json.loads(result.stdout)["error"]
    assert f"No Docker engine answers at unix://{tmp_path}/s" in error["cause"]
    assert "docker.io" in error["mend"]
    assert list(tmp_path.iterdir()) == []


def test_a_plan_needs_no_engine():
    jobs = json.loads(wheelyard("plan", TINY, "--builder", "docker", "-t", "windows,macos-arm64", "--json").stdout)
    assert [job["evidence"] for job in jobs["jobs"]] == ["emulated", "inspected"]


@pytest.mark.parametrize(
    ("system", "machine", "blocking"),
    [
        ("Linux", "x86_64", []),
        ("Darwin", "arm64", []),
        ("Linux", "aarch64", ["Docker engine"]),
        ("Windows", "ARM64", []),
        ("FreeBSD", "amd64", ["Docker engine"]),
    ],
)
def test_doctor_judges_by_the_builder_of_the_host(monkeypatch, system, machine, blocking):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    checks = diagnose()
    assert [check.subject for check in checks if check.required and not check.works] == blocking
    assert any(check.subject == "ziglang" for check in checks) == (machine == "x86_64")


@pytest.mark.parametrize(
    "entry",
    [AARCH64_ENTRY.replace(*change) for change in (("enabled", "disabled"), ("POCF", "POC"), ("b700", "1500"))],
    ids=["disabled", "not fixed", "another CPU"],
)
def test_only_a_usable_binfmt_entry_counts(monkeypatch, tmp_path, entry):
    api = SimpleNamespace(base_url="http+docker://localhost")
    stand_in = SimpleNamespace(api=api, version=lambda: {"Arch": "amd64"}, info=dict)
    monkeypatch.setattr(container_engine, "_BINFMT", tmp_path)
    (tmp_path / "first").write_text(entry)
    with pytest.raises(MissingPrerequisiteError, match="qemu-user-static"):
        container_engine.require_binfmt(stand_in, find_target("aarch64"))
    (tmp_path / "second").write_text(AARCH64_ENTRY)
    assert container_engine.require_binfmt(stand_in, find_target("aarch64")).endswith("second")


def test_pips_folders_stay_behind(monkeypatch):
    settings = {"extra-index-url": "file:///wheels\nhttp://127.0.0.1/simple", "find-links": "C:\\wheels"}
    monkeypatch.setattr(container_settings, "pip_setting", settings.get)
    variables = container_settings.network_variables()
    assert variables["PIP_EXTRA_INDEX_URL"] == "http://127.0.0.1/simple"
    assert "PIP_FIND_LINKS" not in variables


def test_the_environment_overrides_the_config(monkeypatch, tmp_path):
    def parse(bases):
        return parse_config({"tool": {"wheelyard": {"docker": {"bases": bases}}}}, tmp_path).docker

    config, target = parse({"linux_arm64": "mine"}), find_target("aarch64")
    assert config.base_for(target) == "mine"
    monkeypatch.setenv("WHEELYARD_DOCKER_BASE_AARCH64", "other")
    assert config.base_for(target) == "other"
    with pytest.raises(BadInputError, match="Did you mean 'linux-aarch64'"):
        parse({"arch64": "mine"})


def test_the_archive_has_what_links_lead_to_and_wheelyard_itself(tmp_path):
    folder = extension_project(tmp_path / "project")
    (tmp_path / "outside.h").write_text("far")
    (folder / "outside.h").symlink_to("../outside.h")
    (folder / "inside.c").symlink_to("native.c")
    with open_workspace("tests") as workspace, tarfile.open(tmp_path / "job.tar", "w") as archive:
        pack_job(copy_sources(workspace, list_sources(folder), for_container=True).folder, archive)
    with tarfile.open(tmp_path / "job.tar") as archive:
        assert archive.extractfile("job/source/outside.h").read() == b"far"
        assert archive.getmember("job/source/inside.c").linkname == "native.c"
        assert "job/code/wheelyard/recipes/openblas/conanfile.py" in archive.getnames()
