"""CPython for musl."""

from __future__ import annotations

import re
import shutil
from dataclasses import replace
from pathlib import Path

from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.pythons.built.libraries import provision_libraries
from wheelyard.toolchain.pythons.built.shop import built_once, open_shop
from wheelyard.toolchain.pythons.debian import suite_with_sources
from wheelyard.toolchain.pythons.provision import precompile, provision_host_python
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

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
# As on Alpine: a library's own threads get musl's small stack, which zig would raise, and Python's get more.
_STACKS = ("-DTHREAD_STACK_SIZE=0x100000", "-Wl,-z,stack-size=131072")
_UNUSED = shutil.ignore_patterns("test", "idlelib", "tkinter", "turtledemo", "lib2to3", "__pycache__")


def provision_from_source(workspace: Workspace, target: Target, python: Interpreter) -> PythonSource:
    """It has no ssl, bz2, lzma, sqlite3 or curses."""
    place = PythonSource(interpreter=python, full_version="", prefix=Path(), whole=False, tools={})

    def fill(prefix: Path) -> None:
        libraries, host = provision_libraries(workspace, target), provision_host_python(workspace, python)
        workspace.say(f"building Python {python} for {target.name} from source, once: it takes some minutes")
        with open_shop(workspace, target, "python-build") as shop:
            root = shop.unpack(f"python{python.version}", str(suite_with_sources(python)))
            switches = [f"--with-build-python={host.executable}", "--without-ensurepip", "--disable-test-modules"]
            switches += ["--with-pkg-config=no", "--enable-ipv6", *(["--disable-gil"] if python.free_threaded else [])]
            # configure knows musl by a macro of its stdarg.h, and zig has Clang's.
            for probe in root.glob("Misc/platform_triplet.c"):
                probe.write_bytes(probe.read_bytes().replace(b"__DEFINED_va_list", b"__linux__"))
            switches += [f"CPPFLAGS=-I{libraries}/include {_STACKS[0]}", f"LDFLAGS=-L{libraries}/lib {_STACKS[1]}"]
            switches.append("OPT=-DNDEBUG -fwrapv -w")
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

    prefix = built_once(workspace, f"python-{python}-{target.name}", f"Python {python} for {target.name}", fill)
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
    return [f"--host={target.gnu_triple}", "--build=x86_64-pc-linux-musl"]
