"""What a bundle's install.py does. It carries this module, and all that it imports, to Python 3.10 or later."""

from __future__ import annotations

import argparse
import io
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

from wheelyard.deploy.bundle.standalone.fit import check_gpus, check_python, needs_gpus
from wheelyard.deploy.bundle.standalone.moves import changing
from wheelyard.deploy.bundle.standalone.new_environment import is_unfinished, new_venv, sweep
from wheelyard.deploy.bundle.standalone.plan import is_installed, outgoing, stage_wheel
from wheelyard.deploy.bundle.standalone.record import BundleRecord, InstallError, read_record, verify_wheels
from wheelyard.deploy.bundle.standalone.update import apply_update, with_base
from wheelyard.deploy.probe.standalone.main import probe

_VENV_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
_USE_VENV = "Pass --venv DIR to install into a virtual environment."


def main(script: str) -> int:
    parser = argparse.ArgumentParser(
        description="Check this bundle, and install its wheels. It needs no network or pip."
    )
    parser.add_argument("--venv", metavar="DIR", type=Path, help="install into this environment, made if need be")
    parser.add_argument(
        "--onto", metavar="DIR", type=Path, help="for an update: the old bundle, which it brings up to date"
    )
    parser.add_argument("--check", action="store_true", help="check the files and the machine, and change nothing")
    parser.add_argument("--skip-gpu-check", action="store_true", help="install though the GPUs or driver do not fit")
    parser.add_argument(
        "--break-system-packages", action="store_true", help="install into a Python that the system manages"
    )
    options = parser.parse_args()
    options.onto = options.onto and options.onto.expanduser()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(Path(script), options)
    except InstallError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.status
    except OSError as error:
        place = f" ({error.filename2 or error.filename})" if error.filename else ""
        mend = "Check that the folder is writable, has room and is not in use, or pass --venv with another."
        print(f"error: {error.strerror or error}{place}.\n{mend}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


def _run(script: Path, options: argparse.Namespace) -> int:
    venv = Path(os.path.normpath(options.venv.expanduser().absolute())) if options.venv else None
    if venv and not options.check:
        sweep(venv)
    if venv and (venv / "pyvenv.cfg").is_file():
        if not venv.samefile(sys.prefix):
            return _hand_over(script, venv, options)
        venv = None
    elif venv and venv.exists() and (not venv.is_dir() or (any(venv.iterdir()) and not is_unfinished(venv))):
        raise InstallError(f"{venv} exists, and is not a virtual environment.", "Give --venv a new folder.", status=2)
    bundle = read_record(script.parent)
    check_python(bundle, probe(with_gpus=False))
    if not venv and not options.check and not options.break_system_packages:
        _refuse_managed_python()
    if options.onto and not options.check:
        bundle = apply_update(bundle, script.parent, options.onto, lambda whole: _check(whole, options))
    else:
        _check(with_base(bundle, options.onto), options)
    if options.check:
        print("The bundle is whole, and fits this machine" + (", its GPUs aside." if options.skip_gpu_check else "."))
    elif venv:
        with new_venv(venv) as staged:
            _install(bundle, _folders(staged), venv / _VENV_PYTHON)
        print(f"Installed into {venv / _VENV_PYTHON}")
    else:
        _install(bundle, _folders(None), Path(sys.executable))
        print(f"Installed into {Path(sys.executable)}")
    return 0


def _check(bundle: BundleRecord, options: argparse.Namespace) -> None:
    verify_wheels(bundle)
    if needs_gpus(bundle) and not options.skip_gpu_check:
        check_gpus(bundle, probe())


def _hand_over(script: Path, venv: Path, options: argparse.Namespace) -> int:
    """An environment that exists may have another Python, and that is the one to check."""
    flags = ["--check"] * options.check + ["--skip-gpu-check"] * options.skip_gpu_check
    flags += [f"--onto={options.onto}"] if options.onto else []
    command = [str(venv / _VENV_PYTHON), "-I", str(script), *flags]
    try:
        with subprocess.Popen(command) as child:
            signal.signal(signal.SIGTERM, lambda *_: child.terminate())
            # Ctrl-C reaches the child too, which needs time to undo its work.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        return child.returncode
    except OSError as error:
        raise InstallError(
            f"Cannot run {command[0]}: {error.strerror}.", "Give --venv a new folder.", status=2
        ) from error


def _refuse_managed_python() -> None:
    if sys.prefix == sys.base_prefix and Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").is_file():
        raise InstallError(f"The system manages the packages of {sys.executable} (EXTERNALLY-MANAGED).", _USE_VENV)


def _folders(staged: Path | None) -> dict[str, Path]:
    if staged:
        scheme = "venv" if "venv" in sysconfig.get_scheme_names() else "nt" if os.name == "nt" else "posix_prefix"
        paths = sysconfig.get_paths(scheme, vars={"base": str(staged), "platbase": str(staged)})
    else:
        paths = sysconfig.get_paths()
    folders = {name: Path(paths[name]) for name in ("purelib", "platlib", "scripts", "data")}
    in_venv = staged or sys.prefix != sys.base_prefix
    own_headers = folders["data"] / "include" / "site" / f"python{sysconfig.get_python_version()}"
    folders["headers"] = own_headers if in_venv else Path(paths["include"])
    # lib64 is often a link to lib, and one file must have one name.
    return {name: folder.resolve() for name, folder in folders.items()}


def _install(bundle: BundleRecord, folders: dict[str, Path], python: Path) -> None:
    with changing(folders["purelib"], list(folders.values())) as changes:
        # The environment decides, as it may have missed an earlier update.
        unchanged = (wheel for wheel in bundle.wheels if wheel.identity in (bundle.base or ()))
        kept = {wheel.project for wheel in unchanged if is_installed(wheel, folders)}
        parts, old_files = outgoing({wheel.project for wheel in bundle.wheels}, folders, kept)
        for wheel in (wheel for wheel in bundle.wheels if wheel.project not in kept):
            print(f"Unpacking {wheel.path.name}", file=sys.stderr)
            stage_wheel(wheel, changes, folders, python)
        changes.apply(old_files)
    if parts:
        print(f"Removed: {', '.join(parts)}")
