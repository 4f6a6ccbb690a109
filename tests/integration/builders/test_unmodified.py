"""What lets a project cross-build unmodified, and what it is told where it cannot."""

import json
import shutil
import zipfile

import pytest
from benchmarks.corpus import RAN, try_project
from benchmarks.sdists import CORPUS

from support.machine import needs
from support.projects import (
    CHECK_ANSWER,
    PROJECT,
    SETUPTOOLS,
    UNLOADABLE,
    build,
    build_one,
    c_module,
    extension_project,
    failed_build,
    members,
    write_files,
)
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.workspace import open_workspace

SKBUILD = '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n'
CMAKE_MODULE = """\
cmake_minimum_required(VERSION 3.20)
project(demo C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(_native MODULE WITH_SOABI native.c)
install(TARGETS _native DESTINATION demo)
"""
ASKING = """\
import json, os, platform, subprocess, sys, sysconfig
from sys import platform as imported
from setuptools import Extension, setup

ask = "import platform; print(platform.machine(), end='')"
child = subprocess.run([sys.executable, "-c", ask], capture_output=True)
answers = [sys.platform, imported, os.name, platform.system(), platform.machine(), child.stdout.decode()]
json.dump([*answers, sysconfig.get_platform(), subprocess.sys.platform], open("demo/answers.json", "w"))
setup(packages=["demo"], package_data={"demo": ["*.json"]}, ext_modules=[Extension("demo._native", ["native.c"])])
"""
RUNNING_ITS_OWN = """\
add_executable(generate generate.c)
add_custom_command(OUTPUT answer.h COMMAND generate answer.h DEPENDS generate)
target_sources(_native PRIVATE answer.h)
target_include_directories(_native PRIVATE "${CMAKE_BINARY_DIR}")
add_custom_command(TARGET _native POST_BUILD COMMAND "${Python_EXECUTABLE}" "${CMAKE_SOURCE_DIR}/stub.py")
install(FILES "${CMAKE_BINARY_DIR}/stub.txt" DESTINATION demo)
"""
PROBING = """\
import subprocess, sysconfig
from setuptools import Extension, setup

subprocess.run([sysconfig.get_config_var("CC"), "probe.c", "-o", "probe.exe"], check=True)
try:
    answer = subprocess.call(["./probe.exe", "two words"])
except OSError:
    answer = 0
setup(packages=["demo"], ext_modules=[Extension("demo._native", ["native.c"], define_macros=[("ANSWER", answer)])])
"""
OPENMP = c_module("return PyLong_FromLong(omp_get_max_threads() ? 42 : 0);", "#include <omp.h>")


def member(wheel, name):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(name)


def cmake_project(folder, more, files=None, source=None):
    standard = {
        "pyproject.toml": f"{SKBUILD}{PROJECT}[tool.wheelyard]\n{CHECK_ANSWER}",
        "CMakeLists.txt": CMAKE_MODULE + more,
        "native.c": source or c_module(),
        "demo/__init__.py": "",
    }
    return write_files(folder / "demo", standard | (files or {}))


@pytest.mark.parametrize("name", ["crc32c", "argon2-cffi-bindings", pytest.param("contourpy", marks=pytest.mark.slow)])
def test_a_real_project_of_each_backend(tmp_path, name):
    assert try_project(CORPUS[name], "linux-aarch64", tmp_path) == RAN


@pytest.mark.parametrize(
    ("target", "answers"),
    [
        ("aarch64", ["linux", "linux", "posix", "Linux", "aarch64", "aarch64", "linux-aarch64"]),
        ("macos-arm64", ["darwin", "darwin", "posix", "Darwin", "arm64", "arm64", "macosx-11.0-arm64"]),
        ("windows", ["win32", "win32", "nt", "Windows", "AMD64", "AMD64", "win-amd64"]),
    ],
)
def test_only_the_projects_scripts_see_the_target(tmp_path, target, answers):
    project = extension_project(tmp_path / "demo", files={"setup.py": ASKING})
    wheel, _ = build_one(project, tmp_path / "out", "-t", target, "--no-test")
    assert json.loads(member(wheel, "demo/answers.json")) == [*answers, "linux"]


