"""Tests this kit's wheel on this machine, and writes results.json. It needs no network, pip or root."""

# This file is a kit's run.py: Python 3.10's standard library only.

from __future__ import annotations

import argparse
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import TYPE_CHECKING, Any

HERE = Path(__file__).resolve().parent

if TYPE_CHECKING or __package__:
    from wheelyard.testing.standalone import commands, hardware, loading, processes
else:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(HERE))
    try:
        import commands
        import hardware
        import loading
        import processes
    except (ImportError, SyntaxError) as damage:
        sys.exit(f"The kit is damaged: {damage}. Copy the whole folder again.")

FORMAT_VERSION = 1

_COPY_AGAIN = "Copy the whole kit again, in a way that changes no bytes."
_INSTALL_SECONDS = 3600
_RUN_PIP = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('pip', run_name='__main__')"
_LOAD_DRIVER = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"


class KitError(Exception):
    """Why the kit cannot be run, in words."""


def read_kit(folder: Path) -> dict[str, Any]:
    try:
        kit = dict(json.loads((folder / "kit.json").read_bytes()))
        if kit["format_version"] > FORMAT_VERSION:
            raise KitError(
                f"kit.json has format version {kit['format_version']}; this run.py reads up to {FORMAT_VERSION}.\n"
                "Use the run.py that came with the kit."
            )
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise KitError(f"Cannot read kit.json: {error}.\n{_COPY_AGAIN}") from error
    return kit


def verify_files(kit: dict[str, Any]) -> None:
    # The wheel is held to the very hash that the results will name.
    for name, expected in {**kit["files"], f"packages/{kit['wheel']}": kit["sha256"]}.items():
        if not (HERE / name).is_file():
            raise KitError(f"The kit lacks {name}.\n{_COPY_AGAIN}")
        digest = hashlib.sha256()
        with (HERE / name).open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
        if digest.hexdigest() != expected:
            raise KitError(f"{name} has changed since the export: its SHA-256 differs.\n{_COPY_AGAIN}")


def fitting_packages(kit: dict[str, Any], machine: dict[str, str | None]) -> list[str]:
    """What to install on this machine and Python, if the kit is for them."""
    try:
        return [f"packages/{kit['wheel']}", *hardware.packages_for(kit, machine)]
    except LookupError as error:
        raise KitError(str(error)) from error


