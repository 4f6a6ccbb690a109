"""The part of a failed build's output that says why: the first real error, and no Python traceback."""

from __future__ import annotations

import re

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
# Of compilers, linkers, Cargo, CMake, Meson, configure and the compiler wrapper.
_ERROR = re.compile(
    r"\S:\d+(:\d+)?: (fatal )?[Ee]rror\b|^(wheelyard|configure|\S*ld\S*|\S*g?cc\S*|zig): (fatal )?error\b"
    r"|: undefined reference to |\bld\S*: cannot find |^error(\[E\d+\]: |: (failed to run|linking with|rustc \d))"
    r"|^CMake Error|:\d+:\d+: ERROR: "
)
# What comes before one of these is another step's, perhaps a probe that was meant to fail.
_NEW_STEP = re.compile(r"^(FAILED: |building '|running |\[\d+/\d+\] |-- |checking |\s+Compiling |\S*wheelyard-\S+ -)")
_FRAME = re.compile(
    r'\s*(File ".*", line \d+|Traceback \(most recent call last\)|During handling of|The above exception)'
)
_BEFORE, _BEFORE_RAISING, _FROM_THE_ERROR, _END = 3, 8, 18, 6
# An error that is further from the end than this was passed over.
_NEAR_THE_END = 400


def excerpt(output: str) -> str:
    lines = _without_frames(_COLOUR.sub("", output).rstrip().splitlines())
    errors = [
        number for number, line in enumerate(lines) if _ERROR.search(line) and len(lines) - number < _NEAR_THE_END
    ]
    if not errors:
        raised = (number for number, line in enumerate(lines) if _FRAME.match(line))
        start = next((number for number in raised if len(lines) - number < _FROM_THE_ERROR), 0)
        return "\n".join(lines[max(start - _BEFORE_RAISING, 0) :])
    step = max((number for number in range(errors[-1]) if _NEW_STEP.match(lines[number])), default=0)
    first = next(number for number in range(step, len(lines)) if _ERROR.search(lines[number]))
    start, stop = max(first - _BEFORE, step), first + _FROM_THE_ERROR
    rest = lines[stop:]
    return "\n".join([*lines[start:stop], *(["...", *rest[-_END:]] if len(rest) > _END else rest)])


def _without_frames(lines: list[str]) -> list[str]:
    """The last frame in the project's own code stays, as the fault may be there."""
    kept: list[str] = []
    own: list[str] = []
    depth, is_own = None, False
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if _FRAME.match(line):
            depth, is_own = indent, 'File "' in line and bool(re.search(r'"(<string>|[^/<"]+|.*/source/.*)"', line))
            own = [line] if is_own else own
        elif depth is not None and indent > depth:
            own += [line] * is_own
        else:
            kept += [*own, line]
            own, depth = [], None
    return kept
