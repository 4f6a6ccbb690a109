"""What the other wheels of a named split install. Only the names of their binaries are known."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

from wheelyard.gpu.manifest import Manifest

_SO_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")


@dataclass(frozen=True, kw_only=True)
class Companions:
    binaries: tuple[str, ...] = ()
    # A part's Python files and requirements are in the common wheel.
    is_part: bool = False

    @classmethod
    def of(cls, manifest: Manifest | None) -> Companions:
        if manifest is None or manifest.role == "drop-in":
            return cls()
        return cls(binaries=manifest.elsewhere, is_part=manifest.role == "part")

    def has_dll(self, library: str) -> bool:
        return library.lower() in self._dll_names

    def has_elf(self, library: str) -> bool:
        """libx.so.1 may be the SONAME of libx.so or of libx.so.1.2, and is not that of libx.so.2."""
        name = posixpath.basename(library)
        files = self._by_stem.get(_SO_VERSION.sub("", name), ())
        return any(f"{file}.".startswith(f"{name}.") or name.startswith(f"{file}.") for file in files)

    @cached_property
    def _dll_names(self) -> frozenset[str]:
        return frozenset(posixpath.basename(member).lower() for member in self.binaries)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for name in map(posixpath.basename, self.binaries):
            files.setdefault(_SO_VERSION.sub("", name), []).append(name)
        return files
