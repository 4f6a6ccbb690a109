"""Each Python that may load a binary has the symbols that it takes from Python."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wheelyard.audit.findings import Finding, Severity, some_of
from wheelyard.audit.policy import python
from wheelyard.audit.pythons import Promise
from wheelyard.audit.rules.ios import PYTHON_FRAMEWORK
from wheelyard.audit.rules.symbols.listing import missing_symbols
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView, MacView

_ONE_PYTHONS_DLL = re.compile(r"python3(\d{1,3})(t?)\.dll")
_LIMIT_IT = "Compile it with Py_LIMITED_API set to the tag's Python, or tag the wheel for the Pythons that have it."
_AVOID_IT = (
    "Compile it with that Python's headers and -Werror=implicit-function-declaration, and use what they declare."
)


def check_unix(subject: Subject) -> Iterator[Finding]:
    views: list[LinuxView | MacView] = [
        *subject.linux_views,
        *subject.android_views,
        *subject.mac_views,
        *subject.ios_views,
    ]
    for view in views:
        prefix = "_" if isinstance(view, MacView) else ""
        modules = (member for member, facts in view.binaries.items() if facts.python_modules)
        imported = {each for member in modules for each in view.links.closure(member)}
        for member, facts in view.binaries.items():
            imports = view.slices[member].imports if isinstance(view, MacView) else view.elf[member].imports
            names = [name.removeprefix(prefix) for name, library in imports if library in (None, PYTHON_FRAMEWORK)]
            if facts.kind != "library" or not (names := list(filter(python.some_python_has, names))):
                continue
            promise = subject.pythons.of(member, facts.needed)
            exporter: python.Exporter = "unix-t" if promise.free_threaded else "unix"
            names = [name for name in _suspects(names, exporter, promise) if not view.defines(prefix + name)]
            # The package may choose among several libraries for the running Python.
            yield from _findings(subject, member, names, exporter, promise, certain=member in imported)


def check_windows(subject: Subject) -> Iterator[Finding]:
    for view in subject.windows_views:
        for member, pe in view.pe.items():
            facts = view.binaries[member]
            for dll in facts.needed:
                exporter: python.Exporter
                if named := _ONE_PYTHONS_DLL.fullmatch(dll.lower()):
                    exporter, promise = "windows-t" if named[2] else "windows", Promise((int(named[1]),))
                elif dll.lower() in ("python3.dll", "python3t.dll"):
                    exporter, promise = "python3.dll", subject.pythons.of(member, facts.needed)
                else:
                    continue
                if view.candidates(member, dll):
                    continue
                names = [name for name, library in pe.imports if library == dll and python.looks_like_python(name)]
                if facts.arch == "i686":
                    # The table is of 64-bit builds, which check their stack in another way.
                    names = [name for name in names if name != "PyOS_CheckStack"]
                certain = dll not in pe.delayed and bool(named or facts.python_modules)
                yield from _findings(
                    subject, member, _suspects(names, exporter, promise), exporter, promise, certain=certain
                )


def _suspects(names: list[str], exporter: python.Exporter, promise: Promise) -> list[str]:
    def is_unstable(name: str) -> bool:
        return promise.stable_from is not None and python.stable_since().get(name, 999) > promise.stable_from

    # The rule `free-threading` speaks for these.
    names = [name for name in names if name not in python.FREE_THREADED_DECREF]
    return [name for name in names if python.minors_without(name, exporter, promise.minors) or is_unstable(name)]


def _findings(
    subject: Subject, member: str, names: list[str], exporter: python.Exporter, promise: Promise, *, certain: bool
) -> Iterator[Finding]:
    by_minors: dict[tuple[int, ...], list[str]] = {}
    for name in names:
        by_minors.setdefault(python.minors_without(name, exporter, promise.minors), []).append(name)
    if unstable := by_minors.pop((), None):
        since = python.stable_since()
        listing = some_of([f"{name} (stable from 3.{since[name]})" if name in since else name for name in unstable])
        message = (
            f"{member} imports {listing}, which the stable ABI of Python 3.{promise.stable_from} does not have: "
            "a Python that installs the wheel may lack it, or give it another meaning."
        )
        yield Finding("stable-abi", "warning", member, message, _LIMIT_IT)
    for minors, absent in sorted(by_minors.items()):
        # What is private differs between the builds and the patch releases of one version.
        is_private = promise.stable_from is None and all(name.startswith("_") for name in absent)
        severity: Severity = "error" if certain and not is_private else subject.doubt
        where = "the python3.dll of " if exporter == "python3.dll" else ""
        versions = ", ".join(f"3.{minor}{'t' if exporter.endswith('-t') else ''}" for minor in minors)
        detail = f"which is not in {where}Python {versions}: it will not load there"
        yield missing_symbols(member, severity, absent, detail, _AVOID_IT if promise.stable_from is None else _LIMIT_IT)
