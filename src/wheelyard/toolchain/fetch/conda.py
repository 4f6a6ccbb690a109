"""Environments from conda-forge, pinned package by package in conda_pins.toml."""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.errors import CheckFailedError, MissingPrerequisiteError
from wheelyard.process import Command
from wheelyard.toolchain.fetch.downloads import download
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace

PINS_FILE = Path(__file__).with_name("conda_pins.toml")
RECORDS = ".records"
_MEND = "Check the network, or set WHEELYARD_CONDA_CHANNEL to a mirror of conda-forge."


class UnsolvableError(CheckFailedError):
    pass


@dataclass(frozen=True)
class Wanted:
    """What tools/pin_conda.py pins. A module's `CONDA_ENVIRONMENTS` has a list of these for each environment."""

    subdir: str
    specs: tuple[str, ...]
    # Without the packages that they depend on.
    alone: bool = False


@functools.cache
def pinned_environments() -> dict[str, dict[str, str]]:
    """For each environment, the SHA-256 of each `SUBDIR/FILE`."""
    return tomllib.loads(PINS_FILE.read_text())


def cache_name(environment: str) -> str:
    return f"conda/{environment}-{fingerprint(pinned_environments()[environment])[:8]}"


def pinned_version(environment: str, package: str) -> str:
    files = (Path(file).name.rsplit("-", 2) for file in pinned_environments()[environment])
    return next(version for name, version, _build in files if name == package)


def provision_environment(
    workspace: Workspace,
    environment: str,
    *,
    subdir: str,
    what: str,
    finish: Callable[[Path], None] = lambda prefix: None,
) -> Path:
    """The environment's prefix. `finish` may add to it before it gets its name."""

    def fill(prefix: Path) -> None:
        final = str(workspace.cache.root / cache_name(environment))
        install_pins(workspace, pinned_environments()[environment], prefix, subdir=subdir, what=what, final=final)
        finish(prefix)

    return workspace.downloaded(cache_name(environment), what, fill)


def install_pins(
    workspace: Workspace, pins: Mapping[str, str], prefix: Path, *, subdir: str, what: str, final: str
) -> None:
    """`final` is the prefix that is written into the files that name theirs."""
    packages = prefix / ".packages"
    packages.mkdir()
    request = packages / "request.json"
    places = {"package_cache": str(packages), "prefix": str(prefix), "final_prefix": final}
    request.write_text(json.dumps({"channel": _channel(), "subdir": subdir, "packages": pins, **places}))
    download(workspace, what, [sys.executable, "-P", Path(__file__).with_name("conda_install.py"), request], mend=_MEND)
    _keep_records(packages, prefix / RECORDS)
    shutil.rmtree(packages)


def solve(
    workspace: Workspace,
    specs: Sequence[str],
    *,
    subdir: str,
    what: str,
    machine: Mapping[str, str] | None = None,
    avoid: Sequence[str] = (),
    anew: bool = False,
) -> dict[str, str]:
    """Pins for what a project asks for. The cache keeps the answer.

    With no `machine`, dependencies are left out. The packages in `avoid` are taken only if no answer does without.
    """
    request = {"subdir": subdir, "specs": specs, "machine": machine, "alone": machine is None, "avoid": avoid}
    name = f"choices/{fingerprint(request, _channel())}"

    def fill(folder: Path) -> None:
        text = json.dumps({**request, "cache": str(workspace.cache.folder("repodata"))})
        command: Command = [
            sys.executable,
            "-P",
            Path(__file__).with_name("conda_solve.py"),
            text,
            folder / "pins.json",
        ]
        try:
            download(workspace, f"the versions of {what}", command, mend=_MEND)
        except MissingPrerequisiteError as error:
            if unsolvable := re.search(r"(?s)(?:Solver|InvalidMatchSpec)Error: (.*)", error.cause):
                raise UnsolvableError(f"conda-forge has no {what}:\n  {unsolvable[1]}") from error
            raise

    if anew and not workspace.cache.offline:
        workspace.cache.discard(name)
    pins: dict[str, str] = json.loads((workspace.downloaded(name, what, fill) / "pins.json").read_bytes())
    return pins


def package_name(file: str) -> str:
    return Path(file).name.rsplit("-", 2)[0]


def _channel() -> str:
    return os.environ.get("WHEELYARD_CONDA_CHANNEL") or "conda-forge"


def installed_package(prefix: Path, name: str, *library_folders: Path) -> NativePackage:
    """One package of an environment, with its licence."""
    record = json.loads((prefix / RECORDS / name / "index.json").read_bytes())
    return NativePackage(
        origin="conda",
        name=name,
        version=record["version"],
        qualifiers={"build": record["build"], "channel": "conda-forge", "subdir": record["subdir"]},
        reference=f"{name}={record['version']}={record['build']}",
        licenses=tuple(filter(None, [record.get("license")])),
        prefix=prefix / RECORDS / name,
        library_folders=library_folders,
    )


def package_with(prefix: Path, file: Path) -> NativePackage:
    """The one that installed this file."""
    wanted = json.dumps(str(file.resolve().relative_to(prefix.resolve()))).encode()
    record = next(path for path in sorted(prefix.glob("conda-meta/*.json")) if wanted in path.read_bytes())
    return installed_package(prefix, record.stem.rsplit("-", 2)[0])


def license_files(prefix: Path, name: str) -> list[Path]:
    """Those with this name, of all the environment's packages."""
    return sorted(prefix.glob(f"{RECORDS}/*/licenses/{name}"))


def _keep_records(packages: Path, records: Path) -> None:
    for index in packages.glob("*/info/index.json"):
        folder = records / json.loads(index.read_bytes())["name"]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(index, folder)
        if index.with_name("licenses").is_dir():
            shutil.copytree(index.with_name("licenses"), folder / "licenses", dirs_exist_ok=True)