@pytest.mark.parametrize("target", ["aarch64", "windows", "macos-arm64"])
def test_a_build_that_runs_what_it_compiled(tmp_path, target):
    needs(target != "windows" or shutil.which("wine"), "wine wine64")
    files = {
        "generate.c": '#include <stdio.h>\nint main(int n, char **a) { fputs("42", fopen(a[1], "w")); return 0; }',
        "stub.py": "import sys\nsys.path += '.'\nimport _native\nopen('stub.txt', 'w').write(str(_native.answer()))",
    }
    source = c_module('return PyLong_FromLong(\n#include "answer.h"\n);')
    if target == "macos-arm64":
        project = cmake_project(tmp_path, RUNNING_ITS_OWN.split("\n", 4)[4], files)
        assert "--builder cibuildwheel on a Mac" in failed_build(project, tmp_path / "out", "-t", target)[1]
    else:
        project = cmake_project(tmp_path, RUNNING_ITS_OWN, files, source)
        assert member(build_one(project, tmp_path / "out", "-t", target, "--no-test")[0], "demo/stub.txt") == b"42"


def test_windows_sources_as_written_for_msvc(tmp_path):
    needs(shutil.which("wine"), "wine wine64")
    source = c_module('return PyLong_FromLong(PathIsRelativeA("a") ? ANSWER : 0);', "#include <ShlWapi.h>")
    options = (
        'libraries=["ShLwApi"], extra_compile_args=["/O2", "/DANSWER=42", "/DPy_LIMITED_API"], py_limited_api=True'
    )
    files = {"setup.cfg": "[bdist_wheel]\npy_limited_api = cp310\n"}
    project = extension_project(tmp_path / "demo", source=source, options=options, files=files)
    wheel, _ = build_one(project, tmp_path / "out", "-t", "windows", "--require-run")
    assert wheel.name == "demo-1.0-cp310-abi3-win_amd64.whl"
    assert b"python3.dll" in member(wheel, "demo/_native.pyd")


def test_a_build_requirements_library_is_the_targets(tmp_path):
    setup = """\
import numpy, pathlib
from setuptools import Extension, setup
folders = {"include_dirs": [numpy.get_include()], "library_dirs": [str(pathlib.Path(numpy.get_include(), "../lib"))]}
setup(packages=["demo"], ext_modules=[Extension("demo._native", ["native.c"], libraries=["npymath"], **folders)])
"""
    source = c_module("return PyLong_FromLong(npy_half_to_float(0x5140));", "#include <numpy/halffloat.h>")
    backend = SETUPTOOLS.replace('["setuptools"]', '["setuptools", "numpy==2.3.3"]')
    files = {"setup.py": setup, "pyproject.toml": f"{backend}{PROJECT}[tool.wheelyard]\n{CHECK_ANSWER}"}
    project = extension_project(tmp_path / "demo", source=source, files=files)
    passed, failed = build(project, tmp_path / "out", "-t", "aarch64,ppc64le", status=1)
    assert passed["report"]["evidence"] == "emulated"
    assert "numpy has no wheel for the target" in failed["error"]["cause"]


def test_a_dependency_with_no_wheel_for_the_target_leaves_it_inspected(tmp_path):
    project = extension_project(tmp_path / "demo", config='test-requires = ["numpy==2.3.3"]')
    _, report = build_one(project, tmp_path / "out", "-t", "ppc64le")
    assert (report["evidence"], report["not_run_because"][:18]) == ("inspected", "numpy has no wheel")
    build(project, tmp_path / "strict", "-t", "ppc64le", "--require-run", status=3)


def test_a_module_whose_package_needs_more_is_still_loaded(tmp_path):
    extension = 'Extension("demo.tests._native", ["native.c"])'
    setup = f'from setuptools import *\nsetup(packages=["demo", "demo.tests"], ext_modules=[{extension}])'
    files = {"setup.py": setup, "demo/tests/__init__.py": "import not_installed"}
    _, report = build_one(extension_project(tmp_path / "good", config="", files=files), tmp_path / "out")
    assert report["trials"][0]["loaded"][0].startswith("demo/tests/_native.")
    project = extension_project(tmp_path / "bad", config="", files=files, source=UNLOADABLE)
    assert "ImportError: cannot start" in failed_build(project, tmp_path / "none")[1]


