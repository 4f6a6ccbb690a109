"""Rebuilds of a CMake project that start with the last build's objects, and those that must not."""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.machine import wheelyard
from support.projects import PROJECT, write_files

KEPT = "keeping the last build's objects"
BACKEND = '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n'
CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(demo C)
set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)
add_library(demo SHARED "first file.c" second.c third.c)
install(TARGETS demo LIBRARY DESTINATION demo RUNTIME DESTINATION demo)
"""
COUNTS_ON_A_FIRST_BUILD = """\
if(SET_BELOW)
  target_compile_definitions(demo PRIVATE third=other)
endif()
option(SET_BELOW "" ON)
include(CheckCCompilerFlag)
check_c_compiler_flag(-fopenmp HAS_OPENMP)
add_custom_command(OUTPUT version.txt COMMAND git -C "${CMAKE_SOURCE_DIR}" describe --always --dirty > version.txt)
add_custom_target(version ALL DEPENDS version.txt)
set(PLACE "${SKBUILD_PLATLIB_DIR}/demo" CACHE PATH "")
install(FILES "${CMAKE_BINARY_DIR}/version.txt" DESTINATION "${PLACE}")
add_custom_command(TARGET demo POST_BUILD COMMAND sh "${CMAKE_SOURCE_DIR}/stubs.sh")
install(DIRECTORY "${CMAKE_BINARY_DIR}/stubs" DESTINATION .)
"""


def first_file(text):
    return f'const char *first(void) {{ return "{text} " __FILE__; }}\n'


def cmake_project(folder, *, more="", settings=""):
    files = {
        "pyproject.toml": f'{BACKEND}{PROJECT}[tool.scikit-build]\nwheel.py-api = "py3"\n{settings}',
        "CMakeLists.txt": CMAKE + more,
        "first file.c": first_file("edit-one"),
        # One compiled file that another includes.
        "second.c": '#define first second\n#include "first file.c"\n',
        "third.c": '#include "third.h"\nconst char *third(void) { return THIRD; }\n',
        "third.h": '#define THIRD "header-one"\n',
        "stubs.sh": "mkdir -p stubs && cd stubs && touch $(grep -ao 'edit-[a-z]*' ../libdemo.so)\n",
    }
    return write_files(folder / "project", files)


def build(project, *arguments, status=0, env=None):
    done = wheelyard(
        "build", project, "-o", project.parent / "out", "--json", "--no-test", *arguments, status=status, env=env
    )
    (result,) = json.loads(done.stdout)["results"]
    files = {}
    if result["wheel"]:
        with zipfile.ZipFile(result["wheel"]) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
    library = next((files[name] for name in files if name.endswith((".so", ".dylib", ".dll"))), None)
    counts = re.search(r"compile cache: (\d+) reused, (\d+) compiled", done.stderr)
    counts = counts and tuple(map(int, counts.groups()))
    return SimpleNamespace(**result, said=done.stderr, files=files, library=library, counts=counts)


def edit(project, text="edit-two"):
    """With an old time, as a file from a backup has."""
    write_files(project, {"first file.c": first_file(text)})
    os.utime(project / "first file.c", (1e9, 1e9))


@pytest.mark.parametrize(
    ("target", "settings"), [("x86_64", 'build-dir = "build/{wheel_tag}"\n'), ("macos-arm64", ""), ("windows", "")]
)
def test_an_edit_gives_the_bytes_of_a_build_from_nothing(tmp_path, target, settings):
    project = cmake_project(tmp_path, settings=settings)
    assert KEPT not in build(project, "-t", target).said
    for text in ("edit-two", "edit-three"):
        edit(project, text)
        again = build(project, "-t", target)
        assert again.library.count(b"edit-") == again.library.count(text.encode()) > 0
        # Two of the three files depend on the edit.
        assert (KEPT in again.said, sum(again.counts)) == (True, 2)
    assert again.report["sha256"] == build(project, "-t", target, "--no-cache").report["sha256"]


def test_nothing_else_of_the_last_build_reaches_the_wheel(tmp_path):
    project = cmake_project(tmp_path, more=COUNTS_ON_A_FIRST_BUILD)
    for command in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m."]):
        subprocess.run(["git", *command], cwd=project, check=True, capture_output=True)
    assert "stubs/edit-one" in build(project).files
    edit(project)
    again = build(project)
    assert KEPT in again.said
    assert [name for name in again.files if name.startswith("stubs/")] == ["stubs/edit-two"]
    assert again.files["demo/version.txt"].endswith(b"-dirty\n")
    assert [finding["rule"] for finding in again.report["findings"] if "OpenMP" in finding["message"]] == ["left-out"]
    assert again.files == build(project, "--no-cache").files


def test_any_other_change_keeps_nothing(tmp_path):
    project = cmake_project(tmp_path)
    build(project)
    write_files(project, {"third.h": '#define THIRD "header-two"\n'})
    os.utime(project / "third.h", (1e9, 1e9))
    again = build(project)
    assert (KEPT in again.said, b"header-two" in again.library) == (False, True)
    assert KEPT not in build(project, env={"ANY_VARIABLE": "1"}).said


def test_a_compile_error_fails_and_leaves_its_tree_to_read(tmp_path):
    project = cmake_project(tmp_path)
    build(project)
    write_files(project, {"first file.c": "#error not yet\n"})
    failed = build(project, status=1)
    assert "not yet" in failed.error["cause"]
    assert Path(failed.log).with_name("cmake").joinpath("build.ninja").is_file()
    edit(project)
    assert b"edit-two" in build(project).library
