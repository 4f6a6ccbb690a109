"""Making the build machine's Python answer a backend's questions as the target's would."""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path

from wheelyard.files import write_script
from wheelyard.platforms.floors import dotted
from wheelyard.platforms.interpreter import listed
from wheelyard.platforms.systems import GLIBC, MUSL
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.process import quote_command
from wheelyard.project.job import Job
from wheelyard.toolchain.compilers.model import Toolchain, folder_pairs
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.toolchain.runners.provision import only_loads
from wheelyard.toolchain.runners.readiness import forecast_run
from wheelyard.workspace import Workspace

_MODULE = "_sysconfigdata_wheelyard"
_FOLDER = "sysconfig"


def script_environment(
    workspace: Workspace, job: Job, toolchain: Toolchain, module_suffix: str | None
) -> dict[str, str]:
    """The variables with which the project's scripts see the target, and run what they compile."""
    target, folder = job.target, workspace.folder(_FOLDER)
    versions = listed(job.test_pythons, ",")
    # wheelyard itself must see the machine as it is.
    on_target = ["/usr/bin/env", "-u", "_PYTHON_SYSCONFIGDATA_NAME", "-u", "_PYTHON_HOST_PLATFORM"]
    on_target += [sys.executable, "-I", "-m", "wheelyard.builders.cross.in_build.on_target", target.name, versions]
    answers = {
        "system": target.system.name,
        "machine": target.machine,
        "sys_platform": target.system.sys_platform,
        "macos": target.build_variables.get("MACOSX_DEPLOYMENT_TARGET", ""),
        "glibc": dotted(target.floor) if target.libc == GLIBC else "",
        "bits": target.cpu.bits,
        "byte_order": target.cpu.byte_order,
        "musl": target.libc == MUSL,
        "elf_machine": target.cpu.elf_machine,
        "free_threaded": bool(job.python and job.python.free_threaded),
        "release": target.markers["platform_release"],
        "compiler": toolchain.compiler.identity.banner,
        "sources": str(workspace.folder("source")),
        "work": str(workspace.root),
        "suffixes": [module_suffix, *target.system.module_suffixes]
        if module_suffix and target != BUILD_MACHINE
        else [],
        "on_target": on_target,
    }
    (folder / "answers.json").write_text(json.dumps(answers), encoding="utf-8")
    shutil.copyfile(Path(__file__).with_name("in_build") / "sitecustomize.py", folder / "sitecustomize.py")
    if forecast_run(target, job.test_pythons)[0] == "inspected" or only_loads(target):
        return {"PYTHONPATH": str(folder)}
    command = ["env"] if target == BUILD_MACHINE else [*on_target, "program"]
    write_script(folder / "emulator", f'exec {quote_command(command)} "$@"')
    return {"PYTHONPATH": str(folder), "WHEELYARD_EMULATOR": str(folder / "emulator")}


def extension_environment(
    workspace: Workspace, toolchain: Toolchain, *, host: PythonSource, python: PythonSource
) -> dict[str, str]:
    """The variables with which a backend that runs on `host` compiles extension modules for `python`."""
    cc, cxx = toolchain.program("cc"), toolchain.program("c++")
    link = toolchain.target.system.module_link_flags
    flags = "-DNDEBUG -O3 -fwrapv"
    # Under the old policy, FindPython gives a cross build's modules a bare `.so` suffix.
    cmake = ["-DCMAKE_POLICY_DEFAULT_CMP0190=NEW"]
    variables = {}
    if python.windows:
        library = python.prefix / f"libs/python{python.interpreter.abi.removeprefix('cp')}.lib"
        stable = library.with_stem("python3t" if python.interpreter.free_threaded else "python3")
        stable = stable if stable.exists() else library
        variables["WHEELYARD_PYTHON_LIBRARIES"] = f"{stable}\n{library}"
        variables["WHEELYARD_WIN64"] = "1" if toolchain.target.cpu.bits == 64 else ""
        for package in ("Python", "Python3"):
            cmake += [f"-D{package}_LIBRARY={library}", f"-D{package}_SABI_LIBRARY={stable}"]
    # FindPython reads from pyconfig.h whether there is a GIL.
    if python.windows or python.interpreter != host.interpreter:
        cmake += [f"-D{package}_INCLUDE_DIR={python.include}" for package in ("Python", "Python3")]
    settings = {
        **(_windows_settings(host, python, toolchain.target) if python.windows else python.build_settings()),
        "CC": cc,
        "CXX": cxx,
        "AR": toolchain.program("ar"),
        "LDSHARED": f"{cc} {link}",
        "LDCXXSHARED": f"{cxx} {link}",
        # The distribution's own flags name its folders and its compiler's plug-ins.
        "CFLAGS": flags,
        "OPT": flags,
        "CPPFLAGS": "",
        "LDFLAGS": "",
        "INCLUDEPY": str(python.include),
        "CONFINCLUDEPY": str(python.include),
        "Py_ENABLE_SHARED": 0,
        "LIBPC": None,
        "LIBPYTHON": "",
    }
    for package in ("Python", "Python3"):
        # Asked for no interpreter, FindPython would take these from the build machine's python-config.
        cmake += [f"-D{package}_SOABI={settings['SOABI']}", f"-D{package}_SOSABI={'' if python.windows else 'abi3'}"]
    # Scripts take it as the sign of a cross build, and some then fail.
    if toolchain.target != BUILD_MACHINE:
        variables["SETUPTOOLS_EXT_SUFFIX"] = str(settings["EXT_SUFFIX"])
    folder = workspace.folder(_FOLDER)
    (folder / f"{_MODULE}.py").write_text(f"build_time_vars = {settings!a}\n")
    return {
        **variables,
        "_PYTHON_SYSCONFIGDATA_NAME": _MODULE,
        "CMAKE_ARGS": quote_command(cmake),
        # Backends also derive the headers' folder from the running interpreter's.
        "WHEELYARD_SWAP_FOLDERS": folder_pairs({host.include: python.include}),
    }


def _windows_settings(host: PythonSource, python: PythonSource, target: Target) -> dict[str, object]:
    """Windows keeps no build settings, and the backend needs POSIX ones to drive a POSIX-style compiler."""
    abi = f"{python.interpreter.abi}-{target.platform_tag}"
    names = {
        "EXT_SUFFIX": f".{abi}.pyd",
        "SOABI": abi,
        "CCSHARED": "",
        "LIBS": "",
        "SYSLIBS": "",
        "SIZEOF_VOID_P": target.cpu.bits // 8,
    }
    threads = {"Py_GIL_DISABLED": 1, "ABIFLAGS": "t"} if python.interpreter.free_threaded else {}
    return {**host.build_settings(), **names, **threads}
