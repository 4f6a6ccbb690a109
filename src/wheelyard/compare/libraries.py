"""Differences in native libraries: those that a wheel holds, those that it needs, and OpenMP."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit import is_driver_library
from wheelyard.audit.platforms import Platform
from wheelyard.audit.policy.libraries import is_system_library, libc_of
from wheelyard.compare.contents import Contents
from wheelyard.compare.names import COMPILER_RUNTIMES, OPENMP, library_label
from wheelyard.compare.openmp import OpenMp
from wheelyard.compare.results import Found

_ANY_LINUX = Platform.parse("linux_x86_64")


def library_differences(ours: Contents, theirs: Contents, *, same_platform: bool) -> Iterator[Found]:
    new = ours.libraries.keys() - theirs.libraries.keys() - {OPENMP}
    for name in sorted(theirs.libraries.keys() - ours.libraries.keys() - {OPENMP}):
        # The version may be in the name, as in libpng16.
        if renamed := next((each for each in sorted(new) if _unversioned(each) == _unversioned(name)), None):
            new.remove(renamed)
            yield Found("library", name, "changed", f"now {ours.libraries[renamed].label}")
        else:
            yield _no_longer_held(name, ours, theirs, same_platform)
    for name in new:
        yield Found("library", name, "added", f"holds {ours.libraries[name].label}")
    if same_platform:
        yield from _no_longer_needed(ours, theirs)


def openmp_differences(ours: Contents, theirs: Contents) -> Iterator[Found]:
    now, before = (
        max((each.openmp for each in side.binaries.values()), default=OpenMp.NONE) for side in (ours, theirs)
    )
    serial = sorted(
        name
        for name, binary in ours.binaries.items()
        if name in theirs.binaries and binary.openmp < theirs.binaries[name].openmp == OpenMp.PARALLEL
    )
    if serial:
        more = f" and {len(serial) - 1} more" if serial[1:] else ""
        yield Found("library", OPENMP, "lost", f"{serial[0]}{more} no longer use{'s' * (not more)} OpenMP")
    elif now < before and not ours.elsewhere:
        yield Found("library", OPENMP, "lost", "nothing uses OpenMP any more")
    elif now and not before:
        yield Found("library", OPENMP, "added", "uses OpenMP")
    elif _is_left_to_the_user(ours) and not _is_left_to_the_user(theirs) and before:
        yield Found("library", OPENMP, "lost", f"needs {_openmp_runtime(ours)}")
    elif now and before and _openmp_runtime(ours) != _openmp_runtime(theirs):
        yield Found("library", OPENMP, "changed", f"{_openmp_runtime(ours)}, was {_openmp_runtime(theirs)}")


def _is_left_to_the_user(contents: Contents) -> bool:
    return OPENMP in contents.needed and OPENMP not in {*contents.libraries, *contents.elsewhere}


def _openmp_runtime(contents: Contents) -> str:
    if OPENMP in contents.libraries:
        return contents.libraries[OPENMP].label.partition(".")[0]
    if OPENMP in contents.needed:
        return f"the machine's {library_label(contents.needed[OPENMP]).partition('.')[0]}"
    return "no separate runtime"


def _no_longer_held(name: str, ours: Contents, theirs: Contents, same_platform: bool) -> Found:
    library = theirs.libraries[name]
    if name in ours.elsewhere:
        return Found("library", name, "changed", "moved to a GPU part")
    if name in COMPILER_RUNTIMES:
        return Found("library", name, "changed", "the system's" if name in ours.needed else "static, or not needed")
    if library.vendored and name in ours.needed:
        is_there = _is_of_the_system(ours.needed[name]) or is_driver_library(library_label(ours.needed[name]))
        return Found("library", name, "changed" if is_there else "lost", "not vendored, so the machine must have it")
    if library.vendored:
        used = library.exports.c & {symbol for each in theirs.binaries.values() for symbol in each.imports}
        if used and used <= {symbol for each in ours.binaries.values() for symbol in each.exports.c}:
            return Found("library", name, "changed", "now linked into another binary")
        if not same_platform:
            return Found("library", name, "changed", "vendored only on another platform")
    return Found("library", name, "lost", f"held {library.label}")


def _no_longer_needed(ours: Contents, theirs: Contents) -> Iterator[Found]:
    """Libraries that the reference takes from the machine, as pip's own build does, or as any wheel does a driver."""
    known = {*ours.needed, *ours.libraries, *theirs.libraries, *ours.elsewhere, *COMPILER_RUNTIMES, OPENMP}
    for name, asked_as in theirs.needed.items():
        if name in known:
            continue
        label = library_label(asked_as)
        if is_driver_library(label):
            yield Found("library", name, "lost", f"no longer uses the driver's {label}")
        # It may well be linked statically, and the many DLLs of Windows itself differ with the compiler.
        elif not _is_of_the_system(asked_as) and not label.lower().endswith((".dll", ".drv", ".exe")):
            yield Found("library", name, "changed", f"no longer needs {label}")


def _is_of_the_system(needed: str) -> bool:
    is_apples = needed.startswith(("/usr/lib/", "/System/Library/"))
    return is_apples or bool(libc_of(needed)) or is_system_library(needed, _ANY_LINUX)


def _unversioned(name: str) -> str:
    return name.rstrip("0123456789")
