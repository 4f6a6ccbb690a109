"""A library that GCC has linked runs on an old libstdc++, alone and beside a library that was built for that."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from support.machine import CHECKOUT
from wheelyard.platforms.targets import BUILD_MACHINE, find_target
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.toolchain.compilers.provision import provision_toolchain
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import open_workspace

SAMPLE = CHECKOUT / "tests/samples/cpp-runtime"
OWN, CROSSING = (
    re.findall(r"(?m)^CHECK\((\w+)\)", (SAMPLE / f"{name}.cpp").read_text()) for name in ("library", "neighbour")
)
SLOW = [("aarch64", 28), ("ppc64le", 28), ("x86_64", 17), ("aarch64", 17), ("ppc64le", 17)]


class Built:
    def __init__(self, workspace, target):
        self.folder = shutil.copytree(SAMPLE, workspace.root / "sample")
        self.toolchain = provision_toolchain(workspace, target, "gcc")
        self.env = self.toolchain.environment(workspace)
        self.gcc = gcc = install_gcc(workspace, target)
        old = conda.provision_environment(
            workspace, f"libstdcxx-8-{gcc.cpu.name}", subdir="linux-64", what="libstdc++ 8"
        )
        self.old = next(old.rglob("libstdc++.so.6"))
        self.compile("c++", "-std=c++20", "-fPIC", "-fopenmp", "-c", "library.cpp")
        self.compile("fc", "-fPIC", "-fopenmp", "-c", "sum.f90")
        self.compile("cc", "host.c", "-ldl", "-pthread", "-o", "host")
        self.link()
        (config,) = (path for path in old.rglob("bits/c++config.h"))
        headers = [f"-isystem{folder}" for folder in config.parents[1:3]]
        strings = f"-D_GLIBCXX_USE_CXX11_ABI={int(target.floor == (2, 28))}"
        # The old headers have a name that is now a keyword.
        headers.append("-D__remove_cv=__without_cv")
        flags = [f"--sysroot={gcc.sysroot}", "-nostdinc++", *headers, strings, "-std=c++17", "-fPIC", "-shared"]
        gcc.run(workspace, "gcc", *flags, "neighbour.cpp", self.old, "-ldl", "-o", "neighbour.so", cwd=self.folder)
        (loader,) = gcc.sysroot.glob("lib64/ld-2.*.so")
        folders = [self.old.parent, loader.parent, self.toolchain.on_demand.libraries, gcc.library_folder]
        emulator = [] if target == BUILD_MACHINE else [provision_qemu(workspace, target.cpu).program]
        self.start = [*emulator, loader, "--library-path", ":".join(map(str, folders)), "./host"]

    def compile(self, job, *arguments):
        subprocess.run([self.toolchain.program(job), *arguments], env=self.env, cwd=self.folder, check=True)

    def link(self, *flags):
        # With -z defs, all that the archive's members call must be in the old glibc too.
        libraries = ["-fopenmp", "-lgfortran", "-Wl,-z,defs"]
        self.compile("c++", "-shared", *flags, "library.o", "sum.o", *libraries, "-o", "library.so")

    def failing(self, checks, mode):
        def run(check):
            command = [*self.start, f"check_{check}", mode]
            return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=60, check=False)

        return {check: (done.returncode, done.stdout) for check in checks if (done := run(check)).returncode}


@pytest.fixture(
    scope="module",
    params=[("x86_64", 28), *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW)],
    ids="{0[0]}-2.{0[1]}".format,
)
def built(request):
    cpu, glibc = request.param
    with open_workspace("tests") as workspace:
        yield Built(workspace, replace(find_target(cpu), floor=(2, glibc)))


def test_alone(built):
    assert len(OWN) == 8
    assert built.failing(OWN, "alone") == {}


@pytest.mark.parametrize("mode", ["local", "global"])
def test_beside_a_library_that_was_loaded_first(built, mode):
    assert len(CROSSING) == 7
    # As with the manylinux2014 image: its libstdc++ has no error categories, so each library brings its own.
    apart = ["its_error_code_is_ours"] if (built.toolchain.target.floor, mode) == ((2, 17), "local") else []
    assert list(built.failing(OWN + CROSSING, mode)) == apart


def test_nothing_of_libstdcxx_is_exported_but_templates(built):
    symbols = subprocess.run(
        [built.toolchain.program("nm"), "-DC", "--defined-only", built.folder / "library.so"],
        env=built.env, capture_output=True, text=True, check=True,
    ).stdout  # fmt: skip
    assert " T check_streams" in symbols
    assert not re.findall(r"(?m) [TDB] .*std::.*(?<!_category\(\))$", symbols)


def test_the_checks_tell_a_static_libstdcxx(built):
    if built.gcc.cpu.name != "x86_64":
        pytest.skip("One CPU shows it.")
    built.link("-static-libstdc++", "-Wl,--exclude-libs,ALL")
    try:
        assert "it_has_our_cout" in built.failing(CROSSING, "local")
    finally:
        built.link()
