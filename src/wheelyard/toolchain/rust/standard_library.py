"""Building Rust's standard library from its sources, for a target that conda-forge has none for."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.files import write_script
from wheelyard.platforms.systems import MUSL
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.process import quote_command
from wheelyard.toolchain.compilers.gcc.installed import install_gcc
from wheelyard.toolchain.host import neutral_environment
from wheelyard.workspace import Workspace

# What the user has set for a project must not reach what all projects share.
_THE_USERS = ("RUST", "CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_TARGET_", "CARGO_ENCODED_")
_MANIFEST = '[package]\nname = "empty"\nversion = "0.0.0"\nedition = "2021"\n[lib]\npath = "lib.rs"\n[workspace]\n'


def target_flags(target: Target) -> list[str]:
    """By default rustc links musl into its output, and so can make no module."""
    return ["-Ctarget-feature=-crt-static"] if target.libc == MUSL else []


def users_config() -> list[str]:
    """It may name a mirror of the registry."""
    config = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml")
    return [f"--config={config}"] if config.is_file() else []


def build_standard_library(workspace: Workspace, target: Target, rust: Path, sources: Path) -> Path:
    """A sysroot. `rust` and `sources` are the prefixes of the compiler and of the library's sources."""

    def fill(sysroot: Path) -> None:
        workspace.say(f"building Rust's standard library for {target.name}, once")
        folder = workspace.folder("standard-library")
        # Cargo looks for the sources in the compiler's own sysroot.
        joined = workspace.folder("standard-library/sysroot/lib/rustlib")
        (joined / "src").symlink_to(sources / "lib/rustlib/src")
        (joined / BUILD_MACHINE.rust_triple).symlink_to(rust / "lib/rustlib" / BUILD_MACHINE.rust_triple)
        rustc: list[str | Path] = [
            rust / "bin/rustc",
            f"--sysroot={folder}/sysroot",
            f"--remap-path-prefix={workspace.cache.root}=cache",
        ]
        rustc.append(f"--remap-path-prefix={folder}/sysroot/lib/rustlib/src/rust=/rustc")
        rustc += [f"-Clinker={install_gcc(workspace, BUILD_MACHINE).program('gcc')}"]
        write_script(folder / "rustc", f'exec {quote_command(rustc)} "$@"')
        (folder / "Cargo.toml").write_text(_MANIFEST, encoding="utf-8")
        (folder / "lib.rs").touch()
        env = {name: value for name, value in neutral_environment().items() if not name.startswith(_THE_USERS)}
        env |= {"RUSTC": str(folder / "rustc"), "CARGO_HOME": str(workspace.cache.folder("cargo"))}
        # A project's link-time optimisation reads the library's bitcode.
        env |= {"RUSTC_BOOTSTRAP": "1", "RUSTFLAGS": " ".join(["-Cembed-bitcode=yes", *target_flags(target)])}
        build = ["build", "--release", "-Zbuild-std=std,panic_abort", f"--target={target.rust_triple}"]
        workspace.run([rust / "bin/cargo", *users_config(), *build, "--target-dir=made"], env=env, cwd=folder)
        libraries = sysroot / "lib/rustlib" / target.rust_triple / "lib"
        libraries.mkdir(parents=True)
        for path in folder.glob(f"made/{target.rust_triple}/release/**/lib*-*.r[lm]*"):
            if not path.name.startswith("libempty-"):
                shutil.copy(path, libraries)
        shutil.rmtree(folder)

    name = f"tools/rust-std-{target.name}-{fingerprint(rust.name, sources.name)}"
    return workspace.downloaded(name, f"Rust's standard library for {target.name}", fill)
