"""Building what nobody publishes from Debian's copies of its authors' sources: CPython, and the libraries it needs."""

from __future__ import annotations

import os
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.errors import CannotRunError
from wheelyard.files import write_script
from wheelyard.gpu.workers import core_count
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.systems import MUSL, WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.process import quote_command
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.toolchain.fetch import conda, debian
from wheelyard.toolchain.fetch.pypi import ZIG, provision_wheel
from wheelyard.toolchain.pythons.debian import suites_with
from wheelyard.toolchain.pythons.provision import precompile, provision_host_python
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

CONDA_ENVIRONMENTS = {"make": [conda.Wanted("linux-64", ("make 4.*",), alone=True)]}
# It is in the names of the cache's entries: raise it when they must be built anew.
_RECIPE = 1
_LIBRARIES_SUITE = "trixie"
_ZLIB = (
    "adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast inflate inftrees trees uncompr zutil"
)
_ZLIB_FLAGS = ("-DHAVE_UNISTD_H", "-w")
# What configure would learn by running a program.
_ANSWERS = (
    "ac_cv_file__dev_ptmx=yes",
    "ac_cv_file__dev_ptc=no",
    "ac_cv_buggy_getaddrinfo=no",
    "ac_cv_posix_semaphores_enabled=yes",
    "ac_cv_broken_sem_getvalue=no",
    "ac_cv_working_tzset=yes",
    "ac_cv_aligned_required=no",
    "ac_cv_pthread_is_default=yes",
    "ac_cv_computed_gotos=yes",
)
_UNUSED = shutil.ignore_patterns("test", "idlelib", "tkinter", "turtledemo", "lib2to3", "__pycache__")


@dataclass(frozen=True)
class Shop:
    """A folder to build in, with the target's compiler."""

    workspace: Workspace
    folder: Path
    env: dict[str, str]

    def unpack(self, package: str, suite: str) -> Path:
        with tarfile.open(debian.provision_source(self.workspace, package, suite)) as archive:
            archive.extractall(self.folder / package, filter="data")
        (root,) = (self.folder / package).iterdir()
        return root

    def run(self, folder: Path, *command: str | Path) -> None:
        self.workspace.run(command, env=self.env, cwd=folder)

    def make(self, folder: Path, *goals: str) -> None:
        self.run(folder, "make", f"-j{core_count()}", *goals)


@contextmanager
def _shop(workspace: Workspace, target: Target, name: str) -> Iterator[Shop]:
    """Without the wrapper, which would double the time of configure's thousand calls."""
    folder, zig = workspace.folder(name), provision_wheel(workspace, ZIG) / "zig"
    cc: list[str | Path] = [zig, "cc", "-target", target.zig_triple, "-Wno-date-time", "-fno-sanitize=undefined"]
    cc += ["-dynamic"] if target.libc == MUSL else []
    cc = [install_gcc(workspace, target).program("gcc")] if target == BUILD_MACHINE else cc
    # zig would name the build machine's C library, and configure would believe it.
    guard = 'case "$1" in -print-multiarch | --print-multiarch) exit ;; esac\n'
    for program, command in {"cc": [*cc, "-O1", "-g0"], "ar": [zig, "ar"], "ranlib": [zig, "ranlib"]}.items():
        write_script(folder / "bin" / program, f'{guard}exec {quote_command(command)} "$@"')
    make = conda.provision_environment(workspace, "make", subdir="linux-64", what="make")
    env = {
        "PATH": os.pathsep.join([str(folder / "bin"), str(make / "bin"), os.defpath]),
        "ZIG_GLOBAL_CACHE_DIR": str(workspace.cache.folder(f"zig/{ZIG.version}")),
        "ZIG_LOCAL_CACHE_DIR": str(folder / "cache"),
        "TMPDIR": str(workspace.folder("tmp")),
        "CC": "cc", "CXX": "false", "AR": "ar", "RANLIB": "ranlib", "READELF": "true", "CFLAGS": "",
    }
    yield Shop(workspace, folder, env)
    shutil.rmtree(folder)