class Environment:
    """A new virtual environment in `scratch`, which knows nothing of the user's Python settings."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        root = scratch / "venv"
        self.folder = scratch / "test"
        self.folder.mkdir()
        windows = sys.platform == "win32"
        if windows:
            # Wine 8 aborts in this function, which newer Pythons' venv calls. Without it, shutil copies by itself.
            vars(sys.modules["_winapi"]).pop("CopyFile2", None)
        venv.create(root, symlinks=not windows)
        self.python = root / ("Scripts/python.exe" if windows else "bin/python")
        with Path(sys.executable).open("rb") as program:
            is_launcher = program.read(2) == b"#!"
        if is_launcher:
            # venv links to the program behind the script, which may not start without it.
            for link in self.python.parent.glob("python*"):
                link.unlink()
                link.symlink_to(sys.executable)
        settings = ("PYTHON", "PIP_", "PYTEST_", "__PYVENV")
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(settings)} | {
            "PATH": os.pathsep.join([str(self.python.parent), os.environ.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(root),
            # This turns off every pip config file, the machine's too.
            "PIP_CONFIG_FILE": os.devnull,
            "PYTHONIOENCODING": "utf-8",
            "CIBUILDWHEEL": "1",
        }

    def run(self, what: str, command: str | list[str], timeout: float) -> None:
        processes.run_step(what, command, cwd=self.folder, env=self.variables, timeout=timeout)

    def isolated_python(self, *arguments: str | Path) -> list[str]:
        return [str(self.python), *loading.PYTHON_OPTIONS, *map(str, arguments)]

    def has_driver(self, name: str) -> bool:
        command = self.isolated_python("-c", _LOAD_DRIVER, name)
        quiet = subprocess.DEVNULL
        return subprocess.call(command, env=self.variables, stdin=quiet, stdout=quiet, stderr=quiet, timeout=300) == 0


def install(environment: Environment, kit: dict[str, Any], packages: list[str]) -> None:
    # A file, as a Windows command line is short.
    listing = environment.scratch / "packages.txt"
    listing.write_text("".join(f"{(HERE / name).as_uri()}\n" for name in packages), encoding="utf-8")
    options = ["--no-index", "--no-deps", "--no-cache-dir", "--no-compile", "--disable-pip-version-check", "--quiet"]
    pip = environment.isolated_python("-c", _RUN_PIP, HERE / kit["pip"], "install", *options, "--requirement", listing)
    environment.run("Installing", pip, _INSTALL_SECONDS)


def load_binaries(environment: Environment, kit: dict[str, Any], results: dict[str, Any]) -> None:
    drivers = {name for binary in kit["binaries"] for name in binary["drivers"]}
    absent = {name for name in drivers if not environment.has_driver(name)}
    results["not_loaded"] = dict(kit["not_loaded"])
    modules, libraries = {}, []
    for binary in kit["binaries"]:
        if lacking := sorted(absent.intersection(binary["drivers"])):
            results["not_loaded"][binary["member"]] = f"it needs a driver ({', '.join(lacking)})"
        elif binary["module"]:
            modules[binary["member"]] = binary["module"]
        else:
            libraries.append(binary["member"])
    plan = loading.write_plan(environment.scratch / "load.json", modules, dict.fromkeys(libraries))
    environment.run("Loading the binaries", environment.isolated_python(loading.__file__, plan), kit["timeout"])
    results["loaded"] = [*modules, *libraries]


def run_command(environment: Environment, kit: dict[str, Any]) -> None:
    # Only files that were verified are copied, and the tests cannot change the kit.
    for name in kit["files"]:
        if name.startswith(("test/", "project/")):
            copy = environment.scratch / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(HERE / name, copy)
            copy.chmod((HERE / name).stat().st_mode | 0o200)
    wheel, project = HERE / "packages" / kit["wheel"], environment.scratch / "project"
    command = commands.fill_test_command(
        kit["command"], wheel=str(wheel), project=str(project), windows=sys.platform == "win32"
    )
    environment.run("The test command", command, kit["timeout"])


def try_kit(kit: dict[str, Any]) -> dict[str, Any]:
    machine = hardware.describe_hardware()
    results: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "wheel": kit["wheel"],
        "sha256": kit["sha256"],
        "passed": False,
        "failure": None,
        "python": platform.python_version(),
        "machine": machine,
        "loaded": [],
        "not_loaded": {},
        "command": None,
    }
    try:
        verify_files(kit)
        packages = fitting_packages(kit, machine)
        with tempfile.TemporaryDirectory(prefix="wheelyard-kit-", ignore_cleanup_errors=True) as scratch:
            environment = Environment(Path(scratch).resolve())
            install(environment, kit, packages)
            load_binaries(environment, kit, results)
            if kit["command"]:
                results["command"] = kit["command"]
                run_command(environment, kit)
    except (KitError, processes.StepError, OSError, subprocess.SubprocessError) as error:
        return results | {"failure": str(error)}
    except KeyboardInterrupt:
        return results | {"failure": "The run was interrupted."}
    return results | {"passed": True}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=HERE / "results.json", help="by default, beside run.py")
    path = parser.parse_args().results
    processes.set_up_this_process()
    try:
        # Opened first: an earlier pass must not outlive this run, and a read-only kit is found out before the work.
        with path.open("w", encoding="utf-8") as file:
            results = try_kit(read_kit(HERE))
            file.write(json.dumps(results, indent=2) + "\n")
    except KitError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(f"Cannot write {path}: {error.strerror}.\nChoose another file with --results.", file=sys.stderr)
        return 2
    if not results["passed"]:
        print(f"FAILED: {results['failure']}", file=sys.stderr)
        return 1
    emulator = results["machine"]["emulator"]
    print(f"Passed{f' under {emulator}' if emulator else ''}. Take {path} back, and run:")
    print(f"  wheelyard test --import {path.name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
