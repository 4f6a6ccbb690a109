"""Leading a wheel's binaries to the libraries that it holds itself, and to those of its dependencies.

Projects leave this to a LD_LIBRARY_PATH in their repair command, or load the library by hand first.
"""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from wheelyard.audit import AuditResult
from wheelyard.audit.dyld import resolve_dylibs
from wheelyard.audit.loader import resolve_links, way_between
from wheelyard.binary import BinaryFacts
from wheelyard.builders.repair.suppliers import Supply
from wheelyard.process import Command
from wheelyard.project.variants import Variant
from wheelyard.wheel import WheelReader, installed_path
from wheelyard.wheel.layout import SITE_PACKAGES
from wheelyard.workspace import Workspace

# By member, and then by a library that it needs: the folders that lead there, from the member's own.
Ways = dict[str, dict[str, list[str]]]


def ways_to_own_libraries(workspace: Workspace, audit: AuditResult, vendored: Collection[str]) -> Ways:
    """`vendored` names the libraries that the repair will copy in anyway."""
    ways: Ways = {}
    for member, own in _ways(audit, vendored):
        ways[member] = {library: [way] for library, way in own.items()}
        workspace.say(f"{member} had no way to {', '.join(map(posixpath.basename, own))} in the wheel, and now has")
    return ways


def ways_to_dependencies(supply: Supply, variant: Variant | None) -> Ways:
    def places(member: str) -> Iterable[str]:
        """A part may install it in a folder of its own."""
        return dict.fromkeys([*([variant.naming.place(member, variant.parts[0])] if variant else []), member])

    return {
        member: {library: [way_between(place, each.path) for place in places(member)] for library, each in own.items()}
        for member, own in supply.libraries.items()
    }


def with_ways(workspace: Workspace, audit: AuditResult, programs: Path, *all_ways: Ways) -> dict[str, bytes]:
    """The edited members. A DLL has no search path to mend."""
    edited = {}
    for member in sorted({member for ways in all_ways for member in ways if not audit.binaries[member].pe}):
        own = {library: folders for ways in all_ways for library, folders in ways.get(member, {}).items()}
        copy = workspace.folder("tmp") / "edited-binary"
        with WheelReader(audit.path) as reader:
            copy.write_bytes(b"".join(reader.chunks(member)))
        workspace.run([*_edit(audit.binaries[member], own, programs), copy])
        edited[member] = copy.read_bytes()
    return edited


def own_dlls(audit: AuditResult, vendored: Collection[str]) -> set[str]:
    """A DLL has no search path to mend. The audit says whether the package can find these."""
    held = {posixpath.basename(member).lower() for member, facts in audit.binaries.items() if facts.pe}
    needed = {name.lower() for facts in audit.binaries.values() for name in facts.needed}
    return (held & needed) - {name.lower() for name in vendored}


def _ways(audit: AuditResult, vendored: Collection[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each member that needs it, with the relative folder of each library that it cannot reach."""
    stranded = {finding.member for finding in audit.findings if finding.rule == "unreachable-library"}
    if not stranded:
        return
    # Only these have the same places relative to each other in every environment.
    binaries = {
        member: facts
        for member, facts in audit.binaries.items()
        if (installed_path(member) or "").startswith(SITE_PACKAGES)
    }
    elf = {member: facts.elf for member, facts in binaries.items() if facts.elf}
    slices = {member: facts.slices[0] for member, facts in binaries.items() if facts.slices}
    links = (
        resolve_dylibs(binaries, slices) if slices else resolve_links({n: binaries[n] for n in elf}, elf, musl=False)
    )
    found: dict[str, dict[str, str]] = {}
    for member, library in links.unresolved:
        name = posixpath.basename(library)
        if member not in stranded or name in vendored or (library != name and member in elf):
            continue
        ways = [way_between(member, copy) for copy in binaries if posixpath.basename(copy) == name]
        # Of several copies, only the project knows the right one.
        if not library.startswith(("/usr/lib/", "/System/")) and ("." in ways or len(ways) == 1):
            found.setdefault(member, {})[library] = "." if "." in ways else ways[0]
    yield from found.items()


def _edit(facts: BinaryFacts, ways: dict[str, list[str]], programs: Path) -> Command:
    if facts.elf:
        added = ("$ORIGIN" if way == "." else f"$ORIGIN/{way}" for each in ways.values() for way in each)
        # Such a folder is the build's, and would let a test find there what users lack.
        kept = (
            each
            for each in facts.elf.runpath or facts.elf.rpath
            if not each.startswith("/") or not any(Path(each, library).exists() for library in ways)
        )
        folders = dict.fromkeys([*kept, *added])
        # A RUNPATH would hide the folders that the file inherits.
        kind = [] if facts.elf.runpath else ["--force-rpath"]
        return [programs / "patchelf", *kind, "--set-rpath", ":".join(folders)]
    command: list[str | Path] = [programs / "install_name_tool"]
    for library, (way, *_) in ways.items():
        command += ["-change", library, f"@loader_path/{posixpath.normpath(f'{way}/{posixpath.basename(library)}')}"]
    return command