@pytest.mark.parametrize(
    ("target", "more", "needed", "builder"),
    [
        ("macos-arm64", "enable_language(Fortran)", "a Fortran compiler", "--builder cibuildwheel on a Mac"),
        ("aarch64", "add_custom_target(crate ALL cargo build)", "Rust", 'rust = "1.93.1"'),
        ("macos-arm64", 'target_link_libraries(_native PRIVATE "-framework Metal")', "Apple's frameworks", "on a Mac"),
        ("windows", "target_compile_options(_native PRIVATE /clr)", "Microsoft's compiler", "on Windows"),
    ],
)
def test_what_cannot_be_cross_built_is_named(tmp_path, target, more, needed, builder):
    _, error = failed_build(cmake_project(tmp_path, more), tmp_path / "out", "-t", target, "--no-test")
    assert f"The build needs {needed}" in error
    assert builder in error


def test_a_feature_that_the_build_went_without_is_reported(tmp_path):
    project = cmake_project(tmp_path, "find_package(OpenMP)")
    _, report = build_one(project, tmp_path / "out", "-t", "aarch64", "--toolchain", "zig", "--no-test")
    assert [each["message"][:26] for each in report["findings"]] == ["The build asked for OpenMP"]


def test_the_users_own_compiler_brings_openmp(tmp_path):
    with open_workspace("tests") as workspace:
        gcc = install_gcc(workspace, BUILD_MACHINE).program("gcc")
    config = f'{CHECK_ANSWER}compilers = {{ x86_64.cc = "{gcc}", aarch64.cc = "{gcc}" }}'
    options = 'extra_compile_args=["-fopenmp"], extra_link_args=["-fopenmp"]'
    project = extension_project(tmp_path / "demo", source=OPENMP, options=options, config=config)
    passed, refused = build(project, tmp_path / "out", "-t", "x86_64,aarch64", status=2)
    assert any(name.startswith("demo.libs/libgomp-") for name in members(passed["wheel"]))
    assert "compiles for x86_64" in refused["error"]["cause"]


def test_a_cpp_exception_keeps_its_type_between_libraries(tmp_path):
    more = """\
enable_language(CXX)
add_library(thrower SHARED thrower.cpp)
target_sources(_native PRIVATE catcher.cpp)
target_link_libraries(_native PRIVATE thrower)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS thrower DESTINATION demo)
"""
    files = {
        "thrower.cpp": '#include <stdexcept>\nvoid fail() { throw std::invalid_argument("no"); }',
        "catcher.cpp": '#include <stdexcept>\nvoid fail();\nextern "C" int caught() { try { fail(); } '
        "catch (std::runtime_error &) {} catch (std::logic_error &) { return 42; } catch (...) {} return 0; }",
    }
    source = c_module("return PyLong_FromLong(caught());", "int caught(void);")
    wheel, _ = build_one(
        cmake_project(tmp_path, more, files, source), tmp_path / "out", "-t", "aarch64", "--require-run"
    )
    assert b"_Znwm" not in member(wheel, "demo/libthrower.so")


@pytest.mark.parametrize("target", ["aarch64", "macos-arm64", "windows"])
def test_libraries_of_the_wheel_with_no_search_path_to_each_other(tmp_path, target):
    needs(target != "windows" or shutil.which("wine"), "wine wine64")
    more = """\
set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)
add_library(inner SHARED inner.c)
add_library(outer SHARED outer.c)
target_link_libraries(outer PRIVATE inner)
target_link_libraries(_native PRIVATE outer)
install(TARGETS inner outer LIBRARY DESTINATION demo/lib RUNTIME DESTINATION demo)
"""
    files = {
        "inner.c": "int inner(void) { return 42; }",
        "outer.c": "int inner(void);\nint outer(void) { return inner(); }",
    }
    source = c_module("return PyLong_FromLong(outer());", "int outer(void);")
    # With no interpreter to ask, too, CMake names the module for the target.
    files["CMakeLists.txt"] = CMAKE_MODULE.replace("Interpreter ", "") + more
    wheel, report = build_one(cmake_project(tmp_path, "", files, source), tmp_path / "out", "-t", target)
    warnings = [finding["rule"] for finding in report["findings"] if finding["severity"] != "note"]
    assert warnings == ["dll-name"] * (target == "windows")
    assert report["evidence"] == ("inspected" if "macos" in target else "emulated")
    assert len([name for name in members(wheel) if "inner" in name and not name.endswith(".a")]) == 1


