"""What GCC brings to a Linux build, as `wheelyard build` shows it."""

import json
import shutil
import subprocess
import uuid
import zipfile

import pytest

from support.machine import needs, wheelyard
from support.projects import PROJECT, build, build_one, c_module, extension_project, failed_build, members, write_files
from support.wheels import make_wheel
from wheelyard.builders.finish.vendored import account_for_copies
from wheelyard.cache import Cache
from wheelyard.config import CompilerConfig
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.workspace import open_workspace

OPENMP_AND_FORTRAN = {
    "pyproject.toml": f"""\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
{PROJECT}
[tool.wheelyard]
test-command = 'python -c "import _native; assert _native.answer() == 358"'
""",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.20)
project(demo C Fortran)
if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
  message(FATAL_ERROR "The compiler is ${CMAKE_C_COMPILER_ID}")
endif()
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
find_package(Python REQUIRED COMPONENTS Development.Module)
find_package(OpenMP REQUIRED COMPONENTS C)
try_run(status compiled ${CMAKE_BINARY_DIR}/probe ${CMAKE_SOURCE_DIR}/probe.f90)
if(NOT status EQUAL 3)
  message(FATAL_ERROR "The probe gave ${status}")
endif()
add_library(threads STATIC threads.c)
set_target_properties(threads PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(threads PRIVATE OpenMP::OpenMP_C)
python_add_library(_native MODULE native.c parse.f90 WITH_SOABI)
target_link_libraries(_native PRIVATE threads)
install(TARGETS _native DESTINATION .)
""",
    "probe.f90": "stop 3\nend\n",
    "threads.c": """\
int threads(void) {
    int count = 0;
#pragma omp parallel num_threads(3) reduction(+ : count)
    count++;
    return count;
}
""",
    "parse.f90": """\
integer(c_int) function parse() bind(c)
  use iso_c_binding
  character(3) :: text = '355'
  read (text, *) parse
end function
""",
    "native.c": c_module("return PyLong_FromLong(threads() + parse());", "int threads(void); int parse(void);"),
}


def bill(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return json.loads(archive.read("demo-1.0.dist-info/sboms/wheelyard.cdx.json"))


@pytest.fixture(
    scope="module", params=["x86_64", *(pytest.param(cpu, marks=pytest.mark.slow) for cpu in ("aarch64", "ppc64le"))]
)
def mixed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    return build_one(write_files(folder / "a project", OPENMP_AND_FORTRAN), folder / "out", "--target", request.param)


def test_openmp_and_fortran_run(mixed):
    _, report = mixed
    assert report["trials"][0]["command"].endswith('== 358"')
    assert {"gcc", "gfortran"} <= report["tools"].keys()
    assert "ziglang" not in report["tools"]
    notes = [each["message"] for each in report["findings"] if each["rule"] == "compiler"]
    assert ["only glibc 2.17" in note for note in notes] == [True] * (report["target"] == "linux-ppc64le")


def test_each_runtime_is_in_the_sbom_with_its_licence(mixed):
    wheel, report = mixed
    copied = {name.partition("/")[2].partition("-")[0] for name in members(wheel) if name.startswith("demo.libs/")}
    licences = {each["name"]: each["licenses"][0]["expression"] for each in bill(wheel)["components"]}
    assert copied == licences.keys() >= {"libgomp", "libgfortran"}
    assert licences["libgomp"] == "GPL-3.0-or-later WITH GCC-exception-3.1"
    with zipfile.ZipFile(wheel) as archive:
        for name in copied:
            texts = [archive.read(each) for each in members(wheel) if f"/licenses/{name}/COPYING" in each]
            assert (b"Version 2.1" if name == "libquadmath" else b"Version 3, 29 June") in texts[0]
    assert "vendored-licence" not in [finding["rule"] for finding in report["findings"]]
    assert {"gcc", "gfortran"} <= {tool["name"] for tool in bill(wheel)["metadata"]["tools"]["components"]}


@pytest.mark.slow
def test_fortran_and_lto_give_the_same_bytes_from_another_folder_and_cache(mixed, tmp_path):
    wheel, report = mixed
    project = write_files(tmp_path / "else/where", OPENMP_AND_FORTRAN)
    # GCC leaves such a path without quotes: in LTO's makefile, and in the link that CMake reads.
    env = {"WHEELYARD_CACHE_DIR": tmp_path / "a cache é"}
    again, _ = build_one(project, tmp_path / "out", "--target", report["target"], "--no-test", env=env)
    assert again.read_bytes() == wheel.read_bytes()


def test_a_c_project_gets_the_defaults_of_manylinux_and_no_fortran(tmp_path):
    checks = """
#if __STDC_VERSION__ != 201710L || __GNUC__ != 14 || __GLIBC_MINOR__ != 28 || defined __clang__
#error
#endif
#include <math.h>
#include <stdio.h>
volatile double one = 1;"""
    # Those folders are the machine's, whose `hypot` is newer than the tag.
    options = 'include_dirs=["/usr/include"], library_dirs=["/usr/lib/x86_64-linux-gnu"], libraries=["m"]'
    source = c_module("return PyLong_FromLong(41 + hypot(one, 0));", checks)
    project = extension_project(tmp_path / "demo", source=source, options=options)
    told = (
        'import os, platform\nassert platform.python_compiler() == "GCC 14.3.0" and os.environ["CC"].endswith("gcc")\n'
    )
    (project / "setup.py").write_text(told + (project / "setup.py").read_text())
    wheel, report = build_one(project, tmp_path / "out")
    assert "gfortran" not in report["tools"]
    assert bill(wheel)["components"] == []


def test_a_project_for_clang_is_told_the_setting(tmp_path):
    project = extension_project(tmp_path / "demo", options='extra_compile_args=["-Weverything"]')
    step, error = failed_build(project, tmp_path / "out")
    assert step == "build"
    assert 'set toolchain = "zig" in [tool.wheelyard]' in error
    with (project / "pyproject.toml").open("a") as file:
        file.write('toolchain = "zig"\n')
    _, report = build_one(project, tmp_path / "out")
    assert "ziglang" in report["tools"]
    assert "gcc" not in report["tools"]


def test_fortran_that_cannot_be_fetched_fails_a_build_that_only_asked(tmp_path):
    """Else the wheel would lack a feature, for want of a network."""
    project = extension_project(tmp_path / "demo")
    build(project, tmp_path / "warm", "--no-test", "--no-cache")
    cache = tmp_path / "cache"
    for kind in ("conda", "tools", "build-environments", "uv"):
        for entry in (Cache.from_environment().root / kind).iterdir():
            if "fortran" not in entry.name:
                (cache / kind).mkdir(parents=True, exist_ok=True)
                (cache / kind / entry.name).symlink_to(entry)
    asking = 'import os\nos.system("gfortran --version")\n'
    (project / "setup.py").write_text(asking + (project / "setup.py").read_text())
    env = {"WHEELYARD_CACHE_DIR": str(cache), "WHEELYARD_OFFLINE": "1"}
    (result,) = build(project, tmp_path / "out", "--no-test", status=3, env=env)
    assert "the cache lacks: Fortran for x86_64." in result["error"]["cause"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--toolchain", "gc"], "Did you mean 'gcc'?"),
        (["--toolchain", "gcc", "--target", "windows"], "no GCC for windows-amd64"),
        (["--toolchain", "zig", "--builder", "cibuildwheel"], "does not go with the cibuildwheel builder"),
    ],
)
def test_a_choice_that_cannot_be_is_refused(tmp_path, arguments, words):
    assert words in wheelyard("plan", extension_project(tmp_path), *arguments, status=2).stderr


def test_the_flag_comes_before_the_own_compiler_and_that_before_the_key(tmp_path):
    config = f'toolchain = "zig"\ncompilers.aarch64.cc = "{shutil.which("gcc")}"\n'
    project = extension_project(tmp_path, config=config)

    def planned(*arguments):
        jobs = json.loads(wheelyard("plan", project, "-t", "x86_64,aarch64", "--json", *arguments).stdout)["jobs"]
        return [job["toolchain"] for job in jobs]

    assert planned() == ["zig", None]
    assert planned("--toolchain", "GCC") == ["gcc", "gcc"]


def test_the_users_own_compiler_is_named_and_its_runtime_is_a_finding(tmp_path):
    """This machine's, whose libgomp comes from no package that wheelyard knows."""
    needs(shutil.which("gcc"), "gcc")
    with open_workspace("tests") as workspace:
        own = provision_toolchain(workspace, BUILD_MACHINE, own=CompilerConfig(cc="gcc")).compiler
    assert (own.identity.family, own.identity.version) == ("gcc", subprocess.getoutput("gcc -dumpfullversion"))
    assert not any("zig" in str(word) for command in own.plain.values() for word in command)
    copies = {"demo.libs/libgomp-0123abcd.so.1.0.0": b"", "demo.libs/libmine.so": b""}
    vendored = account_for_copies(make_wheel(tmp_path, files=copies), ["demo.libs/libmine.so"], [], own.runtimes)
    assert [(each.rule, each.member) for each in vendored.findings] == [("vendored-licence", min(copies))]


def test_conan_is_told_the_compiler_and_keeps_their_packages_apart(tmp_path):
    recipe = """\
from conan import ConanFile
class Demo(ConanFile):
    name, version, settings = "demo", "1", ("os", "arch", "compiler")
"""
    write_files(tmp_path, {"conanfile.py": recipe})

    def node(toolchain):
        arguments = ("-t", "x86_64", "--toolchain", toolchain, "--", "graph", "info", tmp_path, "-nr", "-f", "json")
        return json.loads(wheelyard("conan", *arguments).stdout)["graph"]["nodes"]["0"]

    gcc, zig = node("gcc"), node("zig")
    assert [gcc["settings"][f"compiler{key}"] for key in ("", ".version", ".libcxx")] == ["gcc", "14", "libstdc++11"]
    assert zig["settings"]["compiler"] == "clang"
    assert gcc["package_id"] != zig["package_id"]


@pytest.mark.parametrize("name", ["libssl-0123abcd.so.1.0.2k", "libLLVM-0123abcd.so.19git"])
def test_a_copy_with_letters_in_its_version_is_a_finding(tmp_path, name):
    vendored = account_for_copies(make_wheel(tmp_path, files={f"demo.libs/{name}": b""}), [], [], [])
    assert [each.member for each in vendored.findings] == [f"demo.libs/{name}"]


@pytest.mark.parametrize("has_zig", [True, False])
def test_an_offline_cache_with_only_zig_is_told_the_setting(tmp_path, has_zig):
    cache = tmp_path / "cache"
    (cache / "tools").mkdir(parents=True)
    if has_zig:
        with open_workspace("tests") as workspace:
            (cache / ZIG.cache_name).symlink_to(provision_wheel(workspace, ZIG).parent)
    env = {"WHEELYARD_CACHE_DIR": str(cache), "WHEELYARD_OFFLINE": "1"}
    (result,) = build(extension_project(tmp_path / "demo"), tmp_path / "out", "--no-test", status=3, env=env)
    assert "GCC for linux-x86_64" in result["error"]["cause"]
    assert ('toolchain = "zig"' in result["error"]["mend"]) == has_zig


@pytest.mark.slow
def test_a_recipe_that_only_looks_for_fortran_leaves_no_trace(tmp_path):
    """Else the wheel would differ from the next one, whose package comes from the cache."""
    recipe = f"""\
from conan import ConanFile
class Asking(ConanFile):
    name, version, settings = "asking", "1.0", ("os", "arch", "compiler")
    description = "{uuid.uuid4()}"
    def build(self):
        self.run("gfortran --version")
"""
    config = 'conan.requires = ["asking/1.0"]\nconan.recipes = ["recipe"]\n'
    project = extension_project(tmp_path / "demo", config=config, files={"recipe/conanfile.py": recipe})
    first, second = (build_one(project, tmp_path / name, "--no-test", "--no-cache")[0] for name in "ab")
    assert bill(first) == bill(second)


@pytest.mark.parametrize("target", ["aarch64", pytest.param("ppc64le", marks=pytest.mark.slow)])
def test_a_build_runs_its_own_cpp_program(tmp_path, target):
    needs(debian.is_available(), "apt")
    probe = """\
import os, subprocess
subprocess.run([os.environ["CXX"], "-fopenmp", "probe.cpp", "-o", "probe"], check=True)
assert subprocess.check_output([os.environ["WHEELYARD_EMULATOR"], "./probe"]) == b"thread 0"
"""
    source = '#include <iostream>\n#include <omp.h>\nint main() { std::cout << "thread " << omp_get_thread_num(); }\n'
    project = extension_project(tmp_path / "demo", files={"probe.cpp": source})
    (project / "setup.py").write_text(probe + (project / "setup.py").read_text())
    assert build_one(project, tmp_path / "out", "-t", target, "--no-test")[0].exists()
