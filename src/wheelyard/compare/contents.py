"""What one wheel holds for one platform, under names that can be compared."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from wheelyard.audit.scan import scan_members
from wheelyard.binary import BinaryFacts
from wheelyard.compare import names
from wheelyard.compare.exports import Exported, exports_of, imports_of, needed_by
from wheelyard.compare.openmp import OpenMp, openmp_use
from wheelyard.gpu.manifest import read_manifest
from wheelyard.gpu.split.named.metadata import extras_of, requirements_of
from wheelyard.wheel import BadWheelError, WheelReader, installed_path
from wheelyard.wheel.layout import SITE_PACKAGES
from wheelyard.wheel.reader import MAX_READ_SIZE

_ONLY_A_PATCH = re.compile(rb'(?s)"""""" +# start delvewheel patch.*# end delvewheel patch\s*')
_MOST_PATCH_BYTES = 4096
_SOURCES = (".py", ".pyi", ".pxd", ".h", ".hpp")
_CPUS = {"arm64": "aarch64", "amd64": "x86_64", "x86": "i686"}


@dataclass(frozen=True, kw_only=True)
class Binary:
    label: str
    vendored: bool = False
    exports: Exported = field(default_factory=Exported)
    imports: frozenset[str] = frozenset()
    needed: tuple[str, ...] = ()
    openmp: OpenMp = OpenMp.NONE


@dataclass(kw_only=True)
class Contents:
    version: str
    requires_python: str
    requirements: list[str]
    extras: set[str]
    entry_points: set[str]
    # The names of a common wheel's GPU parts.
    parts: tuple[str, ...]
    python_modules: set[str] = field(default_factory=set)
    extensions: dict[str, Binary] = field(default_factory=dict)
    libraries: dict[str, Binary] = field(default_factory=dict)
    programs: dict[str, Binary] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)
    made_by_repair: set[str] = field(default_factory=set)
    # The modules and libraries that its parts install.
    elsewhere: set[str] = field(default_factory=set)
    # The exports of its extension modules that its Python code or its headers name, as for ctypes.
    documented: set[str] = field(default_factory=set)

    @property
    def binaries(self) -> dict[str, Binary]:
        return self.programs | self.libraries | self.extensions

    @property
    def needed(self) -> dict[str, str]:
        """The libraries that its binaries ask for, with the names that they ask by."""
        return {names.library_name(name): name for binary in self.binaries.values() for name in binary.needed}


def read_contents(path: Path, platform: str) -> Contents:
    cpu = platform.partition("-")[2]
    with WheelReader(path) as reader:
        manifest = read_manifest(reader)
        contents = Contents(
            version=reader.name.version,
            requires_python=str(reader.metadata.get("Requires-Python", "")),
            requirements=requirements_of(reader),
            extras=extras_of(reader),
            entry_points=set(_entry_points(reader)),
            parts=tuple(part.name for part in manifest.parts) if manifest else (),
        )
        for member in manifest.elsewhere if manifest else ():
            contents.elsewhere |= {names.module_name(_place(member)), names.library_name(member)}
        for member, scan in scan_members(reader, {}).items():
            if scan.damage:
                cause = scan.damage.message
                raise BadWheelError(cause if path.name in cause else f"{path.name}: {cause}", scan.damage.mend)
            if not member.startswith(f"{reader.dist_info}/"):
                facts = scan.binary if scan.binary and scan.binary.kind != "object" else None
                _add(contents, member, facts, _binary(reader, member, facts, _CPUS.get(cpu, cpu)))
            if _is_made_by_repair(reader, member):
                contents.made_by_repair.add(names.module_name(_place(member)))
        exported = {symbol for binary in contents.extensions.values() for symbol in binary.exports.c}
        contents.documented = exported.intersection(_words_of_sources(reader)) if exported else set()
    return contents


def _is_made_by_repair(reader: WheelReader, member: str) -> bool:
    """delvewheel puts its code for finding DLLs into a new `__init__.py`, in a folder that had none."""
    if not member.endswith("/__init__.py") or reader.members[member].size > _MOST_PATCH_BYTES:
        return False
    return bool(_ONLY_A_PATCH.fullmatch(reader.read(member)))


def _words_of_sources(reader: WheelReader) -> Iterator[str]:
    for name, member in reader.members.items():
        if name.endswith(_SOURCES) and member.size <= MAX_READ_SIZE:
            yield from map(bytes.decode, set(re.findall(rb"\w+", reader.read(name))))


def _place(member: str) -> str:
    return (installed_path(member) or member).removeprefix(SITE_PACKAGES)


def _binary(reader: WheelReader, member: str, facts: BinaryFacts | None, cpu: str) -> Binary:
    if not facts:
        return Binary(label=names.library_label(member))
    is_runtime = not facts.python_modules and names.library_name(member) == names.OPENMP
    return Binary(
        label=names.library_label(member),
        vendored=not _is_extension(member, facts) and names.is_vendored(member),
        exports=exports_of(facts, cpu),
        imports=frozenset(name for name, _ in imports_of(facts, cpu)),
        needed=tuple(needed_by(facts, cpu)),
        openmp=OpenMp.HELD if is_runtime else openmp_use(facts, cpu, reader.chunks(member)),
    )


def _is_extension(member: str, facts: BinaryFacts | None) -> bool:
    stem = PurePosixPath(member).name.partition(".")[0]
    return names.is_named_as_extension(member) or bool(facts and stem in facts.python_modules)


def _add(contents: Contents, member: str, facts: BinaryFacts | None, binary: Binary) -> None:
    place = _place(member)
    if _is_extension(member, facts):
        contents.extensions[names.module_name(place)] = binary
    elif facts and facts.kind == "executable":
        contents.files.add(place.removesuffix(".exe"))
        contents.programs[place.removesuffix(".exe")] = binary
    elif facts or names.is_named_as_library(member):
        name = names.library_name(member)
        contents.libraries[name] = _merged(contents.libraries[name], binary) if name in contents.libraries else binary
    elif place.endswith(".py") and (installed_path(member) or "").startswith(SITE_PACKAGES):
        contents.python_modules.add(names.module_name(place))
    elif not names.is_in_repair_folder(place) and "__pycache__/" not in place:
        contents.files.add(place)


def _merged(one: Binary, other: Binary) -> Binary:
    """Two files of one library, like libz.so and libz.so.1."""
    return Binary(
        label=min(one.label, other.label),
        vendored=one.vendored and other.vendored,
        exports=one.exports | other.exports,
        imports=one.imports | other.imports,
        needed=(*one.needed, *other.needed),
        openmp=max(one.openmp, other.openmp),
    )


def _entry_points(reader: WheelReader) -> Iterator[str]:
    member, group = f"{reader.dist_info}/entry_points.txt", ""
    for line in reader.read(member).decode(errors="replace").splitlines() if member in reader.members else ():
        if heading := re.fullmatch(r"\s*\[(.+)\]\s*", line):
            group = heading[1]
        elif entry := re.match(r"\s*([^#;=\s][^=]*?)\s*=", line):
            yield f"{group}:{entry[1]}"
