"""Gives a project's build scripts the target's answers. It is the `sitecustomize` of every Python in a build.

Only code in the project's folder gets them, and the parts of build tools that choose among the project's branches:
subprocess, setuptools and the like must know where they really run.
It needs the standard library of Python 3.10, and reads `answers.json` beside it.
"""

from __future__ import annotations

import builtins
import functools
import importlib.machinery
import itertools
import json
import os
import platform
import struct
import subprocess
import sys
from collections import namedtuple
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

_ABSENT = object()
# They decide `if.platform-machine` and `if.platform-system`, in newer and in older releases.
_CHOOSING_MODULES = ("scikit_build_core.settings.skbuild_overrides", "scikit_build_core.settings.skbuild_read_settings")
_WindowsVersion = namedtuple("_WindowsVersion", "major minor build platform service_pack")
_OsUname = namedtuple("_OsUname", "sysname nodename release version machine")
_PlatformUname = namedtuple("_PlatformUname", "system node release version machine processor")


def _returning(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


def replacements(target: dict[str, Any]) -> dict[str, dict[str, object]]:
    system, machine = target["system"], target["machine"]
    release = {"Linux": "4.18.0", "Darwin": target["release"], "Windows": "10"}[system]
    bits = target["bits"]
    compiler = target["compiler"] + (f" {bits} bit ({machine.replace('x86', 'Intel')})" if system == "Windows" else "")
    answers = {
        "system": system,
        "machine": machine,
        "processor": machine.replace("arm64", "arm").replace("x86_64", "i386") if system == "Darwin" else machine,
        "release": release,
        "platform": f"{system.replace('Darwin', 'macOS')}-{target['macos'] or release}-{machine}",
        "uname": _PlatformUname(system, "wheelyard", release, "", machine, machine),
        "python_compiler": compiler,
        "architecture": (f"{bits}bit", {"Linux": "ELF", "Darwin": "Mach-O", "Windows": "WindowsPE"}[system]),
        "libc_ver": ("glibc", target["glibc"]) if target["glibc"] else ("", ""),
        "mac_ver": (target["macos"], ("", "", ""), machine if target["macos"] else ""),
        "win32_ver": ("10", "10.0.19041", "SP0", "") if system == "Windows" else ("", "", "", ""),
    }
    modules: dict[str, dict[str, object]] = {
        "platform": {name: _returning(value) for name, value in answers.items()},
        "sys": {"platform": target["sys_platform"], "version": f"{sys.version.partition('[')[0]}[{compiler}]"},
        "os": {"uname": _returning(_OsUname(system, "wheelyard", release, "", machine))},
    }
    modules["sys"] |= {"maxsize": 2 ** (bits - 1) - 1, "byteorder": target["byte_order"]}
    if system != "Windows":
        # An ordinary Python may stand in for a free-threaded one.
        modules["sys"]["abiflags"] = "t" if target["free_threaded"] else ""
    if bits == 32:
        modules["struct"] = {"calcsize": lambda text: 4 if text in ("P", "n", "N", "l", "L") else struct.calcsize(text)}
    if system == "Windows":
        modules["sys"]["getwindowsversion"] = _returning(_WindowsVersion(10, 0, 19041, 2, ""))
        modules["os"] = {"name": "nt", "uname": _ABSENT}
    return modules


def view_of(module: ModuleType, replaced: dict[str, object]) -> ModuleType:
    class View(ModuleType):
        def __getattribute__(self, name: str) -> object:
            if replaced.get(name) is _ABSENT:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return replaced[name] if name in replaced else getattr(module, name)

        def __setattr__(self, name: str, value: object) -> None:
            setattr(module, name, value)

    return View(module.__name__)


def answer_for_target(target: dict[str, Any]) -> None:
    real_import, modules = builtins.__import__, replacements(target)

    @functools.cache
    def is_among_the_sources(file: str) -> bool:
        return f"{os.path.realpath(file)}/".startswith(f"{target['sources']}/")

    def is_the_projects(importer: dict[str, Any]) -> bool:
        if importer.get("__name__") in _CHOOSING_MODULES:
            return True
        if file := importer.get("__file__"):
            return is_among_the_sources(os.path.abspath(file))  # noqa: PTH100
        # `python -c` from a CMakeLists.txt, a meson.build or a Makefile.
        return importer.get("__name__") == "__main__"

    def import_for_target(name: str, importer: Any = None, *rest: Any, **named: Any) -> ModuleType:
        module = real_import(name, importer, *rest, **named)
        if name.partition(".")[0] in modules and module.__name__ in modules and importer and is_the_projects(importer):
            return view_of(module, modules[module.__name__])
        return module

    builtins.__import__ = import_for_target  # type: ignore[assignment]


def answer_cython(target: dict[str, Any]) -> None:
    """For UNAME_MACHINE and UNAME_SYSNAME. Cython is compiled, so its imports pass no hook, and it has no frame."""
    real, answer = platform.uname, replacements(target)["platform"]["uname"]

    def uname() -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return answer() if callable(answer) and caller.startswith("Cython.Compiler.") else real()

    platform.uname = uname


def rerun_for_target_modules(target: dict[str, Any]) -> None:
    """A step that imports what was just built, as stub generators do, starts again on the target's Python."""

    def rerun(path: str) -> None:
        # The backend's own process has the whole build to lose.
        if Path(path).resolve().is_relative_to(target["work"]) and "_in_process" not in " ".join(sys.orig_argv):
            sys.stdout.flush()
            os.chdir(started_in)
            os.execv(target["on_target"][0], [*target["on_target"], "python", sys.executable, *sys.orig_argv[1:]])

    class LastFinder:
        @staticmethod
        def find_spec(name: str, path: Sequence[str] | None = None, _target: object = None) -> None:
            for folder in sys.path if path is None else path:
                for suffix in target["suffixes"]:
                    if (file := Path(folder, name.rpartition(".")[2] + suffix)).is_file():
                        rerun(str(file))

    started_in, create = Path.cwd(), importlib.machinery.ExtensionFileLoader.create_module

    def create_module(
        self: importlib.machinery.ExtensionFileLoader, spec: importlib.machinery.ModuleSpec
    ) -> ModuleType:
        rerun(self.path)
        return create(self, spec)

    importlib.machinery.ExtensionFileLoader.create_module = create_module  # type: ignore[method-assign]
    sys.meta_path.append(LastFinder)


def emulate_target_programs(target: dict[str, Any]) -> None:
    """A setup.py that cannot start the probe which it has compiled may take that for a "no"."""
    start = subprocess.Popen.__init__

    def start_on_target(self: Any, args: Any, *rest: Any, **named: Any) -> None:
        words = [args] if isinstance(args, (str, bytes, os.PathLike)) else list(args)
        if words and not named.get("executable") and os.sep in os.fsdecode(words[0]):
            program = Path(os.fsdecode(named.get("cwd") or "."), os.fsdecode(words[0]))
            if _is_foreign_program(program, target):
                words = [*target["on_target"], "program", str(program.absolute()), *words[1:]]
                return start(self, words, *rest, **{**named, "shell": False})
            if _may_import_target_modules_unseen(words, target):
                words = [*target["on_target"], "python", *words]
        return start(self, args if isinstance(args, (str, bytes, os.PathLike)) else words, *rest, **named)

    subprocess.Popen.__init__ = start_on_target  # type: ignore[method-assign]


def _may_import_target_modules_unseen(words: list[Any], target: dict[str, Any]) -> bool:
    """With -S, Python does not read this file. Runs that train a compiler's profile are started so."""
    return (
        words[0] == sys.executable
        and "-S" in itertools.takewhile(lambda word: str(word).startswith("-"), words[1:])
        and "WHEELYARD_EMULATOR" in os.environ
        and any(any(Path(target["work"]).rglob(f"*{suffix}")) for suffix in target["suffixes"][:1])
    )


def _is_foreign_program(path: Path, target: dict[str, Any]) -> bool:
    try:
        with path.open("rb") as file:
            header = file.read(4096)
    except (OSError, ValueError):
        return False
    if header.startswith(b"\x7fELF"):
        # x86_64 is this machine's, and so is i386 unless it is the target's.
        own = (b"\x3e\0",) if target["elf_machine"] == 3 else (b"\x3e\0", b"\x03\0")
        return header[18:20] not in own or (target["musl"] and b"/lib/ld-musl-" in header)
    return header.startswith((b"MZ", b"\xcf\xfa\xed\xfe"))


def main() -> None:
    target = json.loads(Path(__file__).with_name("answers.json").read_text(encoding="utf-8"))
    answer_for_target(target)
    answer_cython(target)
    emulate_target_programs(target)
    if target["free_threaded"] and "t" not in sys.abiflags:
        import sysconfig

        # This one stands in for a free-threaded Python, but its folders keep their names.
        sysconfig.get_config_vars()["abi_thread"] = ""
    if target["suffixes"]:
        # Backends name modules by this list. The import system has its own.
        importlib.machinery.EXTENSION_SUFFIXES = target["suffixes"]  # type: ignore[misc]
        rerun_for_target_modules(target)


if __name__ == "sitecustomize":
    main()