def provision_libraries(workspace: Workspace, target: Target) -> Path:
    """zlib and libffi, for the modules zlib and ctypes. For Windows they are DLLs, named as conda-forge's."""

    def fill(prefix: Path) -> None:
        workspace.say(f"building zlib and libffi for {target.name}, once")
        for name in ("include", "lib"):
            (prefix / name).mkdir()
        with _shop(workspace, target, "libraries-build") as shop:
            zlib, ffi = (shop.unpack(name, _LIBRARIES_SUITE) for name in ("zlib", "libffi"))
            for name in _ZLIB.split():
                shop.run(zlib, "cc", *_ZLIB_FLAGS, "-fPIC", "-c", f"{name}.c", "-o", f"{name}.o")
            is_windows = target.system == WINDOWS
            switches = ["--disable-shared", "--with-pic", "--disable-docs", "--disable-builddir", "LD=true", "NM=true"]
            switches += ["--disable-multi-os-directory", "--disable-dependency-tracking", "--disable-symvers"]
            shop.run(ffi, "./configure", *_hosts(target), *switches, "CFLAGS=-w", "CXX=cc", "CXXCPP=cc -E")
            shop.make(ffi, "libffi_convenience.la")
            objects = {"z": sorted(zlib.glob("*.o")), "ffi": sorted(ffi.glob("src/**/*.o"))}
            for name, each in objects.items():
                if is_windows:
                    dll = prefix / {"z": "zlib.dll", "ffi": "ffi-8.dll"}[name]
                    shop.run(ffi, "cc", "-shared", "-s", *each, "-o", dll)
                else:
                    shop.run(ffi, "ar", "rcs", prefix / f"lib/lib{name}.a", *each)
            for header in (zlib / "zlib.h", zlib / "zconf.h", *ffi.glob("include/ffi.h"), ffi / "include/ffitarget.h"):
                shutil.copy(header, prefix / "include")

    what = f"zlib and libffi for {target.name}"
    return _built(workspace, f"libraries-{target.name}", what, fill)


def provision_from_source(workspace: Workspace, target: Target, python: Interpreter) -> PythonSource:
    """It has no ssl, bz2, lzma, sqlite3 or curses."""
    place = PythonSource(interpreter=python, full_version="", prefix=Path(), whole=False, tools={})

    def fill(prefix: Path) -> None:
        libraries, host = provision_libraries(workspace, target), provision_host_python(workspace, python)
        workspace.say(f"building Python {python} for {target.name} from source, once: it takes some minutes")
        with _shop(workspace, target, "python-build") as shop:
            root = shop.unpack(f"python{python.version}", suites_with(python)[0])
            switches = [f"--with-build-python={host.executable}", "--without-ensurepip", "--disable-test-modules"]
            switches += ["--with-pkg-config=no", "--enable-ipv6", *(["--disable-gil"] if python.free_threaded else [])]
            switches += [f"CPPFLAGS=-I{libraries}/include", f"LDFLAGS=-L{libraries}/lib", "OPT=-DNDEBUG -fwrapv -w"]
            shop.run(root, "./configure", *_hosts(target), *switches, *_ANSWERS, "MODULE_BUILDTYPE=static")
            if python.minor == 11:
                # Later versions build no module with setup.py, which cannot cross-build.
                listed = (root / "Modules/Setup.stdlib").read_text(encoding="utf-8")
                own = re.sub(r"(?m)^(_crypt|_ctypes|nis|ossaudiodev) .*", "", listed)
                parts = " ".join(
                    f"_ctypes/{name}.c" for name in ("_ctypes", "callbacks", "callproc", "stgdict", "cfield")
                )
                defines = "-DHAVE_FFI_PREP_CIF_VAR -DHAVE_FFI_PREP_CLOSURE_LOC -DHAVE_FFI_CLOSURE_ALLOC"
                (root / "Modules/Setup.local").write_text(f"{own}\n*static*\n_ctypes {parts} {defines} -lffi\n")
                shop.make(root, "Makefile")
            shop.make(root, "python", "pybuilddir.txt")
            _install(workspace, root, replace(place, prefix=prefix))

    prefix = _built(workspace, f"python-{python}-{target.name}", f"Python {python} for {target.name}", fill)
    version = (prefix / "version").read_text(encoding="utf-8")
    tools = {f"python ({target.name})": f"{version}, built from source"}
    return replace(place, prefix=prefix, full_version=version, tools=tools)


def _install(workspace: Workspace, root: Path, python: PythonSource) -> None:
    shutil.copytree(root / "Lib", python.standard_library, ignore=_UNUSED)
    (python.standard_library / "lib-dynload").mkdir()
    for path in root.glob("build/lib.*/_sysconfig*"):
        shutil.copy(path, python.standard_library)
    shutil.copytree(root / "Include", python.include)
    shutil.copy(root / "pyconfig.h", python.include)
    python.executable.parent.mkdir()
    shutil.copy(root / "python", python.executable)
    (version,) = re.findall(r'define PY_VERSION +"(.*)"', (root / "Include/patchlevel.h").read_text(encoding="utf-8"))
    (python.prefix / "version").write_text(version, encoding="utf-8")
    precompile(workspace, python.standard_library, python.interpreter)


def _hosts(target: Target) -> list[str]:
    """They always differ, so that configure runs nothing. Python 3.11 takes its C library from the build's name."""
    return [f"--host={target.gnu_triple}", f"--build=x86_64-pc-linux-{'musl' if target.libc == MUSL else 'gnu'}"]


def _built(workspace: Workspace, name: str, what: str, fill: Callable[[Path], None]) -> Path:
    try:
        return workspace.downloaded(f"debian/built-{name}-{fingerprint(_RECIPE, ZIG.version)[:8]}", what, fill)
    except debian.NotServedError as error:
        raise CannotRunError(error.cause, error.mend) from error
