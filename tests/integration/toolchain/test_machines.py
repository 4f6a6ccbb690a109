"""Builds on machines that lack something: a network, a cache, apt or QEMU."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support.machine import CHECKOUT, WHEELYARD, needs, wheelyard
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.runners.qemu import provision_static_qemu
from wheelyard.workspace import open_workspace

TINY = CHECKOUT / "tests/samples/tiny"


def build(output, *options, **keywords):
    run = wheelyard("build", TINY, "-t", "aarch64", "-o", output, "--json", "--no-cache", *options, **keywords)
    (result,) = json.loads(run.stdout)["results"]
    return result


def forecasts(env):
    (job,) = json.loads(wheelyard("plan", TINY, "-t", "aarch64", "--json", env=env).stdout)["jobs"]
    checks = json.loads(wheelyard("doctor", "--json", env=env).stdout)["checks"]
    return job, next(check for check in checks if check["subject"] == "tests on linux-aarch64")


@pytest.fixture
def without_apt(tmp_path):
    """The PATH of a machine that is not Debian."""
    (tmp_path / "bin").mkdir()
    for name in ("sh", "true", "realpath", "dirname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return {"PATH": tmp_path / "bin"}


@pytest.fixture(scope="module")
def online_report(tmp_path_factory):
    needs(debian.is_available(), "apt")
    return build(tmp_path_factory.mktemp("online"))["report"]


def test_debian_versions_are_recorded(online_report):
    assert re.match(r"\d+\.\d+", online_report["tools"]["qemu"])


def test_offline_cold_cache_names_all_it_lacks(tmp_path):
    needs(debian.is_available(), "apt")
    env = {"WHEELYARD_OFFLINE": "1", "WHEELYARD_CACHE_DIR": tmp_path / "cache"}
    # A local index in the user's pip settings would supply the build requirements.
    env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": ""}
    error = build(tmp_path / "out", env=env, status=3)["error"]
    lacking = ["QEMU", "for linux-aarch64", "GCC for", "cmake", "ninja", "patchelf", "build requirements (packaging)"]
    assert [name for name in lacking if name not in error["cause"]] == []
    assert "once with a network" in error["mend"]


def test_offline_warm_cache_builds_and_tests_with_no_network(online_report, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("This machine permits no network namespace.")
    command = [*isolated, *WHEELYARD, "build", TINY, "-t", "aarch64", "-o", tmp_path, "--json", "--no-cache"]
    output = subprocess.check_output(command, env=os.environ | {"WHEELYARD_OFFLINE": "1"})
    report = json.loads(output)["results"][0]["report"]
    assert (report["sha256"], report["evidence"]) == (online_report["sha256"], "emulated")
    assert "iniconfig" in report["trials"][0]["command"]


def test_qemu_from_path(without_apt, tmp_path):
    needs(debian.is_available() or shutil.which("qemu-aarch64-static"), "qemu-user-static")
    with open_workspace("tests") as workspace:
        qemu = provision_static_qemu(workspace, find_target("aarch64").cpu).program
    (without_apt["PATH"] / "qemu-aarch64").symlink_to(qemu)
    report = build(tmp_path / "out", "--require-run", env=without_apt)["report"]
    assert report["tools"]["qemu"].startswith("qemu-aarch64 version")
    job, check = forecasts(without_apt)
    assert (report["evidence"], job["evidence"], check["works"]) == ("emulated", "emulated", True)


def test_without_qemu_the_wheel_is_inspected(without_apt, tmp_path):
    report = build(tmp_path / "out", env=without_apt)["report"]
    job, check = forecasts(without_apt)
    assert (report["evidence"], job["evidence"], check["works"]) == ("inspected", "inspected", False)
    assert report["trials"] == []
    assert "qemu-user-static" in check["mend"]
    assert check["mend"] in report["not_run_because"]
    assert check["mend"] in job["how_tested"]


def test_without_qemu_require_run_fails(without_apt, tmp_path):
    env = without_apt | {"WHEELYARD_CACHE_DIR": tmp_path / "cache"}
    assert "qemu-user-static" in build(tmp_path / "out", "--require-run", env=env, status=3)["error"]["mend"]
    assert list((tmp_path / "out").iterdir()) == []
