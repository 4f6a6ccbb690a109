"""Rebuilds of a CMake project that go on with the last build tree, and those that must not."""

import json
import os
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.machine import wheelyard
from support.projects import PROJECT, write_files

GOING_ON, AFRESH = "going on with the last build tree", "starting again with a new build tree"
BACKEND = '[build-system]\nrequires = ["scikit-build-core"]\nbuild-backend = "scikit_build_core.build"\n'
CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(demo C)
set(WORD cached-one CACHE STRING "")
add_library(demo SHARED "first file.c" second.c)
target_compile_definitions(demo PRIVATE WORD="${WORD}")
install(TARGETS demo DESTINATION demo)
"""


def first_file(text):
    return f'const char *first(void) {{ return "{text} " WORD " " __FILE__; }}\n'


def cmake_project(folder, *, more="", settings=""):
    files = {
        "pyproject.toml": f'{BACKEND}{PROJECT}[tool.scikit-build]\nwheel.py-api = "py3"\n{settings}',
        "CMakeLists.txt": CMAKE + more,
        "first file.c": first_file("edit-one"),
        # One compiled file that another includes.
        "second.c": '#define first second\n#include "first file.c"\n',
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
    return SimpleNamespace(**result, said=done.stderr, files=files, library=files.get("demo/libdemo.so"))


def edit(project, text="edit-two"):
    """With an old time, as a file from a backup has."""
    write_files(project, {"first file.c": first_file(text)})
    os.utime(project / "first file.c", (1e9, 1e9))


@pytest.mark.parametrize("settings", ["", 'build-dir = "build/{wheel_tag}"\n'])
def test_an_edit_gives_the_bytes_of_a_build_from_nothing(tmp_path, settings):
    project = cmake_project(tmp_path, settings=settings)
    for command in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m."]):
        subprocess.run(["git", *command], cwd=project, check=True, capture_output=True)
    assert GOING_ON not in build(project).said
    for text in ("edit-two", "edit-three"):
        edit(project, text)
        again = build(project)
        assert again.library.count(b"edit-") == again.library.count(text.encode()) > 0
        assert (GOING_ON in again.said, AFRESH in again.said) == (True, False)
    assert again.report["sha256"] == build(project, "--no-cache").report["sha256"]


def test_a_change_that_cmake_would_have_cached_takes_a_new_tree(tmp_path):
    from_environment = 'set(EXTRA "$ENV{EXTRA}" CACHE STRING "")\nstring(APPEND WORD "${EXTRA}")\nadd_library'
    project = cmake_project(tmp_path)
    write_files(project, {"CMakeLists.txt": (script := CMAKE.replace("add_library", from_environment))})
    assert b"cached-one" in build(project).library
    write_files(project, {"CMakeLists.txt": script.replace("cached-one", "cached-two")})
    assert b"cached-two" in build(project).library
    assert b"cached-two-more" in build(project, env={"EXTRA": "-more"}).library


def test_a_probe_that_was_refused_is_still_reported(tmp_path):
    project = cmake_project(tmp_path, more="include(CheckCCompilerFlag)\ncheck_c_compiler_flag(-fopenmp HAS_OPENMP)\n")
    build(project)
    edit(project)
    again = build(project)
    assert GOING_ON in again.said
    assert [finding["rule"] for finding in again.report["findings"] if "OpenMP" in finding["message"]] == ["left-out"]


@pytest.mark.parametrize(
    "more",
    [
        'set(PLACE "${SKBUILD_PLATLIB_DIR}/demo" CACHE PATH "")\ninstall(FILES second.c DESTINATION "${PLACE}")\n',
        'if(SEEN)\nmessage(FATAL_ERROR twice)\nendif()\nset(SEEN ON CACHE BOOL "")\n',
    ],
    ids=["installs to a cached path", "cannot be configured twice"],
)
def test_a_project_that_cannot_go_on_starts_again(tmp_path, more):
    project = cmake_project(tmp_path, more=more)
    first = build(project)
    edit(project)
    again = build(project)
    assert AFRESH in again.said
    assert again.files.keys() == first.files.keys()
    assert b"edit-two" in again.library


def test_a_build_that_writes_among_the_sources_keeps_no_tree(tmp_path):
    project = cmake_project(tmp_path, more='file(WRITE "${CMAKE_SOURCE_DIR}/made.h" "")\n')
    build(project)
    edit(project)
    assert GOING_ON not in build(project).said


def test_a_compile_error_fails_and_leaves_its_tree_to_read(tmp_path):
    project = cmake_project(tmp_path)
    build(project)
    write_files(project, {"first file.c": "#error not yet\n"})
    failed = build(project, status=1)
    assert "not yet" in failed.error["cause"]
    assert Path(failed.log).with_name("cmake").joinpath("CMakeCache.txt").is_file()
    edit(project)
    assert b"edit-two" in build(project).library
