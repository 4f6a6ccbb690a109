"""The native libraries that a build is given."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelyard.binary.read import read_binary
from wheelyard.toolchain.package import NativePackage


@dataclass(frozen=True, kw_only=True)
class NativeDependencies:
    packages: tuple[NativePackage, ...] = ()
    # Holds the CMake and pkg-config files that find the packages.
    generators: Path | None = None

    @property
    def library_folders(self) -> list[Path]:
        return [folder for package in self.packages for folder in package.library_folders]

    def needed_libraries(self) -> Iterator[str]:
        """The names that their shared libraries link."""
        for path in (path for folder in self.library_folders for path in folder.iterdir()):
            if path.is_file() and not path.is_symlink() and {".so", ".dll", ".dylib"} & {*path.suffixes}:
                with path.open("rb") as file:
                    facts = read_binary(file)
                yield from map(posixpath.basename, facts.needed if facts else ())
