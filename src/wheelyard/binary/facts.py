"""What is known about a binary, in the same words for every format."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from wheelyard.errors import BadInputError

Format = Literal["elf", "macho", "pe", "wasm"]
Kind = Literal["library", "executable", "object"]
# Python looks for a module's name after one of these.
MODULE_PREFIXES = ("PyInit_", "PyModExport_")


class CorruptBinaryError(BadInputError):
    """A file that starts as a binary and does not go on as one."""

    def __init__(self, cause: str, mend: str | None = None) -> None:
        super().__init__(cause, mend or "Build it again, and check any step that strips or patches it.")


class Import(NamedTuple):
    """A symbol that must be found. With no `library`, anything in the process may supply it."""

    name: str
    library: str | None


class Export(NamedTuple):
    """With a `library`, the symbol is passed on from there, where it is called `name`."""

    name: str
    library: str | None = None


class Exports(Protocol):
    def find(self, name: str) -> Export | None: ...

    def with_prefix(self, prefix: str) -> Iterator[str]: ...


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
    """What ld.so reads. `version_needs` pairs a library with a symbol version that it must define.

    An import names a library only if it has one of those versions. `executable_stack` is None if no header says.
    """

    segments: tuple[Segment, ...]
    interpreter: str | None = None
    soname: str | None = None
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    version_needs: tuple[tuple[str, str], ...] = ()
    x86_64_level: int = 1
    # The header's e_flags, whose meaning depends on the CPU.
    flags: int = 0
    arm_architecture: int | None = None
    android_api: int | None = None
    executable_stack: bool | None = False
    versions: frozenset[str] = frozenset()
    imports: tuple[Import, ...] = field(default=(), repr=False)
    exports: frozenset[str] = field(default=frozenset(), repr=False)


@dataclass(frozen=True, slots=True)
class Dylib:
    """A Mach-O dependency. A weak one may be absent."""

    name: str
    weak: bool = False
    reexported: bool = False


@dataclass(frozen=True, kw_only=True)
class MachOSlice:
    """What dyld reads for one CPU. `minimum_versions` has pairs like `("macOS", (11, 0))`.

    `exports` is None in a file with no export trie, as linkers wrote before Mac OS X 10.6.
    """

    arch: str
    install_name: str | None
    dylibs: tuple[Dylib, ...]
    rpaths: tuple[str, ...]
    minimum_versions: tuple[tuple[str, tuple[int, int]], ...]
    signed: bool
    signature_fault: str | None
    python_modules: tuple[str, ...]
    imports: tuple[Import, ...] = field(repr=False)
    exports: Exports | None = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class PeFacts:
    """What Windows reads. `delayed` libraries are loaded at their first use.

    An ordinal is named like `#7`. `exports` maps a name to where it is forwarded, or to None.
    """

    image_size: int
    delayed: frozenset[str]
    imports: tuple[Import, ...] = field(repr=False)
    exports: Mapping[str, Export | None] = field(repr=False, hash=False)


@dataclass(frozen=True, kw_only=True)
class BinaryFacts:
    """CPUs have their Linux names in every format: `x86_64`, `aarch64`, `i686`, `ppc64le`.

    An "object" is never loaded: an object file, a static library or detached debug information.
    Of a universal binary, `needed` and `python_modules` have those of every slice.
    """

    format: Format
    architectures: tuple[str, ...]
    kind: Kind
    needed: tuple[str, ...] = ()
    python_modules: tuple[str, ...] = ()
    elf: ElfFacts | None = None
    slices: tuple[MachOSlice, ...] = ()
    pe: PeFacts | None = None

    @property
    def arch(self) -> str:
        """The CPU; for a universal binary or a mixed static library, like `aarch64+x86_64`."""
        return "+".join(self.architectures)


def python_modules(exports: Collection[str]) -> tuple[str, ...]:
    names = {name.removeprefix(prefix) for prefix in MODULE_PREFIXES for name in exports if name.startswith(prefix)}
    return tuple(sorted(names))
