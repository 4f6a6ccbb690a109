"""CPython for a target: its headers and settings to build against, and its program to test with."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.config import PYTHON_VERSIONS, RUNNING_PYTHON
from wheelyard.errors import CannotRunError
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.toolchain.fetch import conda, debian
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class TargetPython:
    version: str
    full_version: str
    prefix: Path
    # The tree with the target's C library, for an emulator.
    sysroot: Path | None = None
    windows: bool = False

    @property
    def executable(self) -> Path:
        return self.prefix / ("python.exe" if self.windows else f"bin/python{self.version}")

    @property
    def include(self) -> Path:
        return self.prefix / ("include" if self.windows else f"include/python{self.version}")

    @property
    def standard_library(self) -> Path:
        return self.prefix / ("Lib" if self.windows else f"lib/python{self.version}")


def conda_environment_name(target: Target, version: str) -> str:
    return f"python-{version}-{target.conda_subdir}"


def pinned_versions(target: Target) -> list[str]:
    return [v for v in PYTHON_VERSIONS if conda_environment_name(target, v) in conda.pinned_environments()]


def debian_entry(target: Target) -> str:
    return f"python3-{target.debian_arch}"


def require_debian(target: Target) -> None:
    if not debian.is_available():
        raise CannotRunError(
            f"Python for {target.name} comes from Debian's apt sources, which this machine lacks.",
            "Run wheelyard on Debian, or in a Debian container.",
        )


def choose_version(target: Target, acceptable: Sequence[str], available: Sequence[str]) -> str:
    if version := next((version for version in acceptable if version in available), None):
        return version
    raise CannotRunError(
        f"{target.name} has no Python {' or '.join(acceptable) or 'that fits'} here; it has {', '.join(available)}.",
        f"Build with --python {available[-1]}.",
    )


def provision_python(workspace: Workspace, target: Target, acceptable: Sequence[str]) -> TargetPython:
    """The target's Python in the first of the `acceptable` versions that it has."""
    if target.conda_subdir:
        version = choose_version(target, acceptable, pinned_versions(target))
        return _from_conda(workspace, target, target.conda_subdir, version)
    python = _from_debian(workspace, target)
    choose_version(target, acceptable, [python.version])
    return python


def host_python(workspace: Workspace, version: str) -> Path:
    """An interpreter of this version that runs on the build machine."""
    if version == RUNNING_PYTHON:
        return Path(sys.executable)
    return provision_python(workspace, BUILD_MACHINE, [version]).executable


def precompile(workspace: Workspace, folder: Path, version: str) -> None:
    """Write .pyc files at native speed: compiling pytest alone takes 15 s under emulation."""
    # A file that does not compile is for its importer to report, so the result is ignored.
    program = "import compileall, re, sys; compileall.compile_dir(sys.argv[1], quiet=2, rx=re.compile(sys.argv[2]))"
    rarely_imported = rf"^{re.escape(str(folder))}.*/(tests?|idlelib|lib2to3|pygments/lexers)/(?!python\.py|_)"
    workspace.run([host_python(workspace, version), "-I", "-Wignore", "-c", program, folder, rarely_imported])


def _from_conda(workspace: Workspace, target: Target, subdir: str, version: str) -> TargetPython:
    environment = conda_environment_name(target, version)
    full_version = conda.pinned_version(environment, "python")

    def at(prefix: Path) -> TargetPython:
        return TargetPython(
            version=version,
            full_version=full_version,
            prefix=prefix,
            sysroot=next(prefix.glob("*-conda-linux-gnu/sysroot"), None),
            windows=target.system == "Windows",
        )

    def finish(prefix: Path) -> None:
        if target.runner in ("qemu", "wine"):
            precompile(workspace, at(prefix).standard_library, version)

    if target.runner is None:
        # Only its headers and settings are read. Installed as for macOS, it would need Apple's codesign.
        subdir = "linux-64"
    prefix = conda.provision_environment(
        workspace, environment, subdir=subdir, what=f"Python {full_version} for {target.name}", finish=finish
    )
    workspace.tools[f"python ({target.name})"] = full_version
    return at(prefix)


def _from_debian(workspace: Workspace, target: Target) -> TargetPython:
    require_debian(target)
    assert target.debian_arch is not None

    def finish(root: Path) -> None:
        version = _debian_version(root)
        # Debian's pyconfig.h only includes this one, from a folder that a cross compiler does not search.
        (config,) = root.glob(f"usr/include/*/python{version}/pyconfig.h")
        shutil.copy(config, root / f"usr/include/python{version}")
        for folder in ("lib", "lib64"):
            # Debian 13 keeps everything under /usr, and the links to it are in a package that is not unpacked.
            if not (root / folder).exists():
                (root / folder).symlink_to(f"usr/{folder}")
        precompile(workspace, root / f"usr/lib/python{version}", version)

    unpacked = debian.provision_packages(
        workspace,
        debian_entry(target),
        ["python3", "libpython3-dev", "libstdc++6"],
        architecture=target.debian_arch,
        what=f"Debian's Python for {target.name}",
        finish=finish,
    )
    version = _debian_version(unpacked.root)
    full_version = unpacked.versions[f"python{version}"]
    workspace.tools[f"python ({target.name})"] = full_version
    workspace.tools[f"libc6 ({target.name})"] = unpacked.versions["libc6"]
    return TargetPython(version=version, full_version=full_version, prefix=unpacked.root / "usr", sysroot=unpacked.root)


def _debian_version(root: Path) -> str:
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    if version not in PYTHON_VERSIONS:
        raise CannotRunError(
            f"This Debian release has Python {version}, which wheelyard does not support.",
            "Run wheelyard on Debian 12 or 13.",
        )
    return version
