"""The native libraries that a build is given."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from wheelyard.toolchain.package import NativePackage


@dataclass(frozen=True, kw_only=True)
class NativeDependencies:
    packages: tuple[NativePackage, ...] = ()
    # Holds the CMake and pkg-config files that find the packages.
    generators: Path | None = None

    @property
    def library_folders(self) -> list[Path]:
        return [folder for package in self.packages for folder in package.library_folders]
