"""Each symbol that a binary takes from a library in the wheel is there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from wheelyard.audit.findings import Finding, Severity
from wheelyard.audit.policy.symbols import has_known_symbols, process_may_have
from wheelyard.audit.policy.windows import is_system_dll
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView, MacView, WindowsView

_SHOWN = 5
_MEND = "Ship the build of the library that it was linked to, and check that this exports the symbol."


def check_elf_symbols(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        # musl ignores versions, and its own symbols are not listed.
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
    # The namespace is flat: whatever is loaded first may define a symbol.
    absent = {each.name for each in elf.imports if each.library is None or each.library in found}
    for other in view.elf.values():
        absent -= other.exports
    imports = [each for each in elf.imports if each.name in absent]
    group = view.links.closure(member)
    # What the other wheels of a named split export is not known.
    if group.isdisjoint(view.links.incomplete):
        yield from _findings(member, ((found[library], name) for name, library in imports if library in found))
    if subject.companions.binaries:
        return
    if all(has_known_symbols(library) for needer, library in view.links.unresolved if needer in group):
        names = [name for name, library in imports if library is None and not process_may_have(name)]
        yield from _flat_findings(subject, member, names, found.values())


def check_macho_symbols(subject: Subject) -> Iterator[Finding]:
    for view in subject.mac_views:
        for member, found in view.links.found.items():
            imports = view.slices[member].imports
            bound = ((found[library], name) for name, library in imports if library in found)
            yield from _findings(member, (pair for pair in bound if not _dylib_may_have(view, *pair)))
            # `-undefined dynamic_lookup` turns what the linker did not find into a search of the whole process.
            names = [
                name
                for name, library in imports
                if library is None
                and name.startswith("_")
                and not process_may_have(name[1:])
                and not any(_dylib_may_have(view, other, name) for other in view.slices)
            ]
            yield from _flat_findings(subject, member, names, found.values())


def _dylib_may_have(view: MacView, member: str, name: str) -> bool:
    pending, seen = [(member, name)], set()
    while pending:
        member, name = step = pending.pop()
        if step in seen:
            continue
        seen.add(step)
        each, found = view.slices[member], view.links.found.get(member, {})
        if each.exports is None:
            return True
        if export := each.exports.find(name):
            if export.library is None:
                return True
            sources, name = [export.library], export.name
        else:
            sources = [dylib.name for dylib in each.dylibs if dylib.reexported]
        # Nothing is known of a library outside the wheel.
        if any(source not in found for source in sources):
            return True
        pending += ((found[source], name) for source in sources)
    return False


def check_pe_symbols(subject: Subject) -> Iterator[Finding]:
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
        yield _finding(member, "error", names, f"which {library} does not have")


def _flat_findings(subject: Subject, member: str, names: list[str], libraries: Iterable[str]) -> Iterator[Finding]:
    # Only a doubt: the package may first load a supplier for the whole process.
    if names:
        detail = f"which neither {', '.join(sorted(libraries))} nor any other binary of the wheel has"
        yield _finding(member, subject.doubt, names, detail)


def _finding(member: str, severity: Severity, names: list[str], detail: str) -> Finding:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    message = f"{member} imports {', '.join(sorted(names)[:_SHOWN])}{more}, {detail}."
    return Finding("missing-symbol", severity, member, message, _MEND)
