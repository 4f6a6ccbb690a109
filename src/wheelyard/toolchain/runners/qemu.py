"""QEMU's user-mode emulators: Debian's, unpacked into the cache, or those on PATH elsewhere."""

from __future__ import annotations

import shutil
from pathlib import Path

from wheelyard.cache import fingerprint
from wheelyard.errors import CannotRunError
from wheelyard.platforms.targets import TARGETS, Emulation
from wheelyard.toolchain.fetch import debian
from wheelyard.workspace import Workspace

_EMULATORS = [target.emulation.qemu for target in TARGETS if target.emulation]
DEBIAN_ENTRY = f"qemu-{fingerprint(_EMULATORS)[:8]}"


def describe_emulation(emulation: Emulation) -> str:
    return f"QEMU ({emulation.baseline_cpu})"


def qemu_on_path(emulation: Emulation) -> Path:
    if found := shutil.which(f"{emulation.qemu}-static") or shutil.which(emulation.qemu):
        return Path(found)
    raise CannotRunError(
        f"{emulation.qemu} is not on PATH.",
        "Install your distribution's qemu-user-static package (apt, dnf or pacman), or qemu-linux-user (zypper).",
    )


def provision_qemu(workspace: Workspace, emulation: Emulation) -> Path:
    if not debian.is_available():
        program = qemu_on_path(emulation)
        workspace.tools["qemu"] = workspace.run([program, "--version"]).partition("\n")[0]
        return program
    unpacked = debian.provision_packages(
        workspace,
        DEBIAN_ENTRY,
        ["qemu-user-static"],
        architecture="amd64",
        what="QEMU (Debian's qemu-user-static)",
        finish=_keep_needed_emulators,
    )
    workspace.tools["qemu-user-static"] = unpacked.versions["qemu-user-static"]
    return unpacked.root / emulation.qemu


def _keep_needed_emulators(root: Path) -> None:
    for name in _EMULATORS:
        # From Debian 13 on, the -static name is a link into the qemu-user package.
        (root / "usr/bin" / f"{name}-static").resolve().rename(root / name)
    shutil.rmtree(root / "usr")
