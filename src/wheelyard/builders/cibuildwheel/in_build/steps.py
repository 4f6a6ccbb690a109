"""Runs inside cibuildwheel's build, on the target's Python, so it needs only the standard library of Python 3.10.

`python steps.py dependencies` and `python steps.py test WHEEL` do what request.json, beside it, asks. They answer in
marked lines of output: nothing else but the wheel leaves a container.
"""

from __future__ import annotations

import base64
import json
import os
import platform
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from wheelyard.deps.conan.standalone import conan_calls
    from wheelyard.testing.standalone import commands, loading, processes
else:
    import commands
    import conan_calls
    import loading
    import processes

MARK = "wheelyard-answer: "
_HERE = Path(__file__).resolve().parent
# ELF, PE, and Mach-O for one CPU or several.
_MAGIC = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_MODULE_HOOKS = ("PyInit_", "PyModExport_")


def answer(**facts: object) -> None:
    print(f"\n{MARK}{json.dumps(facts)}", flush=True)


def install_dependencies(request: dict[str, Any]) -> None:
    """Conan builds with the compiler that it finds. Headers and libraries are gathered in one folder each."""
    answer(step="dependencies")
    program = request["conan"] or _find_conan(request["conan_requirement"])
    home, generators = _HERE / "conan-home", _HERE / "generators"
    home.mkdir()
    generators.mkdir()

    def conan(arguments: Sequence[str | Path], folder: Path) -> None:
        env = os.environ | {"CONAN_HOME": str(home)}
        processes.run_step(f"conan {arguments[0]}", [*program, *arguments], cwd=folder, env=env)

    conan_calls.set_up_home(conan, home, sorted(_HERE.glob("recipes/*")))
    conan(["profile", "detect"], home)
    project = _HERE.parent / request["package"]
    conan_calls.add_remotes(conan, request["remotes"], project)
    conan_calls.install(conan, request["install_arguments"], generators, cwd=project)
    answer(packages=[_gather(package) for package in conan_calls.installed_packages(generators)])
    answer(step="build")


def _find_conan(requirement: str) -> list[str]:
    if found := shutil.which("conan"):
        return [found]
    # Apart from the build's own packages. The environment has no pip of its own, and recipes may call one.
    folder = _HERE / "conan-environment"
    python = str(folder / "bin/python")
    run = partial(processes.run_step, "Installing Conan", cwd=_HERE)
    run([sys.executable, "-m", "venv", "--without-pip", folder])
    run([sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "pip", requirement])
    return [python, "-m", "conans.conan"]


def _gather(package: conan_calls.Package) -> dict[str, object]:
    # DLLs live with the programs.
    libraries = package["libdirs"] + (package["bindirs"] if sys.platform == "win32" else [])
    for name, folders in {"include": package["includedirs"], "lib": libraries}.items():
        for folder in filter(Path.is_dir, map(Path, dict.fromkeys(folders))):
            shutil.copytree(folder, _HERE / name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    licenses = Path(package["folder"], "licenses")
    texts = {
        path.relative_to(licenses).as_posix(): base64.b64encode(zlib.compress(path.read_bytes())).decode()
        for path in filter(Path.is_file, licenses.rglob("*"))
    }
    names = [path.name for folder in libraries for path in Path(folder).glob("*")]
    return {**package, "texts": texts, "library_names": names}


def test(request: dict[str, Any], wheel: Path) -> None:
    # Away from the sources, whose config pytest would find by looking upwards.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run = partial(processes.run_step, cwd=Path(folder), timeout=request["timeout"])
        answer(step="load")
        modules, libraries = guess_binaries(wheel)
        plan, errors = loading.write_plan(_HERE / "load.json", modules, libraries), _HERE / "load-errors.json"
        run("Loading the binaries", [sys.executable, *loading.PYTHON_OPTIONS, loading.__file__, plan, errors])
        answer(tried=modules | libraries, load_errors=json.loads(errors.read_bytes()), step="test")
        if request["command"]:
            project = _HERE.parent / request["package"]
            commands.copy_test_sources(project, request["sources"], Path(folder))
            command = commands.fill_test_command(
                request["command"], wheel=str(wheel), project=str(project), windows=sys.platform == "win32"
            )
            run("The test command", command)
    answer(python=platform.python_version())


def guess_binaries(wheel: Path) -> tuple[dict[str, str], dict[str, None]]:
    """All that looks like a module or a library. wheelyard, which can read them, decides afterwards what each was."""
    modules: dict[str, str] = {}
    libraries: dict[str, None] = {}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                if not stream.read(4).startswith(_MAGIC):
                    continue
            if name := loading.module_name(member, partial(_names_a_hook, archive, member)):
                modules[member] = name
            else:
                libraries[member] = None
    return modules, libraries


def _names_a_hook(archive: zipfile.ZipFile, member: str, module: str) -> bool:
    # Mach-O keeps its symbols in a tree, but a module's string table has the whole name too.
    content = archive.read(member)
    return any(f"{hook}{module}\0".encode() in content for hook in _MODULE_HOOKS)


def main() -> None:
    request = json.loads((_HERE / "request.json").read_bytes())
    processes.set_up_this_process()
    try:
        if sys.argv[1] == "dependencies":
            install_dependencies(request)
        else:
            test(request, Path(sys.argv[2]).resolve())
    except processes.StepError as error:
        # Its output is in the log already.
        sys.exit(str(error).partition("\n")[0])


if __name__ == "__main__":
    main()
