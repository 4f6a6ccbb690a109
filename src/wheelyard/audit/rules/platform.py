"""Every binary is for the system and the CPU that the tags name."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit.findings import Finding, Severity
from wheelyard.audit.platforms import Platform
from wheelyard.audit.subject import Subject
from wheelyard.binary import BinaryFacts

_FORMAT_NAMES = {"elf": "ELF", "macho": "Mach-O", "pe": "PE", "wasm": "WebAssembly"}
# The distribution behind this tag, RHEL 9, itself needs x86-64-v2, and so do the libraries vendored from it.
_FIRST_V2_GLIBC = (2, 34)


def check_tags(subject: Subject) -> Iterator[Finding]:
    """Says what the audit cannot vouch for, so that a pass claims no more than was checked."""
    for platform in subject.platforms:
        if platform.system == "unknown":
            message = f"The platform tag {platform.tag} is not known, so no binary was compared with it."
            yield Finding("unknown-platform", subject.doubt, None, message, "Check the tag's spelling.")
        elif platform.system == "linux" and platform.libc is None:
            message = f"The tag {platform.tag} does not say which systems the wheel needs; PyPI refuses it."
            yield Finding("plain-linux-tag", "warning", None, message, "Retag it with `auditwheel repair`.")
        elif platform.system == "emscripten" and subject.binaries:
            message = f"For {platform.tag}, only the format and the name of each binary were checked."
            yield Finding("unchecked-platform", "warning", None, message, None)


def check_binaries(subject: Subject) -> Iterator[Finding]:
    for member, facts in subject.binaries.items():
        misfits = [platform for platform in subject.platforms if not _fits(facts, platform)]
        if not misfits:
            continue
        # Packaging tools carry Windows launchers of every CPU as data.
        is_launcher = (facts.format, facts.kind) == ("pe", "executable") and not any(
            platform.system == "windows" for platform in misfits
        )
        severity: Severity = subject.doubt if is_launcher else "error"
        tags = ", ".join(platform.tag for platform in misfits)
        message = (
            f"{member} is {facts.arch} code ({_FORMAT_NAMES[facts.format]} {facts.kind}), "
            f"but the wheel is tagged {tags}."
        )
        if misfits[0].system == "any":
            mend = "Give the wheel the tag of that platform, or leave the file out."
            yield Finding("binary-in-pure-wheel", severity, member, message, mend)
        else:
            rule = "wrong-architecture" if facts.format == misfits[0].format else "wrong-format"
            mend = "Build it with the target's compiler, from a clean build folder, or leave it out."
            yield Finding(rule, severity, member, message, mend)


def _fits(facts: BinaryFacts, platform: Platform) -> bool:
    if platform.system == "unknown":
        return True
    if facts.format != platform.format:
        return False
    has, wanted = set(facts.architectures), set(platform.architectures)
    # Only a Mach-O loader picks its own CPU out of several.
    return has >= wanted if facts.format == "macho" else has == wanted


def check_has_native_code(subject: Subject) -> Iterator[Finding]:
    is_pure = all(platform.system == "any" for platform in subject.platforms)
    has_code = subject.companions.binaries or any(facts.kind != "object" for facts in subject.binaries.values())
    if subject.own_build and not is_pure and not has_code:
        message = f"The wheel is tagged {subject.platforms[0].tag}, but has no native library or program."
        mend = "Look in the build log for an optional extension that failed to compile."
        yield Finding("no-native-code", "error", None, message, mend)


def check_cpu_level(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        for member, elf in view.elf.items():
            if elf.x86_64_level == 1:
                continue
            usual = view.oldest.libc is None or (elf.x86_64_level == 2 and view.oldest.libc_version >= _FIRST_V2_GLIBC)
            message = (
                f"{member} is marked as needing x86-64-v{elf.x86_64_level}, "
                f"but {view.oldest.tag} is installed on any x86-64 CPU."
            )
            mend = "Build it for the baseline CPU, and choose faster code at run time."
            yield Finding("cpu-level", subject.doubt if usual else "error", member, message, mend)
