"""QEMU's user-mode emulators: Debian's, unpacked into the cache, or those on PATH elsewhere."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.errors import CannotRunError
from wheelyard.platforms.cpus import Cpu
from wheelyard.platforms.targets import TARGETS
from wheelyard.toolchain.fetch import debian
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Qemu:
    program: Path
    tools: Mapping[str, str]


def describe_emulation(cpu: Cpu) -> str:
    return f"QEMU ({cpu.baseline})"


def qemu_on_path(cpu: Cpu) -> Path:
    if found := shutil.which(f"{_program(cpu)}-static") or shutil.which(_program(cpu)):
        return Path(found)
    raise CannotRunError(
        f"{_program(cpu)} is not on PATH.",
        "Install your distribution's qemu-user-static package (apt, dnf or pacman), or qemu-linux-user (zypper).",
    )


def provision_qemu(workspace: Workspace, cpu: Cpu) -> Qemu:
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
    return f"qemu-{cpu.name}"


def _needed_emulators() -> list[str]:
    return list(dict.fromkeys(_program(target.cpu) for target in TARGETS if target.system.emulator == "qemu"))


def _keep_needed_emulators(root: Path) -> None:
    for name in _needed_emulators():
        # From Debian 13 on, the -static name is a link into the qemu-user package.
        (root / "usr/bin" / f"{name}-static").resolve().rename(root / name)
    shutil.rmtree(root / "usr")
