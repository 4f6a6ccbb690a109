"""No library asks for an executable stack."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.subject import Subject

# On these, glibc takes a file with no PT_GNU_STACK to need one.
_EXECUTABLE_UNLESS_MARKED = frozenset({"x86_64", "i686", "armv7l", "s390x"})
_MEND = (
    "Link it with -Wl,-z,noexecstack (in LDFLAGS), or run `patchelf --clear-execstack` on it. "
    "The usual cause is assembly with no .note.GNU-stack section. A nested function whose address is taken "
    "really needs one, and must be rewritten."
)


def check_stack(subject: Subject) -> Iterator[Finding]:
    # musl never makes a stack executable for a library, and loads it all the same.
    for view in (view for view in subject.linux_views if view.oldest.libc != "musl"):
        programs = [member for member, facts in view.binaries.items() if facts.kind == "executable"]
        # A program may have one from its start. A library that only programs load is never given to dlopen.
        opened = (member for member in view.elf if member not in view.links.linked and member not in programs)
        modules = (member for member, facts in view.binaries.items() if facts.python_modules)
        at_start = {each for member in programs for each in view.links.closure(member)}
        at_start -= {each for member in (*opened, *modules) for each in view.links.closure(member)}
        for member, elf in view.elf.items():
            unmarked = elf.executable_stack is None and view.arch in _EXECUTABLE_UNLESS_MARKED
            if member not in at_start and (elf.executable_stack or unmarked):
                how = "has no PT_GNU_STACK header, which asks" if unmarked else "asks"
                message = (
                    f"{member} {how} for an executable stack: glibc 2.41 and later (Debian 13, Ubuntu 25.04, "
                    "Fedora 42) refuse to load it into Python."
                )
                yield Finding("executable-stack", subject.doubt, member, message, _MEND)
