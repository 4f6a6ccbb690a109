"""Other people's projects: C extension modules, their backends and their native dependencies."""

import os
import shutil
import sys
import uuid
import zipfile

import pytest

from support.machine import needs
from support.projects import (
    CHECK_ANSWER,
    PROJECT,
    build,
    build_one,
    c_module,
    extension_project,
    failed_build,
    members,
    snapshot,
    write_files,
)

RUNNING = f"3{sys.version_info.minor}"

CMAKE_LISTS = """\
cmake_minimum_required(VERSION %s)
project(demo C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(_native MODULE WITH_SOABI native.c)
install(TARGETS _native DESTINATION demo)
"""
RECIPE = """\
from conan import ConanFile
from conan.tools.cmake import CMake

class Answer(ConanFile):
    name, version, package_type = "wheelyard-test-answer", "1.0", "shared-library"
    settings = "os", "arch", "compiler", "build_type"
    exports_sources = "CMakeLists.txt", "answer.*"
    generators = "CMakeToolchain"

    def build(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self):
        CMake(self).install()

    def package_info(self):
        self.cpp_info.libs = ["answer"]
"""
RECIPE_CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.20)
project(answer C)
add_library(answer SHARED answer.c)
install(TARGETS answer)
install(FILES answer.h TYPE INCLUDE)
"""


def loaded(report):
    (trial,) = report["trials"]
    return trial["loaded"]


def test_setuptools_folder_is_built_and_left_untouched(tmp_path):
    project = extension_project(tmp_path / "café 日本")
    before = snapshot(project)
    wheel, report = build_one(project, tmp_path / "out", "-t", "aarch64", "--require-run")
    assert wheel.name == f"demo-1.0-cp{RUNNING}-cp{RUNNING}-manylinux_2_28_aarch64.whl"
    assert loaded(report) == [f"demo/_native.cpython-{RUNNING}-aarch64-linux-gnu.so"]
    assert snapshot(project) == before


def test_setuptools_sdist(tmp_path):
    extension_project(tmp_path / "demo-1.0")
    sdist = shutil.make_archive(tmp_path / "demo-1.0", "gztar", tmp_path, "demo-1.0")
    _, report = build_one(sdist, tmp_path / "out", "-t", "ppc64le", "--require-run")
    assert loaded(report) == [f"demo/_native.cpython-{RUNNING}-powerpc64le-linux-gnu.so"]
    assert report["inputs"]["source"] == sdist


# From 4.1 on, FindPython has other rules for cross builds.
@pytest.mark.parametrize(
    ("target", "policies", "suffix"),
    [
        ("aarch64", "3.20", f"cpython-{RUNNING}-aarch64-linux-gnu.so"),
        ("aarch64", "3.20...4.1", f"cpython-{RUNNING}-aarch64-linux-gnu.so"),
        ("macos-arm64", "3.20", f"cpython-{RUNNING}-darwin.so"),
        ("windows", "3.20", f"cp{RUNNING}-win_amd64.pyd"),
    ],
)
def test_scikit_build_core(tmp_path, target, policies, suffix):
    backend = '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n'
    files = {
        "pyproject.toml": f"{backend}{PROJECT}[tool.wheelyard]\n{CHECK_ANSWER}",
        "CMakeLists.txt": CMAKE_LISTS % policies,
        "native.c": c_module(),
        "demo/__init__.py": "",
    }
    needs(target != "windows" or shutil.which("wine"), "wine wine64")
    wheel, report = build_one(write_files(tmp_path / "demo", files), tmp_path / "out", "-t", target)
    module = f"demo/_native.{suffix}"
    assert module in members(wheel)
    # Nothing here runs macOS code.
    assert [trial["loaded"] for trial in report["trials"]] == ([] if target == "macos-arm64" else [[module]])


def test_module_with_a_bare_suffix_and_no_need_of_libc(tmp_path):
    project = extension_project(tmp_path / "demo", config='environment.SETUPTOOLS_EXT_SUFFIX = ".so"')
    _, report = build_one(project, tmp_path / "out")
    assert loaded(report) == ["demo/_native.so"]


def test_a_build_for_this_machine_does_not_look_like_a_cross_build(tmp_path):
    project = extension_project(tmp_path / "demo")
    with (project / "setup.py").open("a") as file:
        file.write('import os\nassert "SETUPTOOLS_EXT_SUFFIX" not in os.environ\n')
    wheel, _ = build_one(project, tmp_path / "out", "--no-test")
    assert f"demo/_native.cpython-{RUNNING}-x86_64-linux-gnu.so" in members(wheel)


def test_another_python(tmp_path):
    source = c_module(before='_Static_assert(PY_MINOR_VERSION == 12, "the headers of another Python");')
    project = extension_project(tmp_path / "demo", source=source)
    wheel, report = build_one(project, tmp_path / "out", "-t", "aarch64", "--python", "3.12", "--require-run")
    assert wheel.name == "demo-1.0-cp312-cp312-manylinux_2_28_aarch64.whl"
    assert report["trials"][0]["python"].startswith("3.12.")


def test_source_date_epoch(tmp_path):
    project = extension_project(tmp_path / "demo", source=c_module("return PyUnicode_FromString(__DATE__);"))
    wheel, report = build_one(project, tmp_path / "out", "--no-test", env={"SOURCE_DATE_EPOCH": 1700000000})
    with zipfile.ZipFile(wheel) as archive:
        assert {member.date_time for member in archive.infolist()} == {(2023, 11, 14, 22, 13, 20)}
        assert b"Nov 14 2023" in archive.read(f"demo/_native.cpython-{RUNNING}-x86_64-linux-gnu.so")
    assert report["inputs"]["source_date_epoch"] == 1700000000


def test_architecture_flag_as_gcc_spells_it(tmp_path):
    check = "#ifndef __ARM_FEATURE_CRC32\n#error\n#endif"
    options = 'extra_compile_args=["-march=armv8-a+crc"]'
    project = extension_project(tmp_path / "demo", source=c_module(before=check), options=options)
    wheel, _ = build_one(project, tmp_path / "out", "-t", "aarch64", "--no-test")
    assert f"demo/_native.cpython-{RUNNING}-aarch64-linux-gnu.so" in members(wheel)


def test_own_conan_recipe_is_built_and_vendored(tmp_path):
    project = extension_project(
        tmp_path / "demo",
        source=c_module("return PyLong_FromLong(the_answer());", "#include <answer.h>"),
        options='libraries=["answer"]',
        config=CHECK_ANSWER + 'conan = { requires = ["wheelyard-test-answer/1.0"], recipes = ["recipes"] }',
        files={
            "recipes/answer/conanfile.py": RECIPE,
            "recipes/answer/CMakeLists.txt": RECIPE_CMAKE_LISTS,
            "recipes/answer/answer.h": "int the_answer(void);\n",
            "recipes/answer/answer.c": "int the_answer(void) { return 42; }\n",
        },
    )
    _, report = build_one(project, tmp_path / "out", "-t", "aarch64", "--require-run")
    assert any(name.startswith("demo.libs/libanswer-") for name in loaded(report))


def test_unresolvable_conan_requirement(tmp_path):
    project = extension_project(tmp_path / "demo", config='conan.requires = ["no-such-library/1.0"]')
    step, error = failed_build(project, tmp_path / "out", "--no-test")
    assert step == "dependencies"
    assert "no-such-library/1.0" in error
    assert "tool.wheelyard.conan.recipes" in error


def test_conan_remote_that_the_user_names(tmp_path):
    """A folder laid out as an index is a real Conan remote, and needs no server."""
    name = f"wheelyard-test-{uuid.uuid4().hex[:8]}"
    recipe = f"""
