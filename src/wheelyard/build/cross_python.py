"""Making the build machine's Python answer a backend's questions as the target's would."""

from __future__ import annotations

import runpy
from pathlib import Path

from wheelyard.process import quote_command
from wheelyard.toolchain.cross import CrossToolchain, folder_pairs
from wheelyard.toolchain.pythons import TargetPython
from wheelyard.workspace import Workspace

_MODULE = "_sysconfigdata_wheelyard"


def extension_environment(
    workspace: Workspace, toolchain: CrossToolchain, *, host: TargetPython, python: TargetPython
) -> dict[str, str]:
    """The variables with which a backend that runs on `host` compiles extension modules for `python`."""
    cc, cxx = toolchain.program("cc").name, toolchain.program("c++").name
    link = toolchain.target.module_link_flags
    flags = "-DNDEBUG -O3 -fwrapv"
    # Under the old policy, FindPython gives a cross build's modules a bare `.so` suffix.
    cmake = ["-DCMAKE_POLICY_DEFAULT_CMP0190=NEW"]
    if python.windows:
        # pyconfig.h defines the first, and links the second, only for Microsoft's compiler.
        flags += " -DMS_WIN64"
        library = python.prefix / f"libs/python{python.version.replace('.', '')}.lib"
        link += " " + quote_command([library])
        for package in ("Python", "Python3"):
            cmake += [f"-D{package}_LIBRARY={library}", f"-D{package}_INCLUDE_DIR={python.include}"]
    settings = {
        **(_windows_settings(host, python) if python.windows else _build_settings(python.standard_library)),
        "CC": cc,
        "CXX": cxx,
        "AR": toolchain.program("ar").name,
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
    }
    folder = workspace.folder("sysconfig")
    (folder / f"{_MODULE}.py").write_text(f"build_time_vars = {settings!a}\n")
    return {
        "PYTHONPATH": str(folder),
        "_PYTHON_SYSCONFIGDATA_NAME": _MODULE,
        "SETUPTOOLS_EXT_SUFFIX": str(settings["EXT_SUFFIX"]),
        "CMAKE_ARGS": quote_command(cmake),
        # Backends also derive the headers' folder from the running interpreter's.
        "WHEELYARD_SWAP_FOLDERS": folder_pairs({host.include: python.include}),
    }


def _windows_settings(host: TargetPython, python: TargetPython) -> dict[str, object]:
    """Windows keeps no build settings, and the backend needs POSIX ones to drive a POSIX-style compiler."""
    abi = f"cp{python.version.replace('.', '')}-win_amd64"
    return {**_build_settings(host.standard_library), "EXT_SUFFIX": f".{abi}.pyd", "SOABI": abi, "CCSHARED": ""}


def _build_settings(standard_library: Path) -> dict[str, object]:
    module = min(standard_library.glob("_sysconfigdata__*.py"))
    return dict(runpy.run_path(str(module))["build_time_vars"])
