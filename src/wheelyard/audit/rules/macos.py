"""Each Mach-O slice is one that the tag's oldest macOS will load."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.loader import Unresolved, way_between
from wheelyard.audit.policy import libraries
from wheelyard.audit.rules.suppliers import Suppliers, Verdict
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import MacView

_BIG_SUR, _BIG_SUR_ALIAS = (11, 0), (10, 16)
# Rust and CPython have left older systems behind, while tags copied from an older Python still name them.
_OLDEST_IN_USE = (10, 13)
SYSTEM_FOLDERS = ("/usr/lib/", "/System/Library/")
_VENDOR_IT = "Copy it into the wheel with `delocate-wheel`, or link it statically."
_SIGN_IT = "Sign it after the last edit, with `codesign --force --sign -` or `rcodesign sign`."


def check_signatures(subject: Subject) -> Iterator[Finding]:
    for view in subject.mac_views:
        required = view.arch == "aarch64"
        for member, each in view.slices.items():
            if each.signature_fault:
                message = f"{member} ({view.apple_arch}) has an invalid signature: {each.signature_fault}."
                yield Finding("code-signature", "error" if required else subject.doubt, member, message, _SIGN_IT)
            elif required and not each.signed:
                message = f"{member} (arm64) is not signed, so Apple Silicon will not load it."
                yield Finding("code-signature", "error", member, message, _SIGN_IT)


def check_deployment_targets(subject: Subject) -> Iterator[Finding]:
    for view in subject.mac_views:
        promised = view.oldest.macos_version
        if view.arch == "aarch64" or promised == _BIG_SUR_ALIAS:
            promised = max(promised, _BIG_SUR)
        for member, each in view.slices.items():
            versions, name = dict(each.minimum_versions), f"{member} ({view.apple_arch})"
            if versions and "macOS" not in versions:
                message = f"{name} is built for {min(versions)}, but the wheel is tagged {view.oldest.tag}."
                yield Finding("wrong-platform", "error", member, message, "Build it for macOS.")
            elif (needed := versions.get("macOS", promised)) > promised:
                message = f"{name} needs macOS {_dotted(needed)}, but {view.oldest.tag} promises {_dotted(promised)}."
                mend = f"Build it with MACOSX_DEPLOYMENT_TARGET={_dotted(promised)}"
                # From macOS 11 on, installers know no tag for a minor version.
                if needed[0] == promised[0] >= _BIG_SUR[0] or needed <= _OLDEST_IN_USE:
                    yield Finding("macos-version", subject.doubt, member, message, f"{mend}.")
                else:
                    lowest = f"macosx_{needed[0]}_{needed[1] if needed < _BIG_SUR else 0}"
                    yield Finding("macos-version", "error", member, message, f"{mend}, or tag the wheel {lowest}.")


def check_dependencies(subject: Subject) -> Iterator[Finding]:
    for view in subject.mac_views:
        suppliers = Suppliers(subject)
        for need in view.links.unresolved.values():
            if not _is_on_every_mac(view, need) and (verdict := _verdict(subject, view, suppliers, need)):
                yield verdict.finding(need)


def _is_on_every_mac(view: MacView, need: Unresolved) -> bool:
    if need.library.startswith("@rpath/libswift"):
        return "/usr/lib/swift" in view.slices[need.member].rpaths
    if need.library.startswith("@rpath/libc++"):
        return "/usr/lib" in view.slices[need.member].rpaths
    return posixpath.normpath(need.library).startswith(SYSTEM_FOLDERS)


def _verdict(subject: Subject, view: MacView, suppliers: Suppliers, need: Unresolved) -> Verdict | None:
    name = posixpath.basename(need.library)
    weak = all(dylib.weak for dylib in view.slices[need.member].dylibs if dylib.name == need.library)
    copy = next((member for member in view.slices if posixpath.basename(member) == name), None)
    mend = _VENDOR_IT
    if copy:
        relative = posixpath.normpath(f"{way_between(need.member, copy)}/{name}")
        mend = f"Make it need @loader_path/{relative}, with `install_name_tool -change`."
    elif name.startswith("libpython") or "Python.framework/" in need.library:
        mend = "Do not link to Python: use `-undefined dynamic_lookup`, and the interpreter supplies its symbols."
    elif libraries.is_driver_library(name) or suppliers.is_linked_to_dependency(name):
        return None
    elif verdict := suppliers.left_out(name):
        return verdict
    if not need.library.startswith("@"):
        excused = weak or (not copy and libraries.vendor_runtime(name))
        detail = "a path that is neither relative to the wheel nor part of macOS"
        return Verdict("install-name", subject.doubt if excused else "error", detail, mend)
    if copy:
        # dyld takes a library that is loaded already, if its install name is the one asked for.
        may_be_loaded = view.slices[copy].install_name == need.library and (
            copy in view.links.linked or view.slices[copy].python_modules
        )
        detail = f"which does not lead to {copy}"
        return Verdict("unreachable-library", subject.doubt if weak or may_be_loaded else "error", detail, mend)
    if weak:
        return None
    detail = "which is not in the wheel"
    return suppliers.excuse(need, name, _VENDOR_IT) or Verdict("missing-library", "error", detail, mend)


def _dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"
