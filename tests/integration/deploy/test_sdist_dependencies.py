"""Dependencies that have only an sdist."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import venv
import zipfile

import pytest

from support.wheels import make_wheel
from wheelyard import CheckFailedError, bundle_packages, install_packages

PYPROJECT = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
SETUP = "from setuptools import *\nsetup(name='dep', version='1.0', install_requires=['leaf'], {})"
MODULE = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "dep"};
PyMODINIT_FUNC PyInit_dep(void) { return PyModule_Create(&module); }
"""


def index_with_sdist(folder, arguments, files):
    make_wheel(folder, name="app", requires=["dep"])
    make_wheel(folder, name="leaf")
    with tarfile.open(folder / "dep-1.0.tar.gz", "w:gz") as archive:
        for name, text in {"pyproject.toml": PYPROJECT, "setup.py": SETUP.format(arguments), **files}.items():
            member = tarfile.TarInfo(f"dep-1.0/{name}")
            member.size, member.mtime = len(text), 1_700_000_000
            archive.addfile(member, io.BytesIO(text.encode()))
    return folder


def names(made):
    return [wheel.path.name for wheel in made.wheels]


def test_a_pure_one_is_built_only_when_allowed_and_brings_its_dependencies(tmp_path):
    index = index_with_sdist(tmp_path / "index", "py_modules=['dep']", {"dep.py": ""})
    options = {"index": index, "target": "windows", "python_version": "3.12"}
    with pytest.raises(CheckFailedError, match="Pass --build dep"):
        bundle_packages(["app"], tmp_path / "out", build=["other"], **options)
    made = bundle_packages(["app"], tmp_path / "out", build=["dep"], **options)
    assert names(made) == [f"{name}-1.0-py3-none-any.whl" for name in ("app", "dep", "leaf")]
    source = json.loads((made.folder / "bundle.json").read_text())["wheels"][1]["source"]
    assert source["sha256"] == hashlib.sha256((index / source["filename"]).read_bytes()).hexdigest()
    assert sorted(path.name for path in made.folder.iterdir()) == ["bundle.json", "install.py", "pylock.toml", "wheels"]


def test_install_builds_a_locked_one(tmp_path):
    index = index_with_sdist(tmp_path / "index", "py_modules=['dep']", {"dep.py": ""})
    files = [*index.glob("dep-*"), *index.glob("leaf-*")]
    lines = (f"{f.name.split('-')[0]}==1.0 --hash=sha256:{hashlib.sha256(f.read_bytes()).hexdigest()}\n" for f in files)
    (tmp_path / "locked.txt").write_text("".join(lines))
    venv.create(tmp_path / "env", symlinks=True)
    install_packages([], index, files=[tmp_path / "locked.txt"], into=tmp_path / "env")
    subprocess.run([tmp_path / "env/bin/python", "-c", "import dep, leaf"], check=True)


@pytest.mark.slow
def test_a_native_one_is_cross_built(tmp_path):
    index = index_with_sdist(tmp_path / "index", "ext_modules=[Extension('dep', ['dep.c'])]", {"dep.c": MODULE})
    made = bundle_packages(["app"], tmp_path / "arm", index=index, build=["all"], target="linux-aarch64")
    with zipfile.ZipFile(made.wheels[1].path) as wheel:
        (module,) = (name for name in wheel.namelist() if name.endswith(".so"))
        # EM_AARCH64
        assert (names(made)[1].endswith("aarch64.whl"), wheel.read(module)[18]) == (True, 183)
    made = bundle_packages(["app"], tmp_path / "here", index=index, build=["all"], gpu="none")
    subprocess.run([sys.executable, made.folder / "install.py", "--venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/python", "-c", "import dep"], check=True)


@pytest.mark.slow
def test_a_pure_one_with_a_c_file_among_its_examples_is_pure(tmp_path):
    index = index_with_sdist(tmp_path / "index", "py_modules=['dep']", {"dep.py": "", "examples/a.c": ""})
    made = bundle_packages(["app"], tmp_path / "out", index=index, build=["dep"], target="linux-aarch64")
    assert names(made)[1] == "dep-1.0-py3-none-any.whl"
