"""No binary of a musllinux wheel needs glibc, or a newer musl than the tag promises."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wheelyard.audit.findings import Finding, some_of
from wheelyard.audit.policy import libraries, musl
from wheelyard.audit.policy.symbols import first_glibc_with_symbol, is_compilers
from wheelyard.audit.rules.symbols.listing import missing_symbols
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView
from wheelyard.platforms.floors import dotted

# The tag names no patch release, and Alpine before 3.20 and Debian 12 have an older one than this.
_NOT_YET_EVERYWHERE = (1, 2, 5)
_PYTHONS_TIME_T = re.compile(
    r"_PyLong_(As|From)Time_t|_PyTime_(\w*(Time_t|Timespec|Timeval)\w*|gmtime|localtime)|_Py_f?stat(_noraise)?"
)


def check_imports(subject: Subject) -> Iterator[Finding]:
    for view in (view for view in subject.linux_views if view.oldest.libc == "musl" and musl.knows(view.arch)):
        for member, elf in view.elf.items():
            names = {each.name for each in elf.imports if not view.defines(each.name)}
            yield from _check_glibc(view, member, names)
            yield from _check_release(view, member, names)
            old, pythons = names & musl.TIME32, [*filter(_PYTHONS_TIME_T.fullmatch, names)]
            if view.arch in ("i686", "armv7l") and view.oldest.libc_version >= (1, 2) and old and pythons:
                message = (
                    f"{member} has a 32-bit time_t, as it imports {some_of(old)}, and passes one to Python's "
                    f"{some_of(pythons)}: on {view.oldest.tag}, Python's has 64 bits."
                )
                yield Finding("time-size", subject.doubt, member, message, "Build it with the headers of musl 1.2.")


def is_only_glibcs(name: str, arch: str) -> bool:
    """Whether glibc's headers put it there: no other library has such reserved names, like __printf_chk."""
    is_reserved = name.startswith("__") and not is_compilers(name)
    return is_reserved and not musl.has(name, arch) and first_glibc_with_symbol(name, arch) is not None


def _check_glibc(view: LinuxView, member: str, names: set[str]) -> Iterator[Finding]:
    """For a binary whose dependency on libc.so.6 was renamed or never recorded. `check_libc` speaks for the others."""
    if any(libraries.libc_of(library) == "glibc" for library in view.binaries[member].needed):
        return
    signs = {name for name in names if is_only_glibcs(name, view.arch)}
    signs |= {version for library, version in view.elf[member].version_needs if libraries.libc_of(library)}
    if signs:
        message = f"{member} is built against glibc ({some_of(signs)}), but the wheel is tagged {view.oldest.tag}."
        yield Finding("wrong-libc", "error", member, message, "Build it against musl, or change the tag.")


def _check_release(view: LinuxView, member: str, names: set[str]) -> Iterator[Finding]:
    since = {name: release for name in names if (release := musl.first_release_with(name))}
    if late := {name: release for name, release in since.items() if release[:2] > view.oldest.libc_version}:
        detail = f"which musl has only from {dotted(max(late.values()))} on: {view.oldest.tag} is not true"
        yield missing_symbols(member, "error", late, detail, f"Tag the wheel musllinux_1_2_{view.arch}.")
    elif late := {name: release for name, release in since.items() if release >= _NOT_YET_EVERYWHERE}:
        detail = f"which musl has only from {dotted(max(late.values()))} on: it will not load with an older 1.2"
        yield missing_symbols(member, "warning", late, detail, "Make it a weak symbol, or use syscall().")
