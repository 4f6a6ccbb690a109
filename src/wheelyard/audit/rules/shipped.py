"""Files that are sound in themselves, and do harm by being in the wheel as they are."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from wheelyard.audit.findings import Finding, Severity, some_of
from wheelyard.audit.policy import libraries
from wheelyard.audit.policy.windows import is_system_dll
from wheelyard.audit.subject import Subject

_LIBRARY_NAME = re.compile(r"\.(so(\.\d+)*|dylib|dll|pyd)$", re.IGNORECASE)
_NOT_FOR_USERS = re.compile(r"(^|/)(tests?|testing|test_?data|fixtures|docs?|examples?)/")


def check_drivers(subject: Subject) -> Iterator[Finding]:
    loaded = {member for view in subject.linux_views for member in view.links.linked}
    for view in subject.windows_views:
        loaded.update(copy for member in view.pe for copy in view.loads(member))
    for member, facts in subject.binaries.items():
        names = [posixpath.basename(member), (facts.elf and facts.elf.soname) or ""]
        if facts.kind != "library" or facts.python_modules or not any(map(libraries.is_tied_to_kernel, names)):
            continue
        harm = "CUDA or the GPU's other services fail on every machine whose kernel driver is of another version"
        mend = (
            "Leave it out, and let the machine supply it: give the repair tool --exclude with the library's name, "
            "like `auditwheel repair --exclude libcuda.so.1`."
        )
        if member in loaded:
            message = f"{member} is a copy of a GPU driver's library, and the wheel links to it: {harm}."
            yield Finding("vendored-driver", subject.doubt, member, message, mend)
        # Toolkits keep stubs to link against, where no loader looks.
        elif "stubs" not in member.split("/"):
            message = f"{member} is a copy of a GPU driver's library. If it is loaded, {harm}."
            yield Finding("vendored-driver", "warning", member, message, mend)


def check_dll_names(subject: Subject) -> Iterator[Finding]:
    """Only ever a warning: the wheel works until it meets another."""
    for view in subject.windows_views:
        # A program has a process of its own.
        importers = [member for member in view.pe if view.binaries[member].kind == "library"]
        plain = {
            posixpath.basename(copy): copy
            for member in importers
            for copy in view.loads(member)
            if not view.binaries[copy].python_modules and _may_be_shared(subject.name.distribution, copy)
        }
        if plain:
            message = (
                f"The wheel links to its own {some_of(plain)} by a plain name. Windows loads one DLL of each name in a "
                "process, so if another package has a DLL of that name, the one imported second gets the wrong one."
            )
            mend = (
                "Put the project's name in the DLL's, or keep it out of the package and let `delvewheel repair` add it."
            )
            yield Finding("dll-name", "warning", plain[min(plain)], message, mend)


def _may_be_shared(project: str, member: str) -> bool:
    name = posixpath.basename(member).lower()
    if is_system_dll(name) or libraries.is_tied_to_kernel(name) or libraries.has_hash(name):
        return False
    # The name of the project or of its package, as a word of its own, is not one that others would choose.
    package, in_folder, _ = member.partition("/")
    owners = [project, package] if in_folder else [project]
    spellings = ("[-_.]?".join(map(re.escape, canonicalize_name(owner).split("-"))) for owner in owners)
    return not re.search(rf"(^|^lib|[-_.])({'|'.join(spellings)})(?![a-z])", name)


def check_lfs_pointers(subject: Subject) -> Iterator[Finding]:
    for member, scan in subject.scans.items():
        if scan.lfs_size is None:
            continue
        severity: Severity = "error" if _LIBRARY_NAME.search(member) else subject.doubt
        if _NOT_FOR_USERS.search(member):
            severity = "warning"
        message = (
            f"{member} is a Git LFS pointer, and not the file of {scan.lfs_size:,} bytes that it stands for: "
            "whatever opens it gets a few lines of text."
        )
        mend = "Run `git lfs pull` before the build (with actions/checkout, set `lfs: true`), or leave the file out."
        yield Finding("lfs-pointer", severity, member, message, mend)
