"""Wine itself: the machine's for x86_64, and for Arm, Debian's under QEMU."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.errors import CannotRunError
from wheelyard.files import write_script
from wheelyard.platforms.cpus import AARCH64
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.fetch.pypi import PATCHELF, provision_wheel
from wheelyard.toolchain.runners.qemu import SAFE_FORKS, provision_static_qemu
from wheelyard.workspace import Workspace

# Wine 8 cannot run what Microsoft's compiler makes for Arm.
_ARM_SUITE = "trixie"
_ARM_PACKAGES = ("wine64", "libwine", "libc6", "libgcc-s1", "libstdc++6", "zlib1g", "libunwind8", "liblzma5")
_ARM_LIBRARIES = "usr/lib/aarch64-linux-gnu"
# The oldest machines with Windows on Arm have more than this.
ARM_CPU = "cortex-a72"


@dataclass(frozen=True, kw_only=True)
class Wine:
    loader: Path
    server: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    # Of the emulator that runs it.
    tools: Mapping[str, str] = field(default_factory=dict)


def find_wine() -> Wine:
    loader, server = shutil.which("wine") or shutil.which("wine64"), shutil.which("wineserver")
    # Debian's `wine` is only a launcher, and may have the 32-bit loader alone behind it.
    debian_loaders = Path("/usr/lib/wine")
    only_32_bit = (debian_loaders / "wineserver32").exists() and not (debian_loaders / "wineserver64").exists()
    if not loader or not server or only_32_bit:
        raise CannotRunError("64-bit Wine is not installed.", "Install it: sudo apt-get install wine wine64")
    return Wine(loader=Path(loader), server=Path(server))


def provision_arm_wine(workspace: Workspace) -> Wine:
    qemu, name = provision_static_qemu(workspace, AARCH64), "wine-arm64"
    final = workspace.cache.root / debian.cache_name(name, _ARM_SUITE)

    def finish(root: Path) -> None:
        patchelf, programs = provision_wheel(workspace, PATCHELF) / "patchelf", root / "usr/lib/wine"
        libraries = shlex.quote(f"LD_LIBRARY_PATH={final / _ARM_LIBRARIES}")
        # Wine starts these two again itself, and the kernel need not know of QEMU.
        for own, called in {"wine64": "wine64", "wineserver64": "wineserver"}.items():
            real = (programs / own).rename(programs / f"{called}.real")
            # With QEMU's -L in place of this, wineboot hangs.
            workspace.run([patchelf, "--set-interpreter", final / _ARM_LIBRARIES / "ld-linux-aarch64.so.1", real])
            write_script(
                programs / called, f'exec "$WHEELYARD_QEMU" -cpu {ARM_CPU} -E {libraries} -0 "$0" "$0.real" "$@"'
            )
        for unused in (*root.glob(f"{_ARM_LIBRARIES}/wine/[ix]*-windows"), root / _ARM_LIBRARIES / "gconv"):
            shutil.rmtree(unused)

    try:
        tree = debian.provision_packages(
            workspace,
            name,
            _ARM_PACKAGES,
            architecture="arm64",
            suite=_ARM_SUITE,
            alone=True,
            what="Wine for Arm",
            finish=finish,
        )
    except debian.NotServedError as error:
        raise CannotRunError(error.cause, error.mend) from error
    loader, server = (tree.root / "usr/lib/wine" / each for each in ("wine64", "wineserver"))
    variables = {
        **SAFE_FORKS,
        "WHEELYARD_QEMU": str(qemu.program),
        "WINELOADER": str(loader),
        "WINESERVER": str(server),
    }
    return Wine(loader=loader, server=server, variables=variables, tools=qemu.tools)
