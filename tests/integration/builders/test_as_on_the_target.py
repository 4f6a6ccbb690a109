"""A build takes the target's floor and branches, and says what it went without."""

import re
import subprocess
import zipfile

import pytest

from support.llvm import llvm
from support.projects import PROJECT, build_one, c_module, extension_project, failed_build, members, write_files

SETUP = """\
import os, platform, tempfile
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

assert platform.libc_ver() == ("glibc", "2.17")
import six
try:
    import idna
except ImportError:
    pass
else:
    raise SystemExit("idna is for x86_64")

class Build(build_ext):
    def build_extension(self, extension):
        probe = os.path.join(tempfile.mkdtemp(), "probe.c")
        with open(probe, "w") as file:
            file.write("#include <meant_to_fail.h>")
        for each in (Extension("probe", [probe]), extension):
            try:
                super().build_extension(each)
            except CompileError:
                if each.optional:
                    raise

setup(packages=["demo"], cmdclass={"build_ext": Build}, ext_modules=[
    Extension("demo.quick", ["quick.c"], optional=True),
    Extension("demo._native", ["native.c"]),
    Extension("demo.caught", ["caught.c"]),
])
"""
PYPROJECT = f"""\
[build-system]
requires = [
    "setuptools", "six; platform_machine == 'aarch64'", "idna; platform_machine == 'x86_64'",
    "pywin32; platform_machine == 'aarch64'",
]
build-backend = "setuptools.build_meta"
{PROJECT}
[tool.cibuildwheel]
manylinux-aarch64-image = "manylinux2014"
"""
OVERRIDES = f"""\
[build-system]
requires = ["scikit-build-core", "cython"]
build-backend = "scikit_build_core.build"
{PROJECT}
[[tool.scikit-build.overrides]]
if.platform-machine = "x86_64"
cmake.define.KIND = "for-x86_64"
[[tool.scikit-build.overrides]]
if.platform-machine = "arm64"
if.platform-system = "darwin"
cmake.define.KIND = "for-apple-silicon"
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.18)
project(demo C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
add_custom_command(OUTPUT m.c COMMAND ${Python_EXECUTABLE} -m cython ${CMAKE_SOURCE_DIR}/m.pyx -o m.c)
python_add_library(m MODULE m.c WITH_SOABI)
install(TARGETS m DESTINATION ${KIND})
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("target")
    files = {
        "setup.py": SETUP,
        "pyproject.toml": PYPROJECT,
        "quick.c": "#include <absent_library.h>\n",
        "caught.c": "int f(void) { return undeclared; }\n",
    }
    source = c_module("return PyLong_FromLong(fcntl(0, F_GETFD));", "#include <fcntl.h>")
    project = extension_project(folder / "demo", source=source, files=files)
    return build_one(project, folder / "out", "--target", "linux-aarch64", "--no-test")


def test_the_image_lowers_the_floor(built, tmp_path):
    wheel, _ = built
    assert wheel.name.endswith("-manylinux2014_aarch64.manylinux_2_17_aarch64.manylinux_2_28_aarch64.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("demo-1.0.dist-info/WHEEL").count(b"\nTag: ") == 3
        module = archive.extract(next(name for name in members(wheel) if name.endswith(".so")), tmp_path)
    # With the headers of 2.28, fcntl is fcntl64@GLIBC_2.28.
    assert set(re.findall(r"GLIBC_[\d.]+", subprocess.check_output(["readelf", "-V", module], text=True))) == {
        "GLIBC_2.17"
    }


def test_what_is_left_out_is_named_with_its_error_and_a_probe_is_not(built):
    requirement, quick, caught = (each["message"] for each in built[1]["findings"] if each["rule"] == "left-out")
    assert "build requirement pywin32" in requirement
    assert re.fullmatch(r"The extension demo\.quick .*\n  quick\.c:1:\d+: fatal error: .*absent_library\.h.*", quick)
    assert re.fullmatch(r"The extension demo\.caught .*\n  caught\.c:1:\d+: error: .*undeclared.*", caught)


@pytest.mark.slow
def test_a_build_that_needs_a_newer_glibc_is_told_the_way_back(tmp_path):
    source = c_module("char byte; return PyLong_FromLong(getrandom(&byte, 1, 0));", "#include <sys/random.h>")
    table = '[tool.cibuildwheel]\nmanylinux-x86_64-image = "manylinux2014"\n'
    project = extension_project(tmp_path / "demo", source=source, config=table)
    _, error = failed_build(project, tmp_path / "out")
    (setting,) = re.findall(r"because of manylinux-x86_64-image .* set (.*) in \[tool\.wheelyard\]", error)
    wheel, _ = build_one(extension_project(project, source=source, config=f"{setting}\n{table}"), tmp_path / "out")
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")


@pytest.mark.slow
@pytest.mark.parametrize(("target", "tag"), [("macos-x86_64", "10_13_x86_64"), ("macos-arm64", "11_0_arm64")])
def test_the_deployment_target_lowers_the_floor(tmp_path, target, tag):
    from macholib.MachO import MachO

    source = c_module(before=f"#if __ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__ / 10000 != {tag[:2]}\n#error\n#endif")
    config = 'environment.MACOSX_DEPLOYMENT_TARGET = "10.13"'
    wheel, _ = build_one(extension_project(tmp_path / "demo", source=source, config=config), tmp_path, "-t", target)
    assert wheel.name.endswith(f"-macosx_{tag}.whl")
    with zipfile.ZipFile(wheel) as archive:
        module = archive.extract(next(name for name in members(wheel) if name.endswith(".so")), tmp_path)
    commands = {load.get_cmd_name(): command for load, command, _ in MachO(module).headers[0].commands}
    oldest = commands["LC_BUILD_VERSION"].minos if "arm" in tag else commands["LC_VERSION_MIN_MACOSX"].version
    assert tag.startswith(f"{oldest >> 16}_{oldest >> 8 & 255}_")


@pytest.mark.slow
def test_scikit_build_core_and_cython_take_the_targets_branch(tmp_path):
    source = 'IF UNAME_MACHINE != "arm64" or UNAME_SYSNAME != "Darwin":\n    cdef int wrong = "branch"\n'
    project = write_files(tmp_path / "demo", {"pyproject.toml": OVERRIDES, "CMakeLists.txt": CMAKE, "m.pyx": source})
    wheel, _ = build_one(project, tmp_path / "out", "--target", "macos-arm64")
    assert [name.partition("/")[0] for name in members(wheel) if name.endswith(".so")] == ["for-apple-silicon"]


@pytest.mark.slow
def test_the_cpp_library_imports_nothing_that_an_old_macos_lacks(tmp_path):
    source = c_module("return PyLong_FromVoidPtr(new Wide);", "struct alignas(64) Wide { char byte; };")
    project = extension_project(tmp_path / "demo", config='macos = "10.13"', files={"native.cpp": source})
    write_files(project, {"setup.py": (project / "setup.py").read_text().replace("native.c", "native.cpp")})
    wheel, _ = build_one(project, tmp_path / "out", "--target", "macos-x86_64")
    with zipfile.ZipFile(wheel) as archive:
        module = archive.extract(next(name for name in members(wheel) if name.endswith(".so")), tmp_path)
    imports = llvm("nm", "-m", "--undefined-only", module)
    assert "_posix_memalign" in imports
    # Apple's headers make an import weak if the floor lacks it.
    assert "weak" not in imports
