"""Who, besides the system, may supply a library that the wheel lacks."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelyard.audit.findings import Finding, Severity
from wheelyard.audit.loader import ENVIRONMENT, Unresolved, location
from wheelyard.audit.policy import libraries
from wheelyard.audit.subject import Subject
from wheelyard.wheel.layout import SITE_PACKAGES

_PROJECT_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")


class Verdict(NamedTuple):
    """How bad it is that the loader does not find a library."""

    rule: str
    severity: Severity
    detail: str
    mend: str

    def finding(self, need: Unresolved) -> Finding:
        message = f"{need.member} needs {need.library}, {self.detail}."
        return Finding(self.rule, self.severity, need.member, message, self.mend, need.library)


class Suppliers:
    def __init__(self, subject: Subject) -> None:
        self._doubt, self._outside = subject.doubt, subject.outside
        requirements = subject.metadata.get_all("Requires-Dist", []) if subject.metadata else []
        names = (_PROJECT_NAME.match(str(requirement)) for requirement in requirements)
        # An extra may name the project itself.
        self._projects = sorted(
            {canonicalize_name(name[1]) for name in names if name} - {canonicalize_name(subject.name.distribution)}
        )
        self._is_part = subject.companions.is_part
        self._own_folders = {posixpath.dirname(location(member)) for member in subject.members}
        self._own_families = {_first_word(name) for name in (*subject.members, subject.name.distribution)}

    def is_linked_to_dependency(self, library: str) -> bool:
        """Whether the build found it in a dependency, and led the binary there."""
        return bool(self._outside.get(posixpath.basename(library)))

    def left_out(self, library: str) -> Verdict | None:
        """For one that the build left out on purpose, and that the loader will not find unaided."""
        if (project := self._outside.get(posixpath.basename(library))) is None:
            return None
        if project:
            mend = f"Import {project} first, or call os.add_dll_directory with that DLL's folder."
            return Verdict("dependency-library", "warning", f"which the dependency {project} installs", mend)
        detail = "which was excluded from the repair"
        return Verdict("excluded-library", "warning", detail, "Tell users that their machines must have it.")

    def excuse(self, need: Unresolved, name: str, vendor_it: str) -> Verdict | None:
        """`name` is the library without the loader's own prefix, like `@rpath/`."""
        if verdict := self.left_out(name):
            return verdict
        if vendor := libraries.vendor_runtime(name):
            detail = f"a part of the {vendor} runtime that is not in the wheel"
            return Verdict("vendor-runtime", self._doubt, detail, f"{vendor_it} Otherwise users must install it.")
        if supplier := self._supplier(need, name):
            detail = f"which is not in the wheel; {supplier} may supply it"
            mend = f"{vendor_it} Otherwise import its supplier first."
            return Verdict("dependency-library", self._doubt, detail, mend)
        return None

    def _supplier(self, need: Unresolved, name: str) -> str | None:
        for project in self._projects:
            if libraries.may_ship(project, name):
                return f"the dependency {project}"
        for folder in need.folders:
            path = folder.removeprefix(ENVIRONMENT).removeprefix(SITE_PACKAGES)
            if folder not in self._own_folders and self._may_be_a_dependencys(path):
                return f"a dependency that installs {path}"
        # A part does not repeat the requirements of its common wheel.
        return "a dependency of the common wheel" if self._is_part and not name.startswith("libpython") else None

    def _may_be_a_dependencys(self, folder: str) -> bool:
        """Inside the wheel's own packages, only a project of the same family installs: PyQt6-Qt6 in PyQt6."""
        family = _first_word(folder)
        if family in self._own_families:
            return any(_first_word(project) == family for project in self._projects)
        return bool(self._projects) and folder != SITE_PACKAGES.rstrip("/")


def _first_word(name: str) -> str:
    return re.split(r"[-_./]", name.lower(), maxsplit=1)[0]
