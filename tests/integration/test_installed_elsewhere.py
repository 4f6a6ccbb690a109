"""wheelyard installed as a user would, with no checkout behind it."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.machine import CHECKOUT, needs

UV = (sys.executable, "-m", "uv")


def run(*command, status=0, cwd=None):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, cwd=cwd)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def install(folder, requirement):
    run(*UV, "venv", "--python", sys.executable, folder / "venv")
    run(*UV, "pip", "install", "--python", folder / "venv/bin/python", requirement)
    return folder / "venv/bin/wheelyard"


@pytest.fixture(scope="module")
def own_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # With neither --sdist nor --wheel, the wheel is built from the sdist.
    run(*UV, "build", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_builds_the_engine(tmp_path, own_wheel, origin):
    needs(shutil.which("git"), "git")
    location = own_wheel.as_uri() if origin == "wheel" else f"git+{CHECKOUT.as_uri()}"
    program = install(tmp_path, f"wheelyard[build] @ {location}")
    engine = shutil.copytree(CHECKOUT / "engine", tmp_path / "engine")
    built = run(program, "build", engine, "--target", "linux-aarch64", "--json", cwd=tmp_path)
    (result,) = json.loads(built.stdout)["results"]
    assert result["report"]["evidence"] == "emulated"
    assert (tmp_path / "wheels/felloe-0.1.0-py3-none-manylinux_2_28_aarch64.whl").is_file()


def test_the_wheel_has_the_configs_schema(own_wheel):
    assert "wheelyard/config.schema.json" in zipfile.ZipFile(own_wheel).namelist()


def test_light_install_audits_and_plans_and_names_the_extra(tmp_path, own_wheel):
    program = install(tmp_path, own_wheel)
    assert "passed" in run(program, "audit", own_wheel).stdout
    assert "felloe-0.1.0" in run(program, "plan", CHECKOUT / "engine").stdout
    assert ".[build]" in run(program, "doctor", status=3).stdout
    assert ".[build]" in run(program, "build", CHECKOUT / "engine", status=3, cwd=tmp_path).stderr
