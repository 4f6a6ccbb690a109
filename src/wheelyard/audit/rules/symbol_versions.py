"""No binary needs a newer system library than its manylinux tags promise."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.policy import libraries, manylinux
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView

_NEVER = (99, 0)


def check_symbol_versions(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        if view.oldest.libc == "glibc":
            yield from _check_view(subject, view)


def _check_view(subject: Subject, view: LinuxView) -> Iterator[Finding]:
    needs = {member: _system_versions(view, member) for member in view.elf}
    lowest = manylinux.lowest_true_tag(
        (library for _, library in view.links.unresolved),
        (version for versions in needs.values() for version in versions),
        view.arch,
    )
    for member, versions in needs.items():
        floors = {version: manylinux.first_glibc_with(version, view.arch) or _NEVER for version in versions}
        too_new = {version: floor for version, floor in floors.items() if floor > view.oldest.libc_version}
        if not too_new:
            continue
        # Sorted, so that the newest of each family stays.
        newest = {manylinux.split_version(v)[0]: v for v in sorted(too_new, key=manylinux.split_version)}
        listing = " and ".join(f"{version} of {versions[version]}" for version in newest.values())
        tags = [p.tag for p in view.platforms if p.libc_version < max(too_new.values())]
        denial = f"{' and '.join(tags)} {'do' if len(tags) > 1 else 'does'} not promise"
        verdict = f"The lowest true tag is {lowest}." if lowest else "No known manylinux tag is true of this wheel."
        message = f"{member} needs {listing}, which {denial}. {verdict}"
        mend = "Build it against an older system" + (f", or tag the wheel {lowest}." if lowest else ".")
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
