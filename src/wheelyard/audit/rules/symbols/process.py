"""Something in the process defines each symbol that is imported from no library in particular."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator

from wheelyard.audit.findings import Finding, Severity, some_of
from wheelyard.audit.policy import musl, python
from wheelyard.audit.policy.libraries import is_system_library
from wheelyard.audit.policy.symbols import (
    LIBSTDCXX,
    has_known_symbols,
    is_cxx_runtime,
    linux_may_have,
    macos_may_have,
    musl_may_have,
)
from wheelyard.audit.rules.symbols.listing import missing_symbols
from wheelyard.audit.rules.symbols.musl import is_only_glibcs
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView

_COMPILER_RUNTIME = re.compile(r"lib(g?omp|gfortran|quadmath|gcc_s|stdc\+\+|c\+\+)\b")
_MEND = (
    "Compile the source that defines it, link to its library (with the C++ compiler, for C++), "
    "or ship the build of the library that exports it."
)


def check_elf(subject: Subject) -> Iterator[Finding]:
    # What the other wheels of a named split export is not known.
    views = () if subject.companions.binaries else subject.linux_views
    for view in views:
        if view.oldest.libc == "musl":
            yield from _check_musl(subject, view)
            continue
        for member, elf in view.elf.items():
            outside = view.links.outside(member)
            if not all(map(has_known_symbols, outside)):
                continue
            # The linker gives a version to whatever it finds in the real libstdc++.
            saw_libstdcxx = any(library == LIBSTDCXX for library, _ in elf.version_needs)
            names = [
                name
                for name, library in elf.imports
                if library is None
                and not _is_pythons(subject, member, name)
                and (not linux_may_have(name, view.arch, outside) or (saw_libstdcxx and is_cxx_runtime(name)))
                and not view.defines(name)
            ]
            if names:
                yield _finding(subject, member, names, view.links.found.get(member, {}).values(), "glibc")


def _check_musl(subject: Subject, view: LinuxView) -> Iterator[Finding]:
    """musl ignores versions, so no import names its library. It binds them all at once, as it loads."""
    for member, elf in view.elf.items() if musl.knows(view.arch) else ():
        outside = view.links.outside(member)
        # Other rules speak for a library that no musl system has, and for glibc's reserved names.
        if not all(is_system_library(library, view.oldest) for library in outside):
            continue
        names = [
            name
            for name, _ in elf.imports
            if not _is_pythons(subject, member, name)
            and not musl_may_have(name, view.arch, outside)
            and not is_only_glibcs(name, view.arch)
            and not view.defines(name)
        ]
        if names:
            yield _finding(subject, member, names, view.links.found.get(member, {}).values(), "musl")


def check_macho(subject: Subject) -> Iterator[Finding]:
    """`-undefined dynamic_lookup` turns what the linker did not find into a search of the whole process."""
    for view in subject.mac_views:
        for member, each in view.slices.items():
            unknown = [library for library in view.links.outside(member) if not has_known_symbols(library)]
            # Under -flat_namespace, not even what the linker found names its library.
            if unknown and not any(library for _, library in each.imports):
                continue
            names = [
                name
                for name, library in each.imports
                if library is None
                and name.startswith("_")
                and not _is_pythons(subject, member, name[1:])
                and not macos_may_have(name[1:], unknown)
                and not view.defines(name)
            ]
            if names:
                yield _finding(subject, member, names, view.links.found.get(member, {}).values(), "libSystem", unknown)


def _is_pythons(subject: Subject, member: str, name: str) -> bool:
    """Whether the right Python has it is another rule's question."""
    if not python.looks_like_python(name):
        return False
    return python.some_python_has(name) or not subject.pythons.of(member, subject.binaries[member].needed).minors


def _finding(
    subject: Subject, member: str, names: list[str], linked: Collection[str], system: str, unknown: Collection[str] = ()
) -> Finding:
    libraries = sorted(each for each in linked if not _COMPILER_RUNTIME.match(posixpath.basename(each)))
    severity: Severity = "warning"
    if subject.steers_loading:
        unless = " unless the package first loads its supplier with RTLD_GLOBAL"
    elif unknown:
        unless = f" unless it comes with {some_of(list(map(posixpath.basename, unknown)))}"
    elif libraries:
        severity, unless = subject.doubt, ""
    elif subject.has_dependencies:
        unless = " unless a dependency first loads its supplier for the whole process"
    elif not subject.binaries[member].python_modules:
        unless = " unless whatever loads it has the symbol"
    else:
        severity, unless = subject.doubt, ""
    lacking = f"{', '.join(libraries)} nor any other" if libraries else f"Python, {system} nor any"
    detail = f"which neither {lacking} binary of the wheel has: it will not load{unless}"
    return missing_symbols(member, severity, names, detail, _MEND)
