"""Fetching rustc, Cargo and a target's standard library."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint, gather_lacking
from wheelyard.cache.store import remove_tree
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.platforms.targets import BUILD_MACHINE, MAIN_TARGETS, TARGETS, Target
from wheelyard.toolchain.fetch import conda
from wheelyard.toolchain.rust.standard_library import build_standard_library
from wheelyard.workspace import Workspace

# The one version that conda-forge has for every target.
DEFAULT_VERSION = "1.93.1"


def _specs(target: Target | None, version: str) -> tuple[str, ...]:
    """Of the compiler, or of a target's library. Where conda-forge has none, they are of its sources."""
    if target and target not in MAIN_TARGETS:
        return (f"rust-src {version}.*",)
    if target:
        return (f"rust-std-{target.rust_triple} {version}.*",)
    return f"rust {version}.*", "libzlib 1.*", "libgcc 14.3.*", *_specs(BUILD_MACHINE, version)


def _environment(target: Target | None) -> str:
    return f"rust-std-{target.name}" if target in MAIN_TARGETS and target else "rust-src" if target else "rust"


CONDA_ENVIRONMENTS = {
    _environment(each): [conda.Wanted("linux-64", _specs(each, DEFAULT_VERSION), alone=True)]
    for each in (None, *(target for target in TARGETS if target != BUILD_MACHINE))
}


@dataclass(frozen=True, kw_only=True)
class Rust:
    cargo: Path
    rustc: Path
    # With the target's library, where rustc's own has none.
    sysroot: Path | None
    version: str


def provision_rust(workspace: Workspace, target: Target, asked: str | None) -> Rust:
    if asked == "own":
        return _own(workspace, target)
    library = None
    with gather_lacking() as attempt:
        with attempt():
            prefix = _fetch(workspace, None, asked)
        if target != BUILD_MACHINE:
            with attempt():
                library = _fetch(workspace, target, asked)
    version = conda.installed_package(prefix, "rust").version
    if library and target not in MAIN_TARGETS:
        library = build_standard_library(workspace, target, prefix, library)
    sysroot = (
        next((each for each in (library, library / "Library") if (each / "lib/rustlib").is_dir()), None)
        if library
        else None
    )
    return Rust(cargo=prefix / "bin/cargo", rustc=prefix / "bin/rustc", sysroot=sysroot, version=version)


def _fetch(workspace: Workspace, target: Target | None, version: str | None) -> Path:
    what = f"Rust {version or DEFAULT_VERSION}" + (f" for {target.name}" if target else "")

    def finish(prefix: Path) -> None:
        if (prefix / "share/doc").is_dir():
            remove_tree(prefix / "share/doc")

    if version in (None, DEFAULT_VERSION):
        return conda.provision_environment(workspace, _environment(target), subdir="linux-64", what=what, finish=finish)
    try:
        pins = conda.solve(workspace, _specs(target, str(version)), subdir="linux-64", what=what)
    except conda.UnsolvableError as error:
        error.mend = 'Name another version, or install it with rustup and set rust = "own".'
        raise
    name = f"conda/{_environment(target)}-{fingerprint(pins)[:8]}"

    def fill(prefix: Path) -> None:
        conda.install_pins(
            workspace, pins, prefix, subdir="linux-64", what=what, final=str(workspace.cache.root / name)
        )
        finish(prefix)

    return workspace.downloaded(name, what, fill)


def _own(workspace: Workspace, target: Target) -> Rust:
    if not (found := shutil.which("rustc")):
        raise MissingPrerequisiteError('rust = "own", and there is no rustc on PATH.', "Install it, or name a version.")
    # Past rustup, which would fetch whatever a project's rust-toolchain.toml names.
    root = Path(workspace.run([found, "--print", "sysroot"], cwd=workspace.root).strip())
    if not (root / "lib/rustlib" / target.rust_triple).is_dir():
        raise MissingPrerequisiteError(
            f"Your Rust has no standard library for {target.name}.", f"Run: rustup target add {target.rust_triple}"
        )
    cargo = root / "bin/cargo" if (root / "bin/cargo").exists() else Path(shutil.which("cargo") or "cargo")
    version = workspace.run([root / "bin/rustc", "--version"]).split()[1]
    return Rust(cargo=cargo, rustc=root / "bin/rustc", sysroot=None, version=version)
