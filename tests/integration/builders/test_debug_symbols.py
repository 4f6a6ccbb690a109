"""--debug-symbols, as gdb, binutils and LLVM's tools read the result."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.llvm import llvm
from support.machine import needs, wheelyard
from support.projects import PROJECT, build, c_module, extension_project, write_files

FAULT = "__attribute__((noinline)) int fault(volatile int *place) {\n  return *place + 1;\n}\n"
CRASH = c_module("return PyLong_FromLong(fault(NULL));", "int fault(volatile int *place);")
CMAKE = """\
cmake_minimum_required(VERSION 3.18)
project(demo C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
add_library(fault STATIC fault.c)
set_property(TARGET fault PROPERTY POSITION_INDEPENDENT_CODE ON)
python_add_library(_native MODULE native.c WITH_SOABI)
target_link_libraries(_native PRIVATE fault)
install(TARGETS _native fault DESTINATION demo)
"""
MESON = """\
project('demo', 'c', default_options: ['strip=true'])
import('python').find_installation(pure: false).extension_module('_native', 'native.c', 'fault.c', install: true, subdir: 'demo')
"""  # noqa: E501
RECIPE = """\
from pathlib import Path
from conan import ConanFile

class Vendored(ConanFile):
    name, version, license, settings = "vendored", "1.0", "MIT", ("os", "arch", "compiler")

    def package(self):
        Path(self.package_folder, "lib").mkdir()
        Path("one.c").write_text("int one(void) { return 1; }")
        cc = self.conf.get("tools.build:compiler_executables")["c"]
        self.run(f'{cc} -shared -fPIC one.c -Wl,-soname,libvendored.so -o "{self.package_folder}/lib/libvendored.so"')
"""
BACKENDS = {"cmake": ("scikit-build-core", "scikit_build_core.build"), "meson": ("meson-python", "mesonpy")}


def run(*command, **options):
    return subprocess.run([*map(str, command)], capture_output=True, text=True, check=True, **options).stdout


def crashing_project(folder, backend):
    if backend == "setuptools":
        # Many projects strip for themselves.
        options = 'extra_compile_args=["-g0"], extra_link_args=["-s", "-Wl,--strip-all"]'
        config = """before-build = 'echo "int fault();" > fault.h && $CC fault.h -o fault.h.gch'"""
        extension_project(folder, source=CRASH, options=options, config=config, files={"fault.c": FAULT})
        setup = (folder / "setup.py").read_text().replace('"native.c"', '"native.c", "fault.c"')
        return write_files(folder, {"setup.py": setup})
    system = '[build-system]\nrequires = ["{}"]\nbuild-backend = "{}"\n'.format(*BACKENDS[backend])
    files = {"native.c": CRASH, "fault.c": FAULT, "CMakeLists.txt": CMAKE, "meson.build": MESON}
    return write_files(folder, {"pyproject.toml": system + PROJECT, **files})


def built(project, folder, *arguments):
    """The job's result, and its wheel's module, unpacked into the folder `site`."""
    (result,) = build(project, folder / "out", "--no-test", "--debug-symbols", folder / "symbols", *arguments)
    with zipfile.ZipFile(result["wheel"]) as archive:
        archive.extractall(folder / "site")
    (module,) = (folder / "site/demo").glob("_native.*")
    return result, module


def backtrace(folder, symbols):
    needs(shutil.which("gdb"), "gdb")
    settings = ["-iex", "set debuginfod enabled off", "-iex", f"set debug-file-directory {symbols}"]
    crash = [sys.executable, "-c", "import demo._native as n; n.answer()"]
    return run("gdb", "-nx", "-batch", *settings, "-ex", "run", "-ex", "bt 2", "--args", *crash, cwd=folder / "site")


def assert_gdb_finds_the_lines(folder):
    shown = backtrace(folder, folder / "symbols")
    assert re.search(r"#0 .*fault \(place=.*0x0\) at \S*fault\.c:2\n#1 .*answer \(.*\) at \S*native\.c:3\n", shown), (
        shown
    )
    for path in filter(Path.is_file, (folder / "site/demo").iterdir()):
        assert path.name == "libprebuilt.so" or b".debug_" not in path.read_bytes(), path


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_gdb_shows_the_lines_of_a_crash_also_after_a_reused_job(tmp_path):
    project = crashing_project(tmp_path / "demo", "cmake")
    run("gcc", "-g", "-shared", "-fPIC", "fault.c", "-o", "libprebuilt.so", cwd=project)
    write_files(project, {"CMakeLists.txt": CMAKE + "install(FILES libprebuilt.so DESTINATION demo)\n"})
    result, module = built(project, tmp_path)
    assert_gdb_finds_the_lines(tmp_path)
    assert "fault.c" not in backtrace(tmp_path, tmp_path / "out")
    assert ".symtab" not in run("readelf", "-S", module)
    assert (module.parent / "libprebuilt.so").read_bytes() == (project / "libprebuilt.so").read_bytes()
    named = [each["member"] for each in result["report"]["findings"] if each["rule"] == "no-symbols"]
    assert named == ["demo/libprebuilt.so"]
    # What is written among the sources does not count as a change to them.
    (project / "symbols").mkdir()
    arguments = ("--no-test", "--debug-symbols", project / "symbols")
    build(project, tmp_path / "out", *arguments)
    (project / "symbols/.build-id").rename(project / "symbols/PDBs")
    assert build(project, tmp_path / "out", *arguments)[0]["reused"]
    assert files_in(project / "symbols/.build-id") == files_in(tmp_path / "symbols/.build-id") != {}


def test_the_cibuildwheel_builder_refuses(tmp_path):
    arguments = ("--builder", "cibuildwheel", "--debug-symbols", tmp_path / "symbols")
    refused = wheelyard("build", extension_project(tmp_path), *arguments, status=2)
    assert "--debug-symbols does not go with the cibuildwheel builder" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "toolchain"), [("setuptools", "gcc"), ("meson", "gcc"), ("setuptools", "zig"), ("cmake", "zig")]
)
def test_each_backend_and_compiler_gives_symbols_and_the_same_wheel_again(tmp_path, backend, toolchain):
    first, _ = built(crashing_project(tmp_path / "demo", backend), tmp_path, "--toolchain", toolchain)
    assert_gdb_finds_the_lines(tmp_path)
    other = tmp_path / "another folder"
    second, _ = built(crashing_project(other / "demo", backend), other, "--toolchain", toolchain, "--no-cache")
    assert first["report"]["sha256"] == second["report"]["sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["macos-arm64", "windows-amd64"])
def test_a_dsym_and_a_pdb_match_their_binary(tmp_path, target):
    first, module = built(crashing_project(tmp_path / "demo", "setuptools"), tmp_path, "--target", target)
    assert [path for path in (tmp_path / "site").rglob("*") if path.suffix in (".pdb", ".dSYM")] == []
    if target.startswith("macos"):
        identity = llvm("dwarfdump", "--uuid", module).split()[1]
        symbols = tmp_path / f"symbols/dSYMs/{identity}/{module.name}.dSYM"
        assert llvm("dwarfdump", "--uuid", symbols).split()[1] == identity
        assert "fault.c" in llvm("dwarfdump", "--name=fault", symbols)
        assert b"fault.c" not in module.read_bytes()
    else:
        record = llvm("readobj", "--coff-debug-directory", module)
        identity, name = re.search(r"PDBGUID: \{(.*)\}", record)[1], re.search(r"PDBFileName: (.*)", record)[1]
        symbols = tmp_path / f"symbols/PDBs/{name}/{identity.replace('-', '')}1/{name}"
        assert f"GUID: {{{identity}}}" in llvm("pdbutil", "dump", "--summary", symbols)
        assert "fault.c" in llvm("pdbutil", "dump", "-l", symbols)
    other = tmp_path / "another folder"
    second, _ = built(crashing_project(other / "demo", "setuptools"), other, "--target", target, "--no-cache")
    assert first["report"]["sha256"] == second["report"]["sha256"]


@pytest.mark.slow
def test_the_symbols_still_match_after_repair_and_a_vendored_library_is_named(tmp_path):
    project = extension_project(
        tmp_path / "demo",
        source=CRASH,
        options='libraries=["vendored"]',
        config='conan = { requires = ["vendored/1.0"], recipes = ["recipe"] }\nglibc = "2.17"',
        files={
            "fault.c": f"{FAULT}int one(void);\nint two(void) {{ return one() + 1; }}",
            "recipe/conanfile.py": RECIPE,
        },
    )
    write_files(
        project, {"setup.py": (project / "setup.py").read_text().replace('"native.c"', '"native.c", "fault.c"')}
    )
    result, module = built(project, tmp_path)
    assert "demo.libs" in run("readelf", "-d", module)
    assert_gdb_finds_the_lines(tmp_path)
    (named,) = (each["member"] for each in result["report"]["findings"] if each["rule"] == "no-symbols")
    assert named.startswith("demo.libs/libvendored-")
