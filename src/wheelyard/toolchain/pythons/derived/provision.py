"""The Python that a job compiles against: conda-forge's, or else one that is derived."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.cache import fingerprint, gather_lacking
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.systems import LINUX, WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, Target, find_target
from wheelyard.toolchain.pythons.derived import linux, windows
from wheelyard.toolchain.pythons.provision import conda_has, provision_host_python, provision_python
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

_CODE = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]


@dataclass(frozen=True, kw_only=True)
class Models:
    # Of the same system. Its pyconfig.h and its settings are the start.
    system: PythonSource
    # Of the same version, for the other headers.
    version: PythonSource
    # If `system` is older: that version for Linux, to tell what has changed since.
    older_linux: PythonSource | None


def provision_headers(workspace: Workspace, target: Target, python: Interpreter) -> PythonSource:
    if conda_has(target, python):
        return provision_python(workspace, target, python)
    home = {LINUX: BUILD_MACHINE, WINDOWS: find_target("windows-amd64")}.get(target.system, target)
    older = replace(python, minor=python.minor - 1)
    return derive(
        workspace, target, python, home, python if home == BUILD_MACHINE or conda_has(home, python) else older
    )


def derive(workspace: Workspace, target: Target, python: Interpreter, home: Target, start: Interpreter) -> PythonSource:
    """From the Python `start` of the target `home`."""
    older_linux = None
    with gather_lacking() as attempt:
        with attempt():
            is_here = home == BUILD_MACHINE
            system = provision_host_python(workspace, start) if is_here else provision_python(workspace, home, start)
            version = system
        if start.minor < python.minor:
            with attempt():
                version = provision_host_python(workspace, python)
            with attempt():
                older_linux = provision_host_python(workspace, replace(version.interpreter, minor=start.minor))
    models = Models(system=system, version=version, older_linux=older_linux)
    origins = [f"{system.interpreter} for {home.name}"]
    origins += [f"{version.interpreter} for {BUILD_MACHINE.name}"] if older_linux else []
    derived = PythonSource(
        interpreter=python,
        full_version=version.full_version,
        prefix=Path(),
        windows=system.windows,
        whole=False,
        derived_from=" and ".join(origins),
        tools={f"python headers ({target.name})": f"{version.full_version}, derived"},
    )

    def fill(prefix: Path) -> None:
        place = replace(derived, prefix=prefix)
        shutil.copytree(version.include if older_linux or not system.windows else system.include, place.include)
        (_fill_for_windows if system.windows else _fill_for_unix)(workspace, target, place, models)

    key = fingerprint(_CODE, [each.prefix.name for each in (system, version, older_linux) if each])
    return replace(derived, prefix=workspace.cached(f"tools/python-{python}-{target.name}-{key}", fill))


def _fill_for_unix(_workspace: Workspace, target: Target, place: PythonSource, models: Models) -> None:
    python, start = place.interpreter, models.system.interpreter
    header, settings = _pyconfig(models.system), models.system.build_settings()
    changes: dict[str, int | None] = dict(linux.macros(target)) if target.system == LINUX else {}
    if models.older_linux:
        # A new HAVE_ is a fact about Linux. The other new macros are choices that hold for every system.
        known = set(re.findall(r"# *(?:define|undef) (\w+)", _pyconfig(models.older_linux) + header))
        for name, value in re.findall(r"(?m)^#define (\w+) (\d+)$", _pyconfig(models.version)):
            if name not in known and "HAVE_" not in name:
                header += f"#define {name} {value}\n"
                settings[name] = int(value)
    changes |= {"Py_GIL_DISABLED": 1} if python.free_threaded else {}
    (place.include / "pyconfig.h").write_text(_with_macros(header, changes), encoding="utf-8")
    settings |= {name: value or 0 for name, value in changes.items() if name in settings}
    renamed = {f"-{start.abi[2:]}-": f"-{python.abi[2:]}-", f"python{start}": f"python{python}"}
    if target.system == LINUX:
        renamed["x86_64-linux-gnu"] = linux.triplet(target, python)
        settings["HOST_GNU_TYPE"] = target.gnu_triple
    for name in ("SOABI", "EXT_SUFFIX", "SO", "MULTIARCH", "LIBRARY", "LDLIBRARY", "INSTSONAME"):
        for old, new_text in renamed.items() if name in settings else ():
            settings[name] = str(settings[name]).replace(old, new_text)
    flags = "t" if python.free_threaded else ""
    settings |= {"VERSION": python.version, "LDVERSION": str(python), "ABIFLAGS": flags}
    settings |= {"ABI_THREAD": flags} if "ABI_THREAD" in settings else {}
    place.standard_library.mkdir(parents=True)
    (place.standard_library / "_sysconfigdata__derived.py").write_text(f"build_time_vars = {settings!a}\n")


def _fill_for_windows(workspace: Workspace, target: Target, place: PythonSource, models: Models) -> None:
    """Its pyconfig.h is written by hand, and serves every CPU."""
    python, start = place.interpreter, models.system
    own, starts = (f"python{each.abi[2:]}" for each in (python, start.interpreter))
    header = _pyconfig(start).replace(f"python3{start.interpreter.minor}", f"python3{python.minor}")
    (place.include / "pyconfig.h").write_text(header, encoding="utf-8")
    exports = windows.exports_of(start.prefix / f"{starts}.dll")
    if models.older_linux:
        exports = windows.newer_exports(exports, linux=models.older_linux, newer_linux=models.version)
    (folder := place.prefix / "libs").mkdir()
    windows.write_import_library(workspace, target, folder / f"{own}.lib", exports)
    for stable in start.prefix.glob("python3t.dll" if python.free_threaded else "python3.dll"):
        windows.write_import_library(workspace, target, folder / f"{stable.stem}.lib", windows.exports_of(stable))


def _pyconfig(python: PythonSource) -> str:
    return (python.include / "pyconfig.h").read_text(encoding="utf-8")


def _with_macros(header: str, values: Mapping[str, int | None]) -> str:
    """Only those that this version knows of. Apple's universal builds have a line of their own, which stays."""

    def line(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name not in values:
            return match[0]
        return f"/* #undef {name} */" if values[name] is None else f"#define {name} {values[name]}"

    return re.sub(r"(?m)^(?:#define (\w+) .*|/\* # *undef (\w+) \*/)$", line, header)
