"""Environments from conda-forge, pinned package by package in conda_pins.toml."""

from __future__ import annotations

import functools
import json
import os
import shutil
import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.toolchain.fetch.downloads import download
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace

PINS_FILE = Path(__file__).with_name("conda_pins.toml")
_RECORDS = ".records"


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
        packages = prefix / ".packages"
        packages.mkdir()
        request = packages / "request.json"
        request.write_text(
            json.dumps(
                {
                    "channel": os.environ.get("WHEELYARD_CONDA_CHANNEL") or "conda-forge",
                    "subdir": subdir,
                    "packages": pinned_environments()[environment],
                    "package_cache": str(packages),
                    "prefix": str(prefix),
                    "final_prefix": str(workspace.cache.root / cache_name(environment)),
                }
            )
        )
        download(
            workspace,
            what,
            [sys.executable, "-P", Path(__file__).with_name("conda_install.py"), request],
            mend="Check the network, or set WHEELYARD_CONDA_CHANNEL to a mirror of conda-forge.",
        )
        _keep_records(packages, prefix / _RECORDS)
        shutil.rmtree(packages)
        finish(prefix)

    return workspace.downloaded(cache_name(environment), what, fill)


def installed_package(prefix: Path, name: str, *library_folders: Path) -> NativePackage:
    """One package of an environment, with its licence."""
    record = json.loads((prefix / _RECORDS / name / "index.json").read_bytes())
    return NativePackage(
        origin="conda",
        name=name,
        version=record["version"],
        qualifiers={"build": record["build"], "channel": "conda-forge", "subdir": record["subdir"]},
        reference=f"{name}={record['version']}={record['build']}",
        licenses=(record["license"],),
        prefix=prefix / _RECORDS / name,
        library_folders=library_folders,
    )


def package_with(prefix: Path, file: Path) -> NativePackage:
    """The one that installed this file."""
    wanted = json.dumps(str(file.resolve().relative_to(prefix.resolve()))).encode()
    record = next(path for path in sorted(prefix.glob("conda-meta/*.json")) if wanted in path.read_bytes())
    return installed_package(prefix, record.stem.rsplit("-", 2)[0])


def license_files(prefix: Path, name: str) -> list[Path]:
    """Those with this name, of all the environment's packages."""
    return sorted(prefix.glob(f"{_RECORDS}/*/licenses/{name}"))


def _keep_records(packages: Path, records: Path) -> None:
    for index in packages.glob("*/info/index.json"):
        folder = records / json.loads(index.read_bytes())["name"]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(index, folder)
        if index.with_name("licenses").is_dir():
            shutil.copytree(index.with_name("licenses"), folder / "licenses", dirs_exist_ok=True)
