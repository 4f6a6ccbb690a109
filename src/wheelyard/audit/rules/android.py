"""Each ELF file is one that the tag's oldest Android, and its newest, will load."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.policy import android, libraries, python
from wheelyard.audit.rules.alignment import alignment_fault
from wheelyard.audit.rules.dependencies import Judge
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView

_LIBPYTHON = re.compile(r"libpython3(\.\d+t?)?\.so")
# From Android 15 on, 64-bit devices may have such pages.
_LARGE_PAGE = 2**14


def check_binaries(subject: Subject) -> Iterator[Finding]:
    for view in subject.android_views:
        tag, promised = view.oldest.tag, view.oldest.system_version[0]
        for member, elf in view.elf.items():
            if elf.android_api and elf.android_api > promised:
                message = f"{member} is built for API level {elf.android_api}, but {tag} promises {promised}."
                mend = f"Build it with ANDROID_API_LEVEL={promised}, or tag the wheel android_{elf.android_api}."
                yield Finding("android-version", subject.doubt, member, message, mend)
            if view.arch in ("aarch64", "x86_64") and (fault := alignment_fault(elf.segments, _LARGE_PAGE, True)):
                mend = f"Link it with -Wl,-z,max-page-size={_LARGE_PAGE}."
                yield Finding("page-alignment", subject.doubt, member, f"{member} {fault}.", mend)


def check_dependencies(subject: Subject) -> Iterator[Finding]:
    for view in subject.android_views:
        judge, system = Judge(subject, view), android.system_libraries(view.oldest.system_version[0])
        for need in view.links.unresolved.values():
            if (
                need.library in system
                or libraries.is_driver_library(need.library)
                or _LIBPYTHON.fullmatch(need.library)
            ):
                continue
            if libc := libraries.libc_of(need.library):
                message = (
                    f"{need.member} is linked to {libc} ({need.library}), but the wheel is tagged {view.oldest.tag}."
                )
                yield Finding("wrong-libc", "error", need.member, message, "Build it with the Android NDK.")
            else:
                yield judge.verdict(need).finding(need)
        yield from _check_libpython(subject, view)


def _check_libpython(subject: Subject, view: LinuxView) -> Iterator[Finding]:
    """Android's linker shows a library only the symbols of those that it names."""
    abis = {tag.abi for tag in subject.name.tags}
    own = {f"libpython3.{abi[3:]}.so" for abi in abis if re.fullmatch(r"cp3\d+t?", abi)}
    for member, facts in view.binaries.items():
        linked = {name for each in view.links.closure(member) for name in view.binaries[each].needed}
        linked = set(filter(_LIBPYTHON.fullmatch, linked))
        mend = f"Link it to {min(own, default='libpython3.so')}."
        if own and (wrong := linked - own - {"libpython3.so"}):
            message = f"{member} needs {min(wrong)}, which the wheel's Python does not have."
            yield Finding("python-dll", "error", member, message, mend)
        elif (
            not linked
            and facts.python_modules
            and any(python.some_python_has(each.name) for each in view.elf[member].imports)
        ):
            message = f"{member} calls Python and is not linked to it, which Android requires."
            yield Finding("python-dll", "error", member, message, mend)
