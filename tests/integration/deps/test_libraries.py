"""`libraries`: taken from conda-forge for the target, found by each build system, and vendored."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from support.machine import needs, wheelyard
from support.projects import CHECK_ANSWER, PROJECT, build_one, c_module, extension_project, failed_build, members

YAML = c_module(
    "int major, minor, patch; yaml_get_version(&major, &minor, &patch); return PyLong_FromLong(40 + minor);",
    "#include <yaml.h>",
)
CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(demo C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_library(YAML yaml REQUIRED)
python_add_library(_native MODULE WITH_SOABI native.c)
target_link_libraries(_native PRIVATE "${YAML}")
install(TARGETS _native DESTINATION demo)
"""
MESON = """\
project('demo', 'c')
python = import('python').find_installation(pure: false)
python.extension_module('_native', 'native.c', dependencies: dependency('yaml-0.1'), subdir: 'demo', install: true)
python.install_sources('demo/__init__.py', subdir: 'demo')
"""
slow = pytest.mark.slow


def yaml_project(folder, config=CHECK_ANSWER):
    return extension_project(folder / "demo", source=YAML, options='libraries=["yaml"]', config=config)


@pytest.mark.parametrize(
    "target", ["aarch64", *(pytest.param(each, marks=slow) for each in ("x86_64", "windows", "macos-arm64"))]
)
def test_a_library_is_pinned_and_vendored_with_its_licence(tmp_path, target):
    needs(target != "windows" or shutil.which("wine"), "wine wine64")
    wheel, report = build_one(yaml_project(tmp_path), tmp_path / "out", "-t", target, "--library", "yaml")
    assert bool(report["trials"]) != ("macos" in target)
    assert [name for name in members(wheel) if "yaml" in name.rpartition("/")[2]]
    assert [name for name in members(wheel) if name.startswith("demo-1.0.dist-info/licenses/yaml/")]
    assert any("yaml=0.2." in each for each in report["inputs"]["libraries"])
    with zipfile.ZipFile(wheel) as archive:
        sbom = json.loads(archive.read("demo-1.0.dist-info/sboms/wheelyard.cdx.json"))
    assert any(each.get("purl", "").startswith("pkg:conda/yaml@0.2.") for each in sbom["components"])


@slow
@pytest.mark.parametrize(
    ("requires", "backend", "files"),
    [
        ("scikit-build-core", "scikit_build_core.build", {"CMakeLists.txt": CMAKE}),
        ("meson-python", "mesonpy", {"meson.build": MESON}),
    ],
)
def test_cmake_and_meson_find_it(tmp_path, requires, backend, files):
    system = f'[build-system]\nrequires = ["{requires}"]\nbuild-backend = "{backend}"\n'
    pyproject = f'{system}{PROJECT}[tool.wheelyard]\nlibraries = ["libyaml-dev"]\n{CHECK_ANSWER}'
    project = extension_project(tmp_path / "demo", source=YAML, files={"pyproject.toml": pyproject, **files})
    build_one(project, tmp_path / "out", "-t", "aarch64", "--require-run")


def test_a_missing_header_gives_the_setting_and_no_traceback(tmp_path):
    _, error = failed_build(yaml_project(tmp_path), tmp_path / "out", "-t", "aarch64", "--no-test")
    assert 'libraries = ["yaml"]' in error
    assert "fatal error: yaml.h" in error
    assert "Traceback" not in error


@pytest.mark.parametrize("toolchain", ["gcc", "zig"])
def test_this_machines_libraries_never_reach_the_linker(tmp_path, toolchain):
    folder = "/usr/lib/x86_64-linux-gnu"
    needs(Path(folder, "libselinux.so.1").exists(), "libselinux1")
    source = c_module("return PyLong_FromLong(is_selinux_enabled());", "int is_selinux_enabled(void);")
    options = f'library_dirs=["{folder}"], libraries=[":libselinux.so.1"]'
    project = extension_project(tmp_path / "demo", source=source, options=options, config="")
    assert failed_build(project, tmp_path / "out", "--toolchain", toolchain)[0] == "build"


@pytest.mark.parametrize(("target", "name"), [("aarch64", "no-such-library-at-all"), ("ppc64le", "yaml")])
@slow
def test_what_conda_forge_lacks_is_sent_to_conan(tmp_path, target, name):
    _, error = failed_build(yaml_project(tmp_path), tmp_path / "out", "-t", target, "--library", name, "--no-test")
    assert f"conda-forge has no {name} for manylinux_2_28" in error
    assert "tool.wheelyard.conan" in error


@slow
def test_a_library_that_would_make_the_tag_untrue_is_refused(tmp_path):
    source = c_module("return PyLong_FromLong(zmq_errno());", "#include <zmq.h>")
    project = extension_project(tmp_path / "demo", source=source, options='libraries=["zmq"]')
    _, error = failed_build(project, tmp_path / "out", "-t", "aarch64", "--library", "zeromq")
    assert "would make the tag manylinux_2_28_aarch64 untrue" in error
    assert "GLIBCXX_3.4." in error


def test_the_shell_has_the_builds_compiler_libraries_and_variables(tmp_path):
    project = yaml_project(tmp_path)
    script = 'echo "$A $($CC -dumpmachine) $(pkg-config --modversion yaml-0.1)"; touch made; exit 7'
    arguments = ("-t", "aarch64", "--library", "yaml", "--env", "A=b=c", "--", "sh", "-c", script)
    assert wheelyard("shell", project, *arguments, status=7).stdout.startswith("b=c aarch64-conda-linux-gnu 0.2.")
    assert not (project / "made").exists()
