"""What is known about a binary, in the same words for every format."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from wheelyard.errors import BadInputError

Format = Literal["elf", "macho", "pe"]
Kind = Literal["library", "executable", "object"]


class CorruptBinaryError(BadInputError):
    """A file that starts as a binary and does not go on as one."""

    def __init__(self, cause: str, mend: str | None = None) -> None:
        super().__init__(cause, mend or "Build it again, and check any step that strips or patches it.")


@dataclass(frozen=True, kw_only=True, slots=True)
class Segment:
    """A part of the file that the loader maps. `permissions` has the bits read 4, write 2, execute 1."""

    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int
    permissions: int


@dataclass(frozen=True, kw_only=True)
class ElfFacts:
    """What ld.so reads. `version_needs` pairs a library with a symbol version that it must define."""

    segments: tuple[Segment, ...]
    interpreter: str | None = None
    soname: str | None = None
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    version_needs: tuple[tuple[str, str], ...] = ()
    x86_64_level: int = 1


@dataclass(frozen=True, kw_only=True)
class BinaryFacts:
    """CPUs have their Linux names in every format: `x86_64`, `aarch64`, `i686`, `ppc64le`.

    An "object" is never loaded: an object file, a static library or detached debug information.
    Of Mach-O and PE files only the header is read, so their `needed` and `python_modules` are empty.
    """

    format: Format
    architectures: tuple[str, ...]
    kind: Kind
    needed: tuple[str, ...] = ()
    python_modules: tuple[str, ...] = ()
    elf: ElfFacts | None = None

    @property
    def arch(self) -> str:
        """The CPU; for a universal binary or a mixed static library, like `aarch64+x86_64`."""
        return "+".join(self.architectures)
