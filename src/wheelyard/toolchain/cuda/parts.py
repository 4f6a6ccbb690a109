"""NVIDIA's wheels of the runtime, the C++ headers and the libraries, as pins.toml has them for each target."""

from __future__ import annotations

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

from wheelyard.platforms.targets import Target
from wheelyard.toolchain.fetch.pypi import PinnedWheel, unpack_wheel
from wheelyard.toolchain.package import NativePackage
from wheelyard.wheel import WheelName
from wheelyard.workspace import Workspace

PINS_FILE = Path(__file__).with_name("pins.toml")
# Every build with nvcc has these. The other parts are the libraries that a variant can name.
RUNTIME, HEADERS = "cudart", "cccl"


@dataclass(frozen=True, kw_only=True)
class InstalledPart:
    pin: PinnedWheel
    # Its files lie here as they would in site-packages.
    root: Path

    def as_package(self) -> NativePackage:
        """For the SBOM of a wheel that has a copy of its library."""
        (dist_info,) = self.root.glob("*.dist-info")
        return NativePackage(
            origin="pypi",
            name=self.pin.project,
            version=self.pin.version,
            reference=f"{self.pin.project}=={self.pin.version}",
            licenses=("LicenseRef-NVIDIA-Proprietary",),
            prefix=dist_info,
            library_folders=tuple({path.parent for kind in ("*.so.*", "*.dll") for path in self.root.rglob(kind)}),
        )


@functools.cache
def _pins() -> dict[str, dict[str, dict[str, list[str]]]]:
    return tomllib.loads(PINS_FILE.read_text(encoding="utf-8"))


def pinned_parts(toolkit: str, target: Target) -> dict[str, PinnedWheel]:
    pins = {}
    for part, (filename, sha256) in _pins().get(toolkit, {}).get(target.name, {}).items():
        name = WheelName.parse(filename)
        pins[part] = PinnedWheel(
            project=name.distribution.replace("_", "-"),
            version=name.version,
            sha256=sha256,
            programs="",
            platform=name.platform_tags[0],
        )
    return pins


def library_names(toolkit: str, target: Target) -> list[str]:
    return [part for part in pinned_parts(toolkit, target) if part not in (RUNTIME, HEADERS)]


def provision_part(workspace: Workspace, pin: PinnedWheel, target: Target) -> InstalledPart:
    what = f"{pin.project} {pin.version} for {target.name}"
    root = workspace.downloaded(pin.cache_name, what, lambda folder: unpack_wheel(workspace, pin, folder))
    return InstalledPart(pin=pin, root=root)