@pytest.mark.parametrize(
    ("keywords", "mend"),
    [
        ({"source": c_module(before="#include <ffi.h>")}, 'libraries = ["libffi"]'),
        ({"files": {"demo/__init__.py": "import undeclared"}}, "add it to dependencies, or to test-requires"),
    ],
)
def test_what_the_project_takes_for_granted_is_named(tmp_path, keywords, mend):
    assert mend in failed_build(extension_project(tmp_path / "project", **keywords), tmp_path / "out")[1]


@pytest.mark.parametrize("target", ["aarch64", "windows", "macos-arm64"])
def test_a_probe_that_setup_py_runs_is_answered_or_reported(tmp_path, target):
    needs(target != "windows" or shutil.which("wine"), "wine wine64")
    files = {"setup.py": PROBING, "probe.c": "int main(int count, char **words) { return 40 + count; }"}
    project = extension_project(tmp_path / "project", source=c_module("return PyLong_FromLong(ANSWER);"), files=files)
    _, report = build_one(project, tmp_path / "out", "-t", target)
    expected = ("inspected", ["left-out"]) if "macos" in target else ("emulated", ["not-tried"])
    assert (report["evidence"], [finding["rule"] for finding in report["findings"]]) == expected


def test_a_compile_error_for_another_system_names_its_builder(tmp_path):
    project = extension_project(tmp_path / "project", source=c_module("return only_apple_declares_this();"))
    assert "cibuildwheel on a Mac" in failed_build(project, tmp_path / "out", "-t", "macos-arm64")[1]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["x86_64", "aarch64", "windows", "macos-arm64"])
@pytest.mark.parametrize("python", ["3.10", "3.12", "3.13", "3.14"])
def test_each_python_with_setuptools_and_cmake(tmp_path, target, python):
    needs(target != "windows" or shutil.which("wine"), "wine wine64")
    for project in (extension_project(tmp_path / "plain"), cmake_project(tmp_path, "")):
        wheel, report = build_one(project, tmp_path / "out", "-t", target, "--python", python)
        assert f"-cp{python.replace('.', '')}-" in wheel.name
        assert [trial["python"][:4] for trial in report["trials"]] == ([] if "macos" in target else [python])


def test_a_module_that_needs_an_extra_is_loaded_with_it(tmp_path):
    source = c_module().replace(
        "return PyModule_Create", 'return !PyImport_ImportModule("six") ? NULL : PyModule_Create'
    )
    pyproject = f'{SETUPTOOLS}{PROJECT}optional-dependencies = {{ docs = ["nonesuch"], old = ["six"] }}'
    project = extension_project(tmp_path / "demo", source=source, files={"pyproject.toml": pyproject})
    assert build_one(project, tmp_path / "out")[1]["trials"][0]["loaded"]


def test_a_pure_wheel_only_when_it_is_asked_for(tmp_path):
    project = write_files(tmp_path / "demo", {"pyproject.toml": SETUPTOOLS + PROJECT, "demo/__init__.py": ""})
    assert "pure = true" in failed_build(project, tmp_path / "none")[1]
    (tmp_path / "pure.toml").write_text("pure = true")
    wheel, report = build_one(project, tmp_path / "out", "--config", tmp_path / "pure.toml", "-t", "macos-arm64,x86_64")
    assert (wheel.name, report["evidence"]) == ("demo-1.0-py3-none-any.whl", "native")


def test_a_module_that_only_its_python_partner_can_import_is_loaded(tmp_path):
    source = c_module().replace("NULL, -1, methods}", "NULL, 0, methods, slots}")
    start = """static int start(PyObject *self) {
        return PyImport_ImportModule("demo.partner") ? PyModule_AddIntConstant(self, "late", 1) : -1; }
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, start}, {0}};
    static struct"""
    source = source.replace("static struct", start).replace("PyModule_Create", "PyModuleDef_Init")
    files = {"demo/partner.py": "from demo._native import late"}
    project = extension_project(tmp_path / "demo", source=source, config="", files=files)
    assert build_one(project, tmp_path / "out")[1]["trials"][0]["loaded"]
