"""QEMU's user-mode emulators: Debian's, unpacked into the cache, or those on PATH elsewhere."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import OfflineError, fingerprint
from wheelyard.errors import CannotRunError
from wheelyard.platforms.cpus import AARCH64, Cpu
from wheelyard.platforms.targets import TARGETS
from wheelyard.toolchain.fetch import conda, debian
from wheelyard.workspace import Workspace

# Debian 12's QEMU shows this machine's /proc/cpuinfo to Arm programs, and PyTorch crashes on reading it.
_NEWER = "qemu-aarch64"
_NEWER_PROGRAM = "qemu-execve-aarch64"
_NEWER_NEEDS = ("libcapstone 5.*", "libglib 2.*", "libiconv 1.*", "libzlib 1.*", "pcre2 10.47.*")
CONDA_ENVIRONMENTS = {_NEWER: [conda.Wanted("linux-64", (f"{_NEWER_PROGRAM} 10.2.*", *_NEWER_NEEDS), alone=True)]}
# With GLib's own allocator, Debian 12's QEMU can hang when a program that has threads forks.
SAFE_FORKS = {"G_SLICE": "always-malloc"}


@dataclass(frozen=True, kw_only=True)
class Qemu:
    program: Path
    tools: Mapping[str, str]


def describe_emulation(cpu: Cpu) -> str:
    return f"QEMU ({str(cpu.baseline).partition(',')[0]})"


def qemu_on_path(cpu: Cpu) -> Path:
    if found := shutil.which(f"{_program(cpu)}-static") or shutil.which(_program(cpu)):
        return Path(found)
    raise CannotRunError(
        f"{_program(cpu)} is not on PATH.",
        "Install your distribution's qemu-user-static package (apt, dnf or pacman), or qemu-linux-user (zypper).",
    )


def provision_qemu(workspace: Workspace, cpu: Cpu) -> Qemu:
    """Offline, a cache that has only Debian's will do."""
    if cpu == AARCH64 and debian.is_available():
        with suppress(OfflineError):
            prefix = conda.provision_environment(workspace, _NEWER, subdir="linux-64", what="QEMU for aarch64")
            version = conda.pinned_version(_NEWER, _NEWER_PROGRAM)
            return Qemu(program=prefix / "bin" / _NEWER_PROGRAM, tools={"qemu": version})
    return provision_static_qemu(workspace, cpu)


def provision_static_qemu(workspace: Workspace, cpu: Cpu) -> Qemu:
    if not debian.is_available():
        program = qemu_on_path(cpu)
        return Qemu(program=program, tools={"qemu": workspace.run([program, "--version"]).partition("\n")[0]})
    unpacked = debian.provision_packages(
        workspace,
        _entry_name(workspace, cpu),
        ["qemu-user-static"],
        architecture="amd64",
        what="QEMU (Debian's qemu-user-static)",
        finish=_keep_needed_emulators,
    )
    return Qemu(
        program=unpacked.root / _program(cpu), tools={"qemu-user-static": unpacked.versions["qemu-user-static"]}
    )


def _entry_name(workspace: Workspace, cpu: Cpu) -> str:
    """An earlier release kept fewer emulators, and its entry will do if it has this one."""
    kept = max(workspace.cache.root.glob(f"{debian.cache_name('qemu-????????')}/{_program(cpu)}"), default=None)
    return kept.parent.name[: len("qemu-????????")] if kept else f"qemu-{fingerprint(_needed_emulators())[:8]}"


def _program(cpu: Cpu) -> str:
    return f"qemu-{cpu.qemu or cpu.name}"


def _needed_emulators() -> list[str]:
    return list(dict.fromkeys(_program(target.cpu) for target in TARGETS if target.system.emulator == "qemu"))


def _keep_needed_emulators(root: Path) -> None:
    for name in _needed_emulators():
        # From Debian 13 on, the -static name is a link into the qemu-user package.
        (root / "usr/bin" / f"{name}-static").resolve().rename(root / name)
    shutil.rmtree(root / "usr")
