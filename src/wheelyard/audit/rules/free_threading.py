"""Each module is compiled with or without the GIL, as its tag says: the two lay out their objects differently."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.audit.findings import Finding
from wheelyard.audit.policy.python import FREE_THREADED_DECREF, GIL_DECREF
from wheelyard.audit.subject import Subject
from wheelyard.binary import BinaryFacts


def check_modules(subject: Subject) -> Iterator[Finding]:
    for member, facts in subject.binaries.items():
        kinds = subject.pythons.threading_of(member) if facts.python_modules else set()
        for names in _imports(facts) if kinds else ():
            is_free_threaded = not names.isdisjoint(FREE_THREADED_DECREF)
            if True in kinds and GIL_DECREF in names and not is_free_threaded:
                message = f"{member} counts references as a Python with the GIL does: a free-threaded one would crash."
                mend = "Compile it with Py_GIL_DISABLED defined, which on Windows the build must do itself."
                yield Finding("free-threading", "error", member, message, mend)
            elif False in kinds and is_free_threaded:
                message = f"{member} is compiled for a free-threaded Python: one with the GIL cannot load it."
                mend = "Compile it with the headers of the tag's Python, from a clean build folder."
                yield Finding("free-threading", "error", member, message, mend)


def _imports(facts: BinaryFacts) -> Iterator[set[str]]:
    if own := facts.elf or facts.pe:
        yield {each.name for each in own.imports}
    yield from ({each.name.removeprefix("_") for each in part.imports} for part in facts.slices)