from conan import ConanFile
from conan.tools.files import save

class Header(ConanFile):
    name = "{name}"
    package_type = "header-library"

    def package(self):
        # As pip does, in a recipe that downloads with it.
        self.run("rustc --version", ignore_errors=True)
        save(self, self.package_folder + "/include/answer.h", "#define ANSWER 42")
"""
    files = {"config.yml": 'versions:\n  "1.0":\n    folder: all\n', "all/conanfile.py": recipe}
    write_files(tmp_path / "index/recipes" / name, files)
    project = extension_project(
        tmp_path / "demo",
        source=c_module("return PyLong_FromLong(ANSWER);", "#include <answer.h>"),
        config=CHECK_ANSWER + f'conan = {{ requires = ["{name}/1.0"], remotes = {{ {name} = "../index" }} }}',
    )
    _, report = build_one(project, tmp_path / "out", "--require-run")
    assert report["inputs"]["conan_packages"][0].startswith(f"{name}/1.0#")
    assert "left-out" not in [finding["rule"] for finding in report["findings"]]


def test_pips_no_index_holds_for_build_requirements(tmp_path):
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path, "PIP_CONFIG_FILE": os.devnull}
    build_one(extension_project(tmp_path / "demo"), tmp_path / "warm", "--no-test")
    (result,) = build(tmp_path / "demo", tmp_path / "out", "--no-test", status=1, env=env)
    assert "setuptools was not found" in result["error"]["cause"]
