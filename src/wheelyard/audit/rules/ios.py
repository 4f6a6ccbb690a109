"""Each Mach-O slice is one that the tag's iOS, or its simulator, will load. The app signs them."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.rules.macos import SYSTEM_FOLDERS
from wheelyard.audit.rules.suppliers import Suppliers, Verdict
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import MacView
from wheelyard.platforms.floors import dotted

PYTHON_FRAMEWORK = "@rpath/Python.framework/Python"

_DEVICE, _SIMULATOR = "iOS", "the iOS simulator"
_FIRST_ARM_SIMULATOR = (14, 0)
_LINK_IT = "Link it statically: an app loads libraries only from frameworks."


def check_deployment_targets(subject: Subject) -> Iterator[Finding]:
    for view in subject.ios_views:
        promised, platforms = view.oldest.system_version, _platforms(view)
        if (view.arch, platforms[0]) == ("aarch64", _SIMULATOR):
            promised = max(promised, _FIRST_ARM_SIMULATOR)
        for member, each in view.slices.items():
            versions = dict(each.minimum_versions)
            needed = next((versions[platform] for platform in platforms if platform in versions), None)
            if versions and needed is None:
                message = f"{member} is built for {min(versions)}, but the wheel is tagged {view.oldest.tag}."
                yield Finding("wrong-platform", "error", member, message, f"Build it for {platforms[0]}.")
            elif needed and needed > promised:
                message = f"{member} needs iOS {dotted(needed)}, but {view.oldest.tag} promises {dotted(promised)}."
                mend = f"Build it with IPHONEOS_DEPLOYMENT_TARGET={dotted(promised)}, or change the tag."
                yield Finding("ios-version", "error", member, message, mend)


def _platforms(view: MacView) -> tuple[str, ...]:
    if not view.oldest.tag.endswith("simulator"):
        return (_DEVICE,)
    # The older load command has no word for a simulator, and Intel code for iOS can be nothing else.
    return (_SIMULATOR, _DEVICE) if view.arch == "x86_64" else (_SIMULATOR,)


def check_dependencies(subject: Subject) -> Iterator[Finding]:
    for view in subject.ios_views:
        suppliers = Suppliers(subject)
        for need in view.links.unresolved.values():
            weak = all(dylib.weak for dylib in view.slices[need.member].dylibs if dylib.name == need.library)
            if weak or need.library == PYTHON_FRAMEWORK or posixpath.normpath(need.library).startswith(SYSTEM_FOLDERS):
                continue
            excuse = suppliers.excuse(need, posixpath.basename(need.library), _LINK_IT)
            lacking = Verdict("missing-library", "error", "which is neither in the wheel nor part of iOS", _LINK_IT)
            yield (excuse or lacking).finding(need)
