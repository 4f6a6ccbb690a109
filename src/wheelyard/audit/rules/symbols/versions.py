"""No binary needs a newer system library than its manylinux tags promise."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit.findings import Finding, Severity
from wheelyard.audit.platforms import LibcVersion
from wheelyard.audit.policy import libraries, manylinux
from wheelyard.audit.policy.symbols import first_glibc_with_symbol, has_known_symbols
from wheelyard.audit.rules.symbols.listing import missing_symbols
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView

_NEVER = (99, 0)


def check_symbol_versions(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        if view.oldest.libc == "glibc":
            yield from _check_view(subject, view)


def _check_view(subject: Subject, view: LinuxView) -> Iterator[Finding]:
    needs = {member: _system_versions(view, member) for member in view.elf}
    late = {member: _late_symbols(view, member, needs[member]) for member in view.elf}
    implied = {f"GLIBC_2.{minor}" for symbols in late.values() for _, minor in symbols.values()}
    lowest = manylinux.lowest_true_tag(
        (library for _, library in view.links.unresolved),
        implied.union(*needs.values()),
        view.arch,
    )
    verdict = f"The lowest true tag is {lowest}." if lowest else "No known manylinux tag is true of this wheel."
    mend = "Build it against an older system" + (f", or tag the wheel {lowest}." if lowest else ".")
    for member, versions in needs.items():
        if late[member]:
            yield _late_finding(subject, view, member, late[member], lowest)
        floors = {version: manylinux.first_glibc_with(version, view.arch) or _NEVER for version in versions}
        too_new = {version: floor for version, floor in floors.items() if floor > view.oldest.libc_version}
        if not too_new:
            continue
        # Sorted, so that the newest of each family stays.
        newest = {manylinux.split_version(v)[0]: v for v in sorted(too_new, key=manylinux.split_version)}
        listing = " and ".join(f"{version} of {versions[version]}" for version in newest.values())
        tags = [p.tag for p in view.platforms if p.libc_version < max(too_new.values())]
        denial = f"{' and '.join(tags)} {'do' if len(tags) > 1 else 'does'} not promise"
        message = f"{member} needs {listing}, which {denial}. {verdict}"
        beyond_policy = view.oldest.libc_version > manylinux.NEWEST_KNOWN and set(too_new.values()) == {_NEVER}
        yield Finding("symbol-version", subject.doubt if beyond_policy else "error", member, message, mend)


def _system_versions(view: LinuxView, member: str) -> dict[str, str]:
    """Each version that the system must supply, and its library. A vendored library brings its own."""
    promised = manylinux.system_libraries(manylinux.NEWEST_KNOWN)
    return {
        version: library
        for library, version in view.elf[member].version_needs
        if libraries.libc_of(library) == "glibc" or (library in promised and (member, library) in view.links.unresolved)
    }


def _late_symbols(view: LinuxView, member: str, versions: dict[str, str]) -> dict[str, LibcVersion]:
    """Imports from a later glibc that no version gives away: a linker leaves what it does not find unversioned."""
    numbers = (number for family, number in map(manylinux.split_version, versions) if family == "GLIBC")
    declared = max([view.oldest.libc_version, *numbers])
    late = {}
    for name, library in view.elf[member].imports:
        since = first_glibc_with_symbol(name, view.arch)
        if not since or since <= view.oldest.libc_version or view.defines(name):
            continue
        if library is None or (libraries.libc_of(library) == "glibc" and since > declared):
            late[name] = since
    return late


def _late_finding(
    subject: Subject, view: LinuxView, member: str, late: dict[str, LibcVersion], lowest: str | None
) -> Finding:
    suppliers = [
        library
        for library in view.links.outside(member)
        if not (has_known_symbols(library) or libraries.is_system_library(library, view.oldest))
        and not (libraries.is_driver_library(library) or libraries.vendor_runtime(library))
    ]
    severity: Severity = "error"
    unless = ""
    # A library like libbsd may have strlcpy, but only glibc has its reserved names.
    if not any(name.startswith("__") for name in late):
        if suppliers or subject.companions.binaries:
            severity, unless = "warning", f", unless {min(suppliers, default='another wheel of the split')} has it"
        elif subject.steers_loading:
            severity = subject.doubt
    detail = (
        f"which glibc has only from 2.{max(late.values())[1]} on: "
        f"it will not load on the older systems that install {view.oldest.tag}{unless}"
    )
    if any(name.endswith("ieee128") for name in late):
        mend = "Build it with IBM's long double (-mabi=ibmlongdouble), as manylinux does for ppc64le"
    else:
        mend = "Do without it where the headers do not declare it, or make it a weak symbol"
    return missing_symbols(member, severity, late, detail, mend + (f", or tag the wheel {lowest}." if lowest else "."))
