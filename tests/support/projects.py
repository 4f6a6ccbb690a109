"""Small C projects to build, and `wheelyard build` with its results as data."""

import json
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

from support.machine import needs, wheelyard

SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
PROJECT = '[project]\nname = "demo"\nversion = "1.0"\n'
CHECK_ANSWER = """test-command = 'python -c "import demo._native as n; assert n.answer() == 42"'\n"""

_MODULE = """\
#include <Python.h>
%s
static PyObject *answer(PyObject *self, PyObject *unused) { %s }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", NULL, -1, methods};
PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&module); }
"""
# A fault that no audit can see.
UNLOADABLE = _MODULE.replace("PyModule_Create(&module)", 'PyErr_Format(PyExc_ImportError, "cannot start")') % (
    "",
    "Py_RETURN_NONE;",
)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def git(folder, *commands, check=True):
    """Run each command. Returns what the last one printed."""
    needs(shutil.which("git"), "git")
    settings = ("user.name=A", "user.email=a@example.org", "protocol.file.allow=always")
    start = ["git", "-C", folder, *(word for setting in settings for word in ("-c", setting))]
    for command in commands:
        done = subprocess.run([*start, *shlex.split(command)], capture_output=True, text=True, check=False)
        assert done.returncode == 0 or not check, done.stderr
    return done.stdout


def c_module(body="return PyLong_FromLong(42);", before=""):
    """The source of `demo._native`, whose one function `answer` has this body."""
    return _MODULE % (before, body)


def extension_project(folder, *, source=None, options="", config=CHECK_ANSWER, files=None):
    """A setuptools project. `options` go to its Extension, and `config` under [tool.wheelyard]."""
    extension = f'Extension("demo._native", ["native.c"], {options})'
    setup = f'from setuptools import Extension, setup\nsetup(packages=["demo"], ext_modules=[{extension}])\n'
    standard = {
        "pyproject.toml": f"{SETUPTOOLS}{PROJECT}[tool.wheelyard]\n{config}",
        "setup.py": setup,
        "native.c": source or c_module(),
        "demo/__init__.py": "",
    }
    return write_files(folder, standard | (files or {}))


def build(source, output, *arguments, status=0, env=None):
    """The result of each job."""
    result = wheelyard("build", source, "--output", output, "--json", *arguments, status=status, env=env)
    return json.loads(result.stdout)["results"]


def build_one(source, output, *arguments, env=None):
    """The wheel and the report of a single job."""
    (result,) = build(source, output, *arguments, env=env)
    return Path(result["wheel"]), result["report"]


def failed_build(source, output, *arguments):
    """The failed step and the error's text, of a single job that must deliver nothing."""
    (result,) = build(source, output, *arguments, status=1)
    assert list(output.iterdir()) == []
    return result["failed_step"], f"{result['error']['cause']}\n{result['error']['mend']}"


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def snapshot(folder):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}
