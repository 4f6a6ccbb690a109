"""Telling a full disk from other failures, and saying which disk it is."""

from __future__ import annotations

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wheelyard.errors import DiskFullError
from wheelyard.process import CommandFailedError

# Too little for a child to have logged why it failed.
_NO_ROOM_TO_COMPLAIN = 2**16
# A child removes what it has half written. With more than this left, it was speaking of another disk.
_ROOM_AFTER_CLEANING_UP = 2 * 10**9
TEMPORARY_MEND = "Make room there, or set TMPDIR to a folder on another disk."


@contextmanager
def naming_full_disk(place: Path, mend: str | None = None) -> Iterator[None]:
    """For a block that writes under `place`. The system's own error names no file, or the one that was being read."""
    try:
        yield
    except DiskFullError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFullError(place, mend) from error
            if isinstance(cause, CommandFailedError) and (full := _filled_by_child(cause.output, place)):
                raise DiskFullError(full, mend if full == place else TEMPORARY_MEND) from error
            cause = cause.__cause__
        raise


def _filled_by_child(output: str, place: Path) -> Path | None:
    if "disk quota exceeded" in output.lower():
        return place
    bound = _ROOM_AFTER_CLEANING_UP if "no space left" in output.lower() else _NO_ROOM_TO_COMPLAIN
    room = {
        folder: shutil.disk_usage(folder).free for folder in (place, Path(tempfile.gettempdir())) if folder.exists()
    }
    fullest = min(room, key=room.__getitem__)
    return fullest if room[fullest] < bound else None
