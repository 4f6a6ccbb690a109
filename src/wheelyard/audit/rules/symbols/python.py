"""Each Python that may load a binary has the symbols that it takes from Python."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wheelyard.audit.findings import Finding, Severity, some_of
from wheelyard.audit.policy import python
from wheelyard.audit.pythons import Promise
from wheelyard.audit.rules.symbols.listing import missing_symbols
from wheelyard.audit.subject import Subject
from wheelyard.audit.views import LinuxView, MacView

_ONE_PYTHONS_DLL = re.compile(r"python3(\d{1,3})\.dll")
_LIMIT_IT = "Compile it with Py_LIMITED_API set to the tag's Python, or tag the wheel for the Pythons that have it."
_AVOID_IT = (
    "Compile it with that Python's headers and -Werror=implicit-function-declaration, and use what they declare."
)


def check_unix(subject: Subject) -> Iterator[Finding]:
    views: list[LinuxView | MacView] = [*subject.linux_views, *subject.mac_views]
    for view in views:
        prefix = "_" if isinstance(view, MacView) else ""
        modules = (member for member, facts in view.binaries.items() if facts.python_modules)
        imported = {each for member in modules for each in view.links.closure(member)}
        for member, facts in view.binaries.items():
            imports = view.slices[member].imports if isinstance(view, MacView) else view.elf[member].imports
            names = [name.removeprefix(prefix) for name, library in imports if library is None]
            if facts.kind != "library" or not (names := list(filter(python.some_python_has, names))):
                continue
            promise = subject.pythons.of(member, facts.needed)
            names = [name for name in _suspects(names, "unix", promise) if not view.defines(prefix + name)]
            # The package may choose among several libraries for the running Python.
            yield from _findings(subject, member, names, "unix", promise, certain=member in imported)


def check_windows(subject: Subject) -> Iterator[Finding]:
    for view in subject.windows_views:
        for member, pe in view.pe.items():
            facts = view.binaries[member]
            for dll in facts.needed:
                exporter: python.Exporter
                if named := _ONE_PYTHONS_DLL.fullmatch(dll.lower()):
                    exporter, promise = "windows", Promise(tuple({int(named[1])} & set(python.known_minors())))
                elif dll.lower() == "python3.dll":
                    exporter, promise = "python3.dll", subject.pythons.of(member, facts.needed)
                else:
                    continue
                if view.candidates(member, dll):
                    continue
                names = [name for name, library in pe.imports if library == dll and python.looks_like_python(name)]
                certain = dll not in pe.delayed and bool(named or facts.python_modules)
                yield from _findings(
                    subject, member, _suspects(names, exporter, promise), exporter, promise, certain=certain
                )


def _suspects(names: list[str], exporter: python.Exporter, promise: Promise) -> list[str]:
    def is_unstable(name: str) -> bool:
        return promise.stable_from is not None and python.stable_since().get(name, 999) > promise.stable_from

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
        detail = f"which is not in {where}Python {', '.join(f'3.{minor}' for minor in minors)}: it will not load there"
        yield missing_symbols(member, severity, absent, detail, _AVOID_IT if promise.stable_from is None else _LIMIT_IT)
