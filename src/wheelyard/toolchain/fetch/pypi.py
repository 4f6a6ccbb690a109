"""Programs that PyPI ships as wheels, pinned by version and hash."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass
from pathlib import Path

from wheelyard.resolver.clients import pip
from wheelyard.toolchain.fetch.downloads import download
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class PinnedWheel:
    project: str
    version: str
    sha256: str
    # The folder of the programs, inside the wheel.
    programs: str
    # The tag of a wheel that is for another machine than this one.
    platform: str | None = None

    @property
    def cache_name(self) -> str:
        return f"tools/{self.project}-{self.version}-{self.sha256[:8]}"

    @property
    def tools(self) -> dict[str, str]:
        return {self.project: self.version}


ZIG = PinnedWheel(
    project="ziglang",
    version="0.17.1",
    sha256="ea6cc5d87b033cf0aedfbc8f9549a908cae6c50ac31f1698188fa48a74524b54",
    programs="ziglang",
)
CMAKE = PinnedWheel(
    project="cmake",
    version="4.5.1",
    sha256="05f9049726eea26e73392069898c454035e0e27b81a0b17bbaab92250e38fe08",
    programs="cmake/data/bin",
)
NINJA = PinnedWheel(
    project="ninja",
    version="1.13.2",
    sha256="65a24341b5ac09fcadcc37082660be40a94174e51a937fabf6e2cae26225fa2c",
    programs="ninja-1.13.2.data/scripts",
)
PATCHELF = PinnedWheel(
    project="patchelf",
    version="0.19.3.0",
    sha256="1668a30fcc414debbb1604cd0a361b2f28a33a0ff6e74a74bc71766ee746e21f",
    programs="patchelf-0.19.3.0.data/scripts",
)


def provision_wheel(workspace: Workspace, pin: PinnedWheel) -> Path:
    """The folder of the wheel's programs."""
    what = f"{pin.project} {pin.version}"
    folder = workspace.downloaded(pin.cache_name, what, lambda folder: unpack_wheel(workspace, pin, folder))
    return folder / pin.programs


def unpack_wheel(workspace: Workspace, pin: PinnedWheel, folder: Path) -> None:
    """pip fetches the wheel, so the user's index settings apply."""
    download(
        workspace,
        f"{pin.project} {pin.version}",
        pip.download_command(f"{pin.project}=={pin.version}", pin.sha256, folder, pin.platform),
        mend="Check the network and pip's index settings (pip config list), then run this again.",
    )
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            unpacked = Path(archive.extract(member, folder))
            if member.external_attr >> 16 & 0o100 or (pin.programs and unpacked.parent == folder / pin.programs):
                unpacked.chmod(0o755)
    wheel.unlink()
