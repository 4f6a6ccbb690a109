"""Extensions that a build started on and went on without, as setuptools does with an optional one."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from wheelyard.report import ReportedFinding
from wheelyard.wheel import WheelReader

_STARTED = re.compile(r"building '([\w./-]+)' extension$", re.MULTILINE)
_GIVEN_UP = re.compile(r'building extension "([\w./-]+)" failed: (.*)')
# GCC, Clang, gfortran, MSVC, the linkers and the compiler wrapper.
_ERROR = re.compile(r"\b[Ee]rror(?: [A-Z]+\d+)?: |: undefined reference to |\bld\S*: cannot find ")
_COMPILED = re.compile(r" -c (\S+)")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SHOWN_ERRORS, _SHOWN_LENGTH = 3, 300


def extensions_left_out(wheel: Path, log: Path) -> list[ReportedFinding]:
    """A probe that is meant to fail is no extension, or else is compiled from a temporary folder."""
    output = _COLOUR.sub("", log.read_text(encoding="utf-8", errors="replace")) if log.exists() else ""
    with WheelReader(wheel) as reader:
        missing = {name: why for name, why in _failures(output) if not _is_among(name, reader.members)}
    return [
        ReportedFinding(
            rule="left-out",
            severity="warning",
            member=None,
            message="\n  ".join([f"The extension {name} failed to build, and the wheel goes without it:", *why]),
        )
        for name, why in missing.items()
    ]


def _failures(output: str) -> Iterator[tuple[str, list[str]]]:
    given_up = {match[1]: match for match in _GIVEN_UP.finditer(output)}
    starts = list(_STARTED.finditer(output))
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        name, end = start[1], following.start() if following else len(output)
        if warning := given_up.get(name):
            # In a parallel build, other extensions start before this one's error shows.
            yield name, _errors(output[start.end() : warning.start()]) or [warning[2].strip()[:_SHOWN_LENGTH]]
            continue
        # The project's own build_ext has caught the failure.
        section = output[start.end() : end]
        is_probe = all(source.startswith("/") and "/source/" not in source for source in _COMPILED.findall(section))
        if not is_probe and (errors := _errors(section)):
            yield name, errors


def _errors(output: str) -> list[str]:
    lines = (line.strip()[:_SHOWN_LENGTH] for line in output.splitlines() if _ERROR.search(line))
    return list(dict.fromkeys(lines))[:_SHOWN_ERRORS]


def _is_among(extension: str, members: Collection[str]) -> bool:
    """setup() may put a package's name before an extension's."""
    wanted = "/" + extension.replace(".", "/")
    paths = (PurePosixPath("/", member) for member in members if member.endswith((".so", ".pyd", ".dylib", ".dll")))
    return any(str(path.parent / path.name.partition(".")[0]).endswith(wanted) for path in paths)
