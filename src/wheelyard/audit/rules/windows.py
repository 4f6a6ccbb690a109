"""Each PE file is one that Windows can map, and whose DLLs it will find."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from packaging.tags import Tag

from wheelyard.audit.findings import Finding
from wheelyard.audit.loader import Unresolved
from wheelyard.audit.policy import libraries
from wheelyard.audit.policy.windows import is_system_dll
from wheelyard.audit.rules.suppliers import Suppliers, Verdict
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import WindowsView

_SIZE_LIMIT = 2**31
_INTERPRETER = re.compile(r"(python\d+t?(_d)?|libpypy[\d.]*-c|python-native)\.dll")
_VENDOR_IT = "Copy it into the wheel with `delvewheel repair`, or link it statically."


def check_sizes(subject: Subject) -> Iterator[Finding]:
    for member, facts in subject.binaries.items():
        if facts.pe and (size := max(facts.pe.image_size, subject.members[member].size)) >= _SIZE_LIMIT:
            message = f"{member} takes {size:,} bytes, and Windows loads no binary of 2 GiB ({_SIZE_LIMIT:,}) or more."
            mend = "Strip it, build it for fewer GPU architectures, or divide it into several DLLs."
            finding = Finding("dll-size", "error", member, message, mend)
            yield subject.split_advisor.on_dll(finding, facts.pe.image_size, _SIZE_LIMIT - 1)


def check_dependencies(subject: Subject) -> Iterator[Finding]:
    for view in subject.windows_views:
        suppliers = Suppliers(subject)
        for member in view.pe:
            for library in view.binaries[member].needed:
                need = Unresolved(member, library, ())
                if verdict := _verdict(subject, view, suppliers, need):
                    yield verdict.finding(need)


def _verdict(subject: Subject, view: WindowsView, suppliers: Suppliers, need: Unresolved) -> Verdict | None:
    if is_system_dll(need.library) or libraries.is_driver_library(need.library):
        return None
    if subject.companions.has_dll(need.library):
        return None
    if subject.steers_loading and suppliers.is_linked_to_dependency(need.library):
        return None
    if copies := view.candidates(need.member, need.library):
        if view.are_neighbours(need.member, copies[0]) or subject.steers_loading:
            return None
        detail = f"but no Python file of the wheel adds the folder of {copies[0]} to the search path"
        mend = f"Put it beside {posixpath.basename(need.member)}, or call os.add_dll_directory before the import."
        return Verdict("unreachable-library", subject.doubt, detail, mend)
    if _INTERPRETER.fullmatch(need.library.lower()):
        return _interpreter_verdict(subject, view, need)
    if excuse := suppliers.excuse(need, need.library, _VENDOR_IT):
        return excuse
    detail = "which is not in the wheel, and is not part of Windows"
    if need.library in view.pe[need.member].delayed:
        return Verdict("missing-library", subject.doubt, f"{detail}; it is loaded at its first use", _VENDOR_IT)
    return Verdict("missing-library", "error", detail, _VENDOR_IT)


def _interpreter_verdict(subject: Subject, view: WindowsView, need: Unresolved) -> Verdict | None:
    library = need.library.lower()
    # A file that is named for one Python is loaded by no other; `extension-suffix` compares it with the tags.
    named = re.search(r"\.(cp3\d+t?)-\w+\.pyd$", need.member)
    tags = [Tag(named[1].rstrip("t"), named[1], view.platform.tag)] if named else sorted(subject.name.tags, key=str)
    for tag in tags:
        expected = _interpreter_dlls(tag)
        if expected and library not in expected:
            detail = f"which not every Python that installs {tag} has"
            mend = f"Link it to {expected[0]}, or tag the wheel for the Python that it was built for."
            return Verdict("python-dll", "error", detail, mend)
    return None


def _interpreter_dlls(tag: Tag) -> list[str]:
    """Empty for an interpreter other than CPython."""
    if exact := re.fullmatch(r"cp(3\d+)(t?)m?", tag.interpreter if tag.abi == "none" else tag.abi):
        return [f"python{exact[1]}{exact[2]}.dll", f"python3{exact[2]}.dll"]
    if tag.abi == "abi3t":
        return ["python3t.dll"]
    if tag.abi == "abi3" or tag.interpreter.startswith("py"):
        return ["python3.dll", "python3t.dll"]
    return []
