"""Every library that a binary needs is in the wheel, or on every system that its tags name."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from wheelyard.audit.findings import Finding, Severity
from wheelyard.audit.loader import ENVIRONMENT, Unresolved, location
from wheelyard.audit.policy import libraries
from wheelyard.audit.subject import LinuxView, Subject
from wheelyard.wheel.layout import SITE_PACKAGES

_PROJECT_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")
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
        judge = _Judge(subject, view)
        for need in view.links.unresolved.values():
            # check_libc speaks for the C library.
            if not (
                libraries.libc_of(need.library)
                or libraries.is_system_library(need.library, view.oldest)
                or libraries.is_driver_library(need.library)
            ):
                yield judge.finding(need)


class _Judge:
    """Decides how bad it is that the loader does not find a library."""

    def __init__(self, subject: Subject, view: LinuxView) -> None:
        self._subject, self._view = subject, view
        requirements = subject.metadata.get_all("Requires-Dist", []) if subject.metadata else []
        names = (_PROJECT_NAME.match(str(requirement)) for requirement in requirements)
        # An extra may name the project itself.
        self._projects = sorted(
            {canonicalize_name(name[1]) for name in names if name} - {canonicalize_name(subject.name.distribution)}
        )
        self._own_folders = {posixpath.dirname(location(member)) for member in subject.members}
        self._own_families = {_first_word(name) for name in (*subject.members, subject.name.distribution)}
        self._copies: dict[str, list[str]] = {}
        for member, elf in view.elf.items():
            for name in {posixpath.basename(member), elf.soname or ""} - {""}:
                self._copies.setdefault(name, []).append(member)

    def finding(self, need: Unresolved) -> Finding:
        rule, severity, detail, mend = self._verdict(need)
        return Finding(rule, severity, need.member, f"{need.member} needs {need.library}, {detail}.", mend)

    def _verdict(self, need: Unresolved) -> tuple[str, Severity, str, str]:
        doubt, tag = self._subject.doubt, self._view.oldest.tag
        if copies := self._copies.get(posixpath.basename(need.library)):
            return self._unreachable(need, copies)
        if vendor := libraries.vendor_runtime(need.library):
            detail = f"a part of the {vendor} runtime that is not in the wheel"
            return "vendor-runtime", doubt, detail, f"{_VENDOR_IT} Otherwise users must install it."
        if supplier := self._supplier(need):
            detail = f"which is not in the wheel; {supplier} may supply it"
            return (
                "dependency-library",
                doubt,
                detail,
                f"{_VENDOR_IT} Otherwise import its supplier first.",
            )
        mend = _VENDOR_IT
        if need.library.startswith("libpython"):
            mend = "Do not link to libpython: the interpreter supplies its symbols, and many have no such file."
        severity = "error" if self._view.oldest.libc else doubt
        return (
            "missing-library",
            severity,
            f"which is not in the wheel, and which {tag} does not promise",
            mend,
        )

    def _unreachable(self, need: Unresolved, copies: list[str]) -> tuple[str, Severity, str, str]:
        view = self._view
        linked = [copy for copy in copies if copy in view.links.linked or view.binaries[copy].python_modules]
        copy = (linked or copies)[0]
        origin = posixpath.dirname(location(need.member))
        way = posixpath.relpath(posixpath.dirname(location(copy)), origin)
        folder = "$ORIGIN" if way == "." else f"$ORIGIN/{way}"
        mend = f"Add {folder} to its RPATH."
        if posixpath.basename(copy) != need.library:
            mend = f"Make it need {posixpath.basename(copy)}, and have {folder} in its RPATH."
        detail = f"but its search path does not lead to {copy}"
        # Where the wheel has a way to load the library, the package may do so first, or set LD_LIBRARY_PATH.
        return "unreachable-library", self._subject.doubt if linked else "error", detail, mend

    def _supplier(self, need: Unresolved) -> str | None:
        for project in self._projects:
            if libraries.may_ship(project, need.library):
                return f"the dependency {project}"
        for folder in need.folders:
            path = folder.removeprefix(ENVIRONMENT).removeprefix(SITE_PACKAGES)
            if folder not in self._own_folders and self._may_be_a_dependencys(path):
                return f"a dependency that installs {path}"
        return None

    def _may_be_a_dependencys(self, folder: str) -> bool:
        """Inside the wheel's own packages, only a project of the same family installs: PyQt6-Qt6 in PyQt6."""
        family = _first_word(folder)
        if family in self._own_families:
            return any(_first_word(project) == family for project in self._projects)
        return bool(self._projects) and folder != SITE_PACKAGES.rstrip("/")


def _first_word(name: str) -> str:
    return re.split(r"[-_./]", name.lower(), maxsplit=1)[0]
