"""OpenMP and Fortran, which zig gets on demand."""

import ctypes
import io
import zipfile
from dataclasses import replace

import pytest

from support.projects import CHECK_ANSWER, PROJECT, build_one, c_module, extension_project, failed_build, write_files
from wheelyard.binary import read_binary
from wheelyard.platforms.targets import find_target

# 42 only if three threads each ran it.
THREADS = """\
#include <omp.h>
static long count(void) {
    long sum = 0;
    omp_set_num_threads(3);
#pragma omp parallel reduction(+ : sum)
    sum += 13 + omp_get_thread_num();
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
    for (int i = -4; i <= 4; i++) sum += i;
    return sum;
}
"""
# Python runs the x87 with less precision than zig's maths library counts on.
LIKE_DOUBLE = """\
#include <math.h>
#define SAME(f) (fabs((double)f##l(x) - f((double)x)) < 1e-9)
static int like_double(void) {
    for (volatile long double x = -1000.5; x < 1000; x += 37.25) {
        long double whole;
        if (!(SAME(floor) && SAME(ceil) && SAME(round) && SAME(trunc) && SAME(rint) && SAME(nearbyint))) return 0;
        if (!(SAME(lrint) && SAME(lround) && SAME(llround) && SAME(sin) && SAME(cos) && SAME(tan))) return 0;
        if (!(SAME(atan) && SAME(cbrt) && modfl(x, &whole) == x - trunc(x) && whole == trunc(x))) return 0;
    }
    return 1;
}
"""
OPENMP_MODULE = c_module("return PyLong_FromLong(count());", THREADS)
SUM = """\
subroutine total(n, r) bind(c)
  use iso_c_binding
  use ieee_arithmetic
  !$ use omp_lib
  integer(c_int) :: n, r, i
  integer, save :: own = 0
  !$omp threadprivate(own)
  character(20) :: text
  r = -3
  if (ieee_is_nan(real(n))) r = 0
  !$ call omp_set_num_threads(3)
  !$omp parallel do reduction(+:r)
  do i = 1, n
    own = i
    r = r + own
  end do
  write(text, '(I8)') r
  read(text, *) r
end
"""
FORTRAN_MODULE = c_module("int n = 9, r; total(&n, &r); return PyLong_FromLong(r);", "void total(int *, int *);")
CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(demo {languages})
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(_native MODULE WITH_SOABI {sources})
find_package(OpenMP REQUIRED)
target_link_libraries(_native PRIVATE OpenMP::OpenMP_{last})
install(TARGETS _native DESTINATION demo)
"""
MESON = """\
project('demo', {languages})
python = import('python').find_installation(pure: false)
openmp = dependency('openmp', language: '{last}')
python.extension_module('_native', {sources}, dependencies: openmp, subdir: 'demo', install: true)
python.install_sources('demo/__init__.py', subdir: 'demo')
"""
BACKENDS = {"cmake": ("scikit-build-core", "scikit_build_core.build"), "meson": ("meson-python", "mesonpy")}


def project(folder, backend, source, *, fortran=False):
    languages, sources = (["C", "Fortran"], ["native.c", "sum.f90"]) if fortran else (["C"], ["native.c"])
    system = '[build-system]\nrequires = ["{}"]\nbuild-backend = "{}"\n'.format(*BACKENDS[backend])
    files = {
        "pyproject.toml": f"{system}{PROJECT}[tool.wheelyard]\n{CHECK_ANSWER}",
        "CMakeLists.txt": CMAKE.format(languages=" ".join(languages), sources=" ".join(sources), last=languages[-1]),
        "meson.build": MESON.format(languages=str(languages).lower(), sources=sources, last=languages[-1].lower()),
        "native.c": source,
        "sum.f90": SUM,
        "demo/__init__.py": "",
    }
    return write_files(folder, files)


def built(source, output, target, *more):
    """The report without its notes, and the facts of each binary by its name up to the first dash or dot."""
    wheel, report = build_one(source, output, "-t", target, "--toolchain", "zig", "--python", "3.11", *more)
    with zipfile.ZipFile(wheel) as archive:
        facts = {name: read_binary(io.BytesIO(archive.read(name))) for name in archive.namelist()}
    assert report["evidence"] == ("inspected" if "macos" in target else "emulated" if "windows" in target else "native")
    report["findings"] = [finding for finding in report["findings"] if finding["severity"] != "note"]
    return report, {name.split("/")[-1].split(".")[0].split("-")[0]: each for name, each in facts.items() if each}


def test_a_cmake_project_for_windows(wine, tmp_path):
    asked = """\
        __builtin_cpu_supports("sse2") && SIZEOF_VOID_P == 8 && sizeof(Py_hash_t) == 8 && like_double()"""
    source = c_module(f"return PyLong_FromLong({asked} ? count() : 0);", THREADS + LIKE_DOUBLE)
    report, binaries = built(project(tmp_path / "demo", "cmake", source), tmp_path / "out", "windows")
    assert set(binaries) == {"_native", "libomp"}
    assert [finding["rule"] for finding in report["findings"]] == ["long-double"]
    assert report["tools"]["llvm-openmp"].startswith("22.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "backend"),
    [
        ("x86_64", "cmake"),
        ("x86_64", "meson"),
        ("windows", "meson"),
        ("macos-arm64", "cmake"),
        ("macos-x86_64", "meson"),
    ],
)
def test_build_systems_find_openmp(wine, tmp_path, target, backend):
    report, binaries = built(project(tmp_path / "demo", backend, OPENMP_MODULE), tmp_path / "out", target)
    assert (set(binaries), report["findings"]) == ({"_native", "libomp"}, [])


@pytest.mark.parametrize(
    ("target", "compiling", "linking"),
    [
        ("macos-arm64", "-Xpreprocessor -fopenmp", "-lomp"),
        ("windows", "/openmp", ""),
        pytest.param("x86_64", "-fopenmp", "-lgomp", marks=pytest.mark.slow),
        pytest.param("x86_64", "-fopenmp", "-fopenmp", marks=pytest.mark.slow),
    ],
)
def test_each_compilers_spelling_of_openmp(tools, tmp_path, target, compiling, linking):
    zig = tools(target)
    zig("cc", f"-O2 {compiling} -c a.c -o a.o", a_c=f"{THREADS}long f(void) {{ return count(); }}")
    zig("cc", f"-shared a.o {linking} -o a.so")
    assert b"__kmpc_fork_call" in (tmp_path / "a.so").read_bytes()
    (runtime,) = zig.toolchain.on_demand.runtimes
    (library,) = runtime.library_folders[0].iterdir()
    with (tmp_path / "a.so").open("rb") as file, library.open("rb") as other:
        assert library.name in {name.removeprefix("@rpath/") for name in read_binary(file).needed}
        assert all(code.minimum_versions == (("macOS", (11, 0)),) for code in read_binary(other).slices)
    assert (runtime.licenses, b".debug_info" in library.read_bytes()) == (("Apache-2.0 WITH LLVM-exception",), False)
    assert list(runtime.prefix.glob("licenses/**/LICENSE.TXT"))
    if target == "x86_64":
        ctypes.CDLL(library)
        assert ctypes.CDLL(tmp_path / "a.so").f() == 42


@pytest.mark.parametrize(("condition", "fetched"), [("_OPENMP", False), ("_WIN32", True)])
def test_omp_h_is_fetched_only_when_it_is_included(tools, condition, fetched):
    zig = tools("windows")
    zig("cc", "-c a.c -o a.o", a_c='#include "a.h"', a_h=f"#ifdef {condition}\n#include <omp.h>\n#endif")
    assert bool(zig.toolchain.on_demand.runtimes) == fetched


@pytest.mark.parametrize(
    ("target", "config", "mend"),
    [("aarch64", "", "Use --toolchain gcc"), ("macos-x86_64", 'macos = "10.13"', 'Set macos = "11.0"')],
)
def test_where_there_is_no_openmp(tmp_path, target, config, mend):
    source = extension_project(tmp_path / "demo", options='extra_compile_args=["-fopenmp"]', config=config)
    assert mend in failed_build(source, tmp_path / "out", "-t", target, "--toolchain", "zig", "--no-test")[1]


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("target", "runtimes"), [("windows", "libgcc_s_seh libgomp libwinpthread"), ("macos-x86_64", "libgcc_s libomp")]
)
def test_fortran(wine, tmp_path, target, runtimes, backend):
    report, binaries = built(project(tmp_path / "a", backend, FORTRAN_MODULE, fortran=True), tmp_path / "out", target)
    assert set(binaries) == {"_native", "libgfortran", "libquadmath", *runtimes.split()}
    assert (report["findings"], "gfortran" in report["tools"]) == ([], True)
    with zipfile.ZipFile(next((tmp_path / "out").glob("*.whl"))) as archive:
        texts = b"".join(archive.read(name) for name in archive.namelist() if "/licenses/" in name)
    assert all(title in texts for title in (b"GNU GENERAL PUBLIC", b"GNU LESSER GENERAL", b"RUNTIME LIBRARY EXCEPTION"))
    assert report["size"] < 3_000_000
    if backend == "cmake":
        other = project(tmp_path / "another folder", backend, FORTRAN_MODULE, fortran=True)
        _, again = build_one(other, tmp_path / "again", "-t", target, "--python", "3.11", "--no-test", "--no-cache")
        assert again["sha256"] == report["sha256"]


@pytest.mark.slow
def test_fortran_for_the_oldest_macos(tools, tmp_path):
    zig = tools(replace(find_target("macos-x86_64"), floor=(10, 13)))
    zig("fc", "-O2 -shared a.f90 -o a.dylib", a_f90=SUM)
    for library in (tmp_path / "a.dylib", *zig.toolchain.on_demand.libraries.iterdir()):
        with library.open("rb") as file:
            assert read_binary(file).slices[0].minimum_versions[0][1] <= (10, 13)
