"""`build --sdist`, with setuptools."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.machine import wheelyard
from support.projects import build, c_module, extension_project
from wheelyard import BadInputError, Progress, publish_wheels
from wheelyard.pipeline.run import build_sdist

HEADER = {
    "native.c": '#include "answer.h"\n' + c_module("return PyLong_FromLong(ANSWER);"),
    "answer.h": "#define ANSWER 42\n",
}


def contents(sdist):
    with tarfile.open(sdist) as archive:
        return {each.name: each.isfile() and archive.extractfile(each).read() for each in archive}


def test_the_wheel_is_built_from_the_sdist_and_both_are_published(tmp_path):
    project = extension_project(tmp_path / "project", files=HEADER | {"MANIFEST.in": "include *.h *.gz *.json\n"})
    # The project's own folder, so that the second sdist would take in the first.
    sdist, wheel = build(project, project, "--sdist")
    assert (sdist["target"], sdist["wheel"]) == ("sdist", str(project / "demo-1.0.tar.gz"))
    assert (wheel["report"]["inputs"]["source"], wheel["report"]["evidence"]) == (sdist["wheel"], "native")
    (project / "native.c").touch()
    assert build_sdist(project, project, Progress()).report.sha256 == sdist["report"]["sha256"]

    planned = json.loads(wheelyard("plan", project, "--sdist", "--json").stdout)["jobs"][0]
    assert (planned["target"], planned["file_name"]) == ("sdist", "demo-1.0.tar.gz")
    published = publish_wheels([project], tmp_path / "index")
    assert [file.path for file in published] == [Path(wheel["wheel"]), Path(sdist["wheel"])]
    with Path(sdist["wheel"]).open("ab") as file:
        file.write(b"\0")
    with pytest.raises(BadInputError, match="SHA-256 differs"):
        publish_wheels([project], tmp_path / "other")


@pytest.mark.slow
def test_a_file_that_the_sdist_lacks_fails_the_build(tmp_path):
    _, failed = build(extension_project(tmp_path / "project", files=HEADER), tmp_path / "out", "--sdist", status=1)
    assert "answer.h" in failed["error"]["cause"]
    assert "the sdist lacks a file" in failed["error"]["mend"]


@pytest.mark.parametrize(("config", "name"), [('test-sources = ["checks"]', "checks"), ("", "cibuildwheel.toml")])
def test_an_sdist_without_the_tests_or_the_config_is_not_delivered(tmp_path, config, name):
    project = extension_project(tmp_path / "project", config=config, files={name: ""})
    (failed,) = build(project, tmp_path / "out", "--sdist", status=1)
    assert name in failed["error"]["cause"]
    assert "MANIFEST.in" in failed["error"]["mend"]
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.slow
def test_the_files_are_those_of_pypa_builds_sdist(tmp_path):
    project = extension_project(tmp_path / "project", files={"README.md": "é", f"demo/{'n' * 120}.py": ""})
    ours = build_sdist(project, tmp_path / "ours", Progress()).wheel
    subprocess.run([sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path / "theirs", project], check=True)
    assert contents(ours) == contents(tmp_path / "theirs" / ours.name)
    again = build_sdist(tmp_path / "theirs" / ours.name, tmp_path / "again", Progress()).wheel
    assert again.read_bytes() == (tmp_path / "theirs" / ours.name).read_bytes()
