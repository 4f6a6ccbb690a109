"""Every failure that wheelyard reports, and the exit status of each."""

from __future__ import annotations

import difflib
import errno
from collections.abc import Iterable
from enum import IntEnum


class ExitStatus(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    MISSING_PREREQUISITE = 3
    INTERRUPTED = 130


class WheelyardError(Exception):
    """A failure with a `cause` and, where one is known, the `mend`."""

    exit_status = ExitStatus.FAILED

    def __init__(self, cause: str, mend: str | None = None) -> None:
        super().__init__(cause, mend)
        self.cause = cause
        self.mend = mend

    def __str__(self) -> str:
        return f"{self.cause}\n{self.mend}" if self.mend else self.cause


class CheckFailedError(WheelyardError):
    """A step or a check failed, or nothing fits."""


class DiskFullError(CheckFailedError):
    def __init__(self, place: object, mend: str | None = None) -> None:
        super().__init__(
            f"Cannot write {place}: no space is left on its disk.",
            mend or "Make room there, or choose a folder on another disk.",
        )


class BadInputError(WheelyardError):
    """The usage, the config or an input file is wrong."""

    exit_status = ExitStatus.BAD_INPUT


class MissingPrerequisiteError(WheelyardError):
    """This machine lacks something that the work needs."""

    exit_status = ExitStatus.MISSING_PREREQUISITE


class CannotRunError(MissingPrerequisiteError):
    """This machine cannot run a target's code, though it may build it."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP. Unlike Ctrl-C, it did not reach the children too."""


def explain(error: Exception) -> WheelyardError:
    """Any exception as one that can be shown without its traceback."""
    if isinstance(error, WheelyardError):
        return error
    explained: WheelyardError
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT) and error.filename:
        # A copy's first file is its source.
        explained = DiskFullError(error.filename2 or error.filename)
    elif isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        explained = CheckFailedError(f"{error.strerror or error}{place}.")
    else:
        explained = CheckFailedError(
            f"Unexpected {type(error).__name__}: {error}",
            "This is a fault in wheelyard; --verbose shows where.",
        )
    explained.__cause__ = error
    return explained


def suggest(word: str, choices: Iterable[str]) -> str:
    """The mend for a mistyped `word`: the closest choice, and the whole list."""
    names = list(choices)
    closest = difflib.get_close_matches(word.lower(), names, n=1)
    listing = f"Choose from: {', '.join(names)}."
    return f"Did you mean {closest[0]!r}? {listing}" if closest else listing
