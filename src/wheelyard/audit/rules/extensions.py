"""Each extension module has a file name that the wheel's Pythons will import."""

from __future__ import annotations

import re
from collections.abc import Iterator

from packaging.tags import Tag

from wheelyard.audit.findings import Finding, Severity
from wheelyard.audit.platforms import Platform
from wheelyard.audit.subject import Subject

_EXTENSION = re.compile(
    r"(?P<module>(?:.*/)?[^/.]+)"
    r"(?P<suffix>\.(?:abi3t?(?:-[\w-]+)?|(?:cpython-|pypy|graalpy)\d[\w-]*)\.so|\.(?:cp|pypy|graalpy)\d[\w-]*\.pyd)"
)
_CPYTHON_ABI = re.compile(r"cp(?P<abi>3(?P<minor>\d+)[a-z]*)")
# Where the GNU triplet differs from the architecture's name: its CPU, and what follows the libc.
_TRIPLETS = {
    "i686": ("i386", ""),
    "armv7l": ("arm", "eabihf"),
    "ppc64le": ("powerpc64le", ""),
    "ppc64": ("powerpc64", ""),
}
# Before it, CPython called musl "gnu", unless a distribution had patched it.
_FIRST_MINOR_TO_NAME_MUSL = 11
# It brought abi3t and the stable suffixes that name a platform, and its free-threaded build takes no .abi3.so.
_FIRST_MINOR_WITH_ABI3T = 15


def check_suffixes(subject: Subject) -> Iterator[Finding]:
    modules: dict[str, dict[str, str]] = {}
    for member, scan in subject.scans.items():
        if match := _EXTENSION.fullmatch(member):
            modules.setdefault(match["module"], {})[match["suffix"]] = member
            if not scan.binary and not scan.damage and scan.lfs_size is None:
                message = f"{member} is named as an extension module, but is not a binary."
                mend = "Build it again. A wheel cannot hold a symbolic link in its place."
                yield Finding("corrupt-binary", "error", member, message, mend)
    for module, files in modules.items():
        if f"{module}.so" not in subject.binaries and f"{module}.pyd" not in subject.binaries:
            yield from _check_module(subject, files)
    yield from _check_plain_suffixes(subject)


def _check_plain_suffixes(subject: Subject) -> Iterator[Finding]:
    """A cross build may name a module as its own system would. Only a doubt, as ctypes loads any name."""
    for member, facts in subject.binaries.items():
        stem, _, suffix = member.rpartition("/")[2].partition(".")
        expected = "pyd" if facts.format == "pe" else "so"
        if stem in facts.python_modules and suffix in {"so", "pyd", "dll", "dylib"} - {expected}:
            message = f"{member} is an extension module, but Python does not import a .{suffix} file on its system."
            yield Finding("extension-suffix", subject.doubt, member, message, f"Name it {stem}.{expected}.")


def _check_module(subject: Subject, files: dict[str, str]) -> Iterator[Finding]:
    """A module may come in several files, for several Pythons: one that fits each tag is enough."""
    member = min(files.values())
    for tag in sorted(subject.name.tags, key=str):
        platform = Platform.parse(tag.platform)
        if platform.system in ("any", "unknown") or not files.keys().isdisjoint(_stable_suffixes(tag, platform)):
            continue
        abi = _CPYTHON_ABI.fullmatch(tag.interpreter if tag.abi == "none" else tag.abi)
        if abi:
            expected = _suffixes(abi["abi"], int(abi["minor"]), platform)
            if files.keys().isdisjoint(expected):
                yield _finding(member, tag, "error", f"The expected suffix is {expected[0]}.")
                return
        elif fault := _open_tag_fault(files, tag, platform):
            # Several files show that the package means to serve several Pythons from one wheel.
            yield _finding(member, tag, subject.doubt if len(files) > 1 else "error", fault)
            return


def _stable_suffixes(tag: Tag, platform: Platform) -> list[str]:
    if platform.system == "windows":
        return []
    named = _CPYTHON_ABI.fullmatch(tag.interpreter)
    minor = int(named["minor"]) if named else _FIRST_MINOR_WITH_ABI3T
    if minor < _FIRST_MINOR_WITH_ABI3T:
        return [".abi3.so"]
    endings = ["", *(f"-{name}" for name in _platform_names(minor, platform))]
    return [
        f".{abi}{ending}.so"
        for abi in (["abi3t"] if tag.abi.endswith("t") else ["abi3", "abi3t"])
        for ending in endings
    ]


def _open_tag_fault(files: dict[str, str], tag: Tag, platform: Platform) -> str | None:
    """For a tag that does not name one version of CPython."""
    if tag.abi.startswith("abi3") or tag.interpreter.startswith("py"):
        expected = [*_stable_suffixes(tag, platform), ".pyd"][0]
        if any(suffix.startswith(".abi3") for suffix in files):
            return f"The expected suffix is {expected}."
        return f"Its suffix is for one version of Python only. The expected suffix is {expected}."
    if all(suffix.startswith((".cpython-", ".cp3")) for suffix in files):
        return "Its suffix is for CPython."
    return None


def _suffixes(abi: str, minor: int, platform: Platform) -> list[str]:
    if platform.system == "windows":
        return [f".cp{abi.removesuffix('m')}-{platform.tag}.pyd"]
    return [f".cpython-{abi}-{name}.so" for name in _platform_names(minor, platform)]


def _platform_names(minor: int, platform: Platform) -> list[str]:
    if platform.system == "macos":
        return ["darwin"]
    if platform.system == "ios":
        return [platform.tag.rpartition("_")[2]]
    if platform.system == "emscripten":
        return ["wasm32-emscripten"]
    arch = platform.architectures[0]
    if platform.system == "android":
        return ["arm-linux-androideabi" if arch == "armv7l" else f"{arch}-linux-android"]
    cpu, float_abi = _TRIPLETS.get(arch, (arch, ""))
    if platform.libc == "glibc":
        libcs = ["gnu"]
    elif platform.libc == "musl" and minor >= _FIRST_MINOR_TO_NAME_MUSL:
        libcs = ["musl"]
    else:
        libcs = ["gnu", "musl"]
    return [f"{cpu}-linux-{libc}{float_abi}" for libc in libcs]


def _finding(member: str, tag: Tag, severity: Severity, detail: str) -> Finding:
    message = f"{member} cannot be imported by every Python that installs {tag}. {detail}"
    mend = "Build with the target's EXT_SUFFIX, or tag the wheel for the Python that it was built for."
    return Finding("extension-suffix", severity, member, message, mend)
