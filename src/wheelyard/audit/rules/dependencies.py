"""Every library that an ELF file needs is in the wheel, or on every system that its tags name."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.loader import Unresolved, way_between
from wheelyard.audit.policy import libraries
from wheelyard.audit.rules.suppliers import Suppliers, Verdict
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView

_LOADER_FOLDERS = ("/lib", "/lib64")
_VENDOR_IT = "Copy it into the wheel with `auditwheel repair`, or link it statically."


def check_libc(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        if view.oldest.libc is None:
            continue
        for member, elf in view.elf.items():
            folder, loader = posixpath.split(elf.interpreter or "")
            is_program = view.binaries[member].kind == "executable" and loader
            names = [name for name in view.binaries[member].needed if (member, name) in view.links.unresolved]
            for name in [*names, loader] if is_program else names:
                if (libc := libraries.libc_of(name)) not in (None, view.oldest.libc):
                    message = f"{member} is linked to {libc} ({name}), but the wheel is tagged {view.oldest.tag}."
                    mend = f"Build it against {view.oldest.libc}, or change the tag."
                    yield Finding("wrong-libc", "error", member, message, mend)
                    break
            if is_program and (folder not in _LOADER_FOLDERS or not libraries.libc_of(loader)):
                message = f"{member} is started by {elf.interpreter}, which other systems do not have."
                mend = "Link it for the system's loader, or set that with `patchelf --set-interpreter`."
                yield Finding("program-loader", "error", member, message, mend)


def check_dependencies(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        judge = Judge(subject, view)
        for need in view.links.unresolved.values():
            # check_libc speaks for the C library.
            if not (
                libraries.libc_of(need.library)
                or libraries.is_system_library(need.library, view.oldest)
                or libraries.is_driver_library(need.library)
                or judge.suppliers.is_linked_to_dependency(need.library)
            ):
                yield judge.verdict(need).finding(need)


class Judge:
    """Decides how bad it is that the loader does not find a library."""

    def __init__(self, subject: Subject, view: LinuxView) -> None:
        self._subject, self._view = subject, view
        self.suppliers = Suppliers(subject)
        self._copies: dict[str, list[str]] = {}
        for member, elf in view.elf.items():
            for name in {posixpath.basename(member), elf.soname or ""} - {""}:
                self._copies.setdefault(name, []).append(member)

    def verdict(self, need: Unresolved) -> Verdict:
        doubt, tag = self._subject.doubt, self._view.oldest.tag
        if copies := self._copies.get(posixpath.basename(need.library)):
            return self._unreachable(need, copies)
        if excuse := self.suppliers.excuse(need, need.library, _VENDOR_IT):
            return excuse
        mend = _VENDOR_IT
        if need.library.startswith("libpython"):
            mend = "Do not link to libpython: the interpreter supplies its symbols, and many have no such file."
        severity = "error" if self._view.oldest.libc or self._view.oldest.system == "android" else doubt
        detail = f"which is not in the wheel, and which {tag} does not promise"
        return Verdict("missing-library", severity, detail, mend)

    def _unreachable(self, need: Unresolved, copies: list[str]) -> Verdict:
        view = self._view
        linked = [copy for copy in copies if copy in view.links.linked or view.binaries[copy].python_modules]
        copy = (linked or copies)[0]
        way = way_between(need.member, copy)
        folder = "$ORIGIN" if way == "." else f"$ORIGIN/{way}"
        mend = f"Add {folder} to its RPATH."
        if posixpath.basename(copy) != need.library:
            mend = f"Make it need {posixpath.basename(copy)}, and have {folder} in its RPATH."
        detail = f"but its search path does not lead to {copy}"
        # Where the wheel has a way to load the library, the package may do so first, or set LD_LIBRARY_PATH.
        may_load = linked or self._subject.companions.binaries
        return Verdict("unreachable-library", self._subject.doubt if may_load else "error", detail, mend)
