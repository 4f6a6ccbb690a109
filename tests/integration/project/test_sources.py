"""A build from the job's copy of the sources, beside `pip wheel` of the same tree."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.machine import needs
from support.projects import build_one, extension_project, git, write_files

PYPROJECT = """\
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"
[project]
name = "demo"
dynamic = ["version"]
[tool.setuptools.package-data]
demo = ["made/**/*"]
[tool.setuptools_scm]
"""
TRACKED = [
    "demo/web/node_modules/chart/index.js",
    "demo/templates/env/pyvenv.cfg",
    "demo/templates/env/activate.txt",
    "demo/templates/row.partial",
    "demo/cached/CACHEDIR.TAG",
    "demo/fixtures/CMakeCache.txt",
    "demo/fixtures/demo.whl.report.json",
    "demo/a name with spaces/ü.txt",
]
IGNORED = ["demo/made/node_modules/bundle.js", "demo/made/env/pyvenv.cfg"]


@pytest.fixture
def project(tmp_path):
    needs(shutil.which("gcc"), "gcc")
    library = write_files(tmp_path / "library", {"node_modules/vendored.js": "vendored"})
    git(library, "init", "add .", "commit -m First")
    files = {name: name for name in TRACKED + IGNORED} | {"pyproject.toml": PYPROJECT, ".gitignore": "made/\n"}
    folder = extension_project(tmp_path / "project", files=files)
    os.symlink("./__init__.py", folder / "demo/alias.py")  # noqa: PTH211  # As it is spelled.
    (folder / "outside.js").symlink_to("../library/node_modules/vendored.js")
    git(folder, "init", f"submodule add {library} demo/made-elsewhere", "add .", "commit -m First", "tag v1.0")
    return folder


def contents(wheel):
    """But for what the compiler and the repair make."""
    with zipfile.ZipFile(wheel) as archive:
        names = (name for name in archive.namelist() if not name.endswith(("/", "/RECORD", "/WHEEL", ".cdx.json")))
        return {name: None if name.endswith(".so") else archive.read(name) for name in names}


@pytest.mark.parametrize("source", ["tree", "sdist"])
def test_the_wheel_has_the_version_and_the_files_that_pips_has(project, tmp_path, source):
    if source == "sdist":
        make_sdist = [sys.executable, "-m", "build", "--sdist", "--installer=uv", "--outdir", tmp_path, project]
        subprocess.run(make_sdist, check=True)
        project = tmp_path / "demo-1.0.tar.gz"
    ours, _report = build_one(project, tmp_path / "ours", "--no-test")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--wheel-dir", tmp_path / "pips", project], check=True)
    (pips,) = (tmp_path / "pips").glob("*.whl")
    assert {*TRACKED, *IGNORED, "demo/alias.py", "demo-1.0.dist-info/METADATA"} <= contents(pips).keys()
    assert contents(ours) == contents(pips)
