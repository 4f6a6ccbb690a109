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
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from wheelyard.testing.standalone import trial_runner
else:
    import trial_runner

MARK = "wheelyard-answer: "
_HERE = Path(__file__).resolve().parent
# ELF, PE, and Mach-O for one CPU or several.
_MAGIC = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


def answer(**facts: object) -> None:
    print(f"\n{MARK}{json.dumps(facts)}", flush=True)


def install_dependencies(request: dict[str, Any]) -> None:
    """Conan builds with the compiler that it finds. Headers and libraries are gathered in one folder each."""
    answer(step="dependencies")
    conan, home = request["conan"] or _find_conan(request["conan_requirement"]), _HERE / "conan-home"
    home.mkdir()
    (home / "remotes.json").write_text('{"remotes": []}')
    (home / "global.conf").write_text("core:non_interactive=True\n")
    commands = [
        ["profile", "detect"],
        *(["remote", "add", name, location] for name, location in request["remotes"].items()),
        *(["export", "--no-remote", recipe] for recipe in sorted(_HERE.glob("recipes/*"))),
        [
            *("install", "--build=missing", *request["install_arguments"]),
            *("--generator=CMakeDeps", "--generator=PkgConfigDeps", "--output-folder", _HERE / "generators"),
            *("--format=json", "--out-file", _HERE / "graph.json"),
        ],
    ]
    for command in commands:
        _run([*conan, *command], env=os.environ | {"CONAN_HOME": str(home)}, cwd=_HERE.parent / request["package"])
    nodes = json.loads((_HERE / "graph.json").read_text(encoding="utf-8"))["graph"]["nodes"].values()
    answer(packages=[_gather(node) for node in nodes if node["context"] == "host" and node["package_folder"]])
    answer(step="build")


def _find_conan(requirement: str) -> list[str]:
    if found := shutil.which("conan"):
        return [found]
    # Apart from the build's own packages. The environment has no pip of its own, and recipes may call one.
    python = str(_HERE / "conan-environment/bin/python")
    _run([sys.executable, "-m", "venv", "--without-pip", _HERE / "conan-environment"])
    _run([sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "pip", requirement])
    return [python, "-m", "conans.conan"]


def _gather(node: dict[str, Any]) -> dict[str, object]:
    # DLLs live with the programs.
    kinds = {"includedirs": "include", "libdirs": "lib", **({"bindirs": "lib"} if sys.platform == "win32" else {})}
    for kind, name in kinds.items():
        for folder in {Path(folder) for part in node["cpp_info"].values() for folder in part[kind] or ()}:
            if folder.is_dir():
                shutil.copytree(folder, _HERE / name, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    licenses = Path(node["package_folder"], "licenses")
    texts = {
        path.relative_to(licenses).as_posix(): base64.b64encode(zlib.compress(path.read_bytes())).decode()
        for path in filter(Path.is_file, licenses.rglob("*"))
    }
    return {key: node[key] for key in ("name", "version", "rrev", "license")} | {"texts": texts}


def test(request: dict[str, Any], wheel: Path) -> None:
    answer(step="load")
    _run([sys.executable, "-Xfaulthandler", "-Xutf8", __file__, "load", wheel], timeout=request["timeout"])
    answer(step="test")
    if request["command"]:
        project = _HERE.parent / request["package"]
        places = {"wheel": str(wheel), "project": str(project), "package": str(project)}
        command = trial_runner.fill_placeholders(request["command"], places, sys.platform == "win32")
        # Away from the sources, whose config a test runner would find by looking upwards.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            for name in request["sources"]:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                if (project / name).is_dir():
                    shutil.copytree(project / name, folder / name, dirs_exist_ok=True)
                else:
                    shutil.copy(project / name, folder / name)
            _run(command, shell=True, cwd=folder, timeout=request["timeout"])
    answer(python=platform.python_version())


def load(wheel: Path) -> None:
    """Try all that looks like a binary. wheelyard, which can read them, decides afterwards which had to load."""
    outcomes: dict[str, str | None] = {}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                if not stream.read(4).startswith(_MAGIC):
                    continue
            path, module = _locate(member)
            try:
                if module:
                    trial_runner.load_binaries({member: module}, {})
                else:
                    trial_runner.load_binaries({}, {member: str(path)})
                outcomes[member] = None
            except (Exception, SystemExit) as error:
                outcomes[member] = f"{type(error).__name__}: {error}"
    answer(load_errors=outcomes)


def _locate(member: str) -> tuple[Path, str | None]:
    """Where the member is installed, and its name if it is an extension module."""
    scheme, parts = "platlib", member.split("/")
    if parts[0].endswith(".data"):
        scheme, parts = parts[1], parts[2:]
    path = Path(sysconfig.get_path("include" if scheme == "headers" else scheme), *parts)
    stem = parts[-1].partition(".")[0]
    names = parts[:-1] if stem == "__init__" else [*parts[:-1], stem]
    if scheme not in ("platlib", "purelib") or not names or any("." in name for name in names):
        return path, None
    # Mach-O keeps its symbols in a tree, but a module's string table has the whole name too.
    return path, ".".join(names) if f"PyInit_{names[-1]}\0".encode() in path.read_bytes() else None


def _run(command: Any, **options: Any) -> None:
    shown = command if isinstance(command, str) else " ".join(map(str, command))
    try:
        status = subprocess.run(command, check=False, stdin=subprocess.DEVNULL, **options).returncode
    except subprocess.TimeoutExpired as error:
        sys.exit(f"`{shown}` was stopped after {error.timeout:g} s.")
    if status:
        sys.exit(f"`{shown}` " + (f"died of signal {-status}." if status < 0 else f"ended with exit status {status}."))


def main() -> None:
    request = json.loads((_HERE / "request.json").read_text(encoding="utf-8"))
    if sys.argv[1] == "dependencies":
        install_dependencies(request)
    elif sys.argv[1] == "test":
        test(request, Path(sys.argv[2]))
    else:
        load(Path(sys.argv[2]))


if __name__ == "__main__":
    main()
