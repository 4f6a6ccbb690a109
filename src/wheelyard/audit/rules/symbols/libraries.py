"""Each symbol that a binary takes from a library in the wheel is there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.policy.windows import is_system_dll
from wheelyard.audit.rules.symbols.listing import missing_symbols
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView, WindowsView

_MEND = "Ship the build of the library that it was linked to, and check that this exports the symbol."


def check_elf(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        # musl ignores versions, and only a version names a library.
        if view.oldest.libc != "musl":
            for member in view.elf:
                yield from _elf_findings(subject, view, member)


def _elf_findings(subject: Subject, view: LinuxView, member: str) -> Iterator[Finding]:
    elf, found = view.elf[member], view.links.found.get(member, {})
    if not found:
        return
    versions = ((found[library], version) for library, version in elf.version_needs if library in found)
    yield from _findings(
        member,
        (
            (library, f"version {version}")
            for library, version in versions
            # ld.so only warns of a library that has no versions at all.
            if view.elf[library].versions and version not in view.elf[library].versions
        ),
    )
    # What the other wheels of a named split export is not known.
    if view.links.closure(member).isdisjoint(view.links.incomplete):
        bound = ((found[library], name) for name, library in elf.imports if library in found)
        absent = ((library, name) for library, name in bound if name not in view.elf[library].exports)
        yield from _findings(member, (pair for pair in absent if not view.defines(pair[1])))


def check_macho(subject: Subject) -> Iterator[Finding]:
    for view in subject.mac_views:
        for member, found in view.links.found.items():
            imports = view.slices[member].imports
            bound = ((found[library], name) for name, library in imports if library in found)
            yield from _findings(member, (pair for pair in bound if not view.may_export(*pair)))


def check_pe(subject: Subject) -> Iterator[Finding]:
    for view in subject.windows_views:
        for member, pe in view.pe.items():
            copies = {
                library: view.candidates(member, library)
                for library in view.binaries[member].needed
                if not is_system_dll(library) and not subject.companions.has_dll(library)
            }
            missing = (
                (copies[library][0], name)
                for name, library in pe.imports
                if library and copies.get(library) and not _dlls_may_have(view, copies[library], name)
            )
            yield from _findings(member, missing)


def _dlls_may_have(view: WindowsView, members: list[str], name: str) -> bool:
    pending, seen = [(member, name) for member in members], set()
    while pending:
        member, name = step = pending.pop()
        if step in seen or name not in view.pe[member].exports:
            continue
        seen.add(step)
        forwarder = view.pe[member].exports[name]
        if forwarder is None or forwarder.library is None or is_system_dll(forwarder.library):
            return True
        if not (targets := view.candidates(member, forwarder.library)):
            return True
        pending += ((target, forwarder.name) for target in targets)
    return False


def _findings(member: str, missing: Iterable[tuple[str, str]]) -> Iterator[Finding]:
    """`missing` pairs a library with what it lacks."""
    by_library: dict[str, list[str]] = {}
    for library, name in missing:
        by_library.setdefault(library, []).append(name)
    for library, names in by_library.items():
        yield missing_symbols(member, "error", names, f"which {library} does not have", _MEND)
