"""The native libraries that a build is given."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.binary.read import read_binary
from wheelyard.toolchain.package import NativePackage


@dataclass(frozen=True, kw_only=True)
class NativeDependencies:
    # The build may link these statically, so the SBOM always has them.
    packages: tuple[NativePackage, ...] = ()
    # What those need. The SBOM has the ones that repair copies.
    indirect: tuple[NativePackage, ...] = ()
    # Holds Conan's CMake and pkg-config files that find the packages.
    generators: Path | None = None
    # Folders like /usr/local, the strongest first.
    prefixes: tuple[Path, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def __or__(self, weaker: NativeDependencies) -> NativeDependencies:
        return NativeDependencies(
            packages=self.packages + weaker.packages,
            indirect=self.indirect + weaker.indirect,
            generators=self.generators or weaker.generators,
            prefixes=self.prefixes + weaker.prefixes,
            variables={**weaker.variables, **self.variables},
        )

    @property
    def library_folders(self) -> list[Path]:
        """DLLs live with the programs."""
        return [
            *(each for package in self._conans for each in package.library_folders),
            *self._in("lib", "lib64", "bin"),
        ]

    @property
    def include_folders(self) -> list[Path]:
        return [*(each for package in self._conans for each in package.include_folders), *self._in("include")]

    @property
    def pkg_config_folders(self) -> list[Path]:
        return [*filter(None, [self.generators]), *self._in("lib/pkgconfig", "lib64/pkgconfig", "share/pkgconfig")]

    def needed_libraries(self) -> Iterator[str]:
        """The names that their shared libraries link, and that none of them has."""
        paths = [path for folder in self.library_folders for path in folder.iterdir()]
        for path in paths:
            if path.is_file() and not path.is_symlink() and {".so", ".dll", ".dylib"} & {*path.suffixes}:
                with path.open("rb") as file:
                    facts = read_binary(file)
                yield from {*map(posixpath.basename, facts.needed if facts else ())} - {each.name for each in paths}

    @property
    def _conans(self) -> list[NativePackage]:
        return [package for package in self.packages if package.origin == "conan"]

    def _in(self, *names: str) -> list[Path]:
        return [prefix / name for prefix in self.prefixes for name in names if (prefix / name).is_dir()]
