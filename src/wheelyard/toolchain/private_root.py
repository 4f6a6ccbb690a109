"""`python private_root.py SETTINGS COMMAND...` runs the command in a user namespace of its own, with no root.

It needs only the standard library. SETTINGS is JSON:
  private     for places like /usr/local: the `folder` that takes its place, and globs of what to `keep` in sight
  writable    if it is there, these folders and the private ones are the only ones that can be written
  offline     whether it has no network
  emulated    a rule for binfmt_misc, by which the target's programs start; it needs Linux 6.7
"""

from __future__ import annotations

import ctypes
import json
import os
import struct
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

_NEW_MOUNTS, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE = 0x1000, 0x4000
_MOUNT_SETATTR, _CURRENT_FOLDER, _WITH_INNER_MOUNTS, _READ_ONLY = 442, -100, 0x8000, 1
_LIBC = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object) -> None:
    if getattr(_LIBC, function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _enter(flags: int, inside: tuple[int, int]) -> None:
    outside = os.getuid(), os.getgid()
    _call("unshare", flags)
    Path("/proc/self/setgroups").write_text("deny")
    for name, own, real in zip(("uid_map", "gid_map"), inside, outside, strict=True):
        Path("/proc/self", name).write_text(f"{own} {real} 1")


def _bind(source: str | Path, place: str | Path) -> None:
    _call("mount", os.fsencode(source), os.fsencode(place), None, _BIND | _RECURSIVE, None)


def _set_read_only(folder: str, *, on: bool) -> None:
    attributes = struct.pack("4Q", _READ_ONLY * on, _READ_ONLY * (not on), 0, 0)
    flags = _WITH_INNER_MOUNTS if on else 0
    _call("syscall", _MOUNT_SETATTR, _CURRENT_FOLDER, os.fsencode(folder), flags, attributes, len(attributes))


def is_mount_point(path: Path) -> bool:
    """Whether it may be all that is left of one: an empty file or folder."""
    return not path.is_symlink() and (not any(path.iterdir()) if path.is_dir() else path.stat().st_size == 0)


def _replace(place: Path, folder: Path, keep: list[str]) -> None:
    for real in [path for pattern in keep for path in place.glob(pattern)]:
        point = folder / real.relative_to(place)
        # Others' files in /tmp come and go, and may be out of reach.
        with suppress(OSError):
            if not os.path.lexists(point):
                point.parent.mkdir(parents=True, exist_ok=True)
                point.mkdir() if real.is_dir() else point.touch()
            if is_mount_point(point):
                _bind(real, point)
    _bind(folder, place)


def set_up(settings: dict[str, Any]) -> None:
    user, folder = (os.getuid(), os.getgid()), Path.cwd()
    _enter(_NEW_USERS | _NEW_MOUNTS | (_NEW_NETWORK if settings.get("offline") else 0), (0, 0))
    if rule := settings.get("emulated"):
        # Without it, configure scripts take the build for a cross build, and guess.
        with suppress(OSError):
            place = tempfile.mkdtemp(prefix="binfmt-")
            _call("mount", b"none", os.fsencode(place), b"binfmt_misc", 0, None)
            Path(place, "register").write_bytes(os.fsencode(rule))
    private = settings.get("private", {})
    for place, each in private.items():
        _replace(Path(place), Path(each["folder"]), each["keep"])
    if writable := settings.get("writable"):
        for each in writable:
            _bind(each, each)
        # The call came with Linux 5.12.
        with suppress(OSError):
            _set_read_only("/", on=True)
        for each in (*writable, *private, "/proc", "/dev", "/dev/shm"):
            with suppress(OSError):
                _set_read_only(each, on=False)
    # As root, tar and install would try to give files to users that the namespace lacks.
    _enter(_NEW_USERS, user)
    os.chdir(folder)


if __name__ == "__main__":
    try:
        set_up(json.loads(sys.argv[1]))
    except OSError as error:
        sys.exit(f"wheelyard: error: no user namespace: {error.strerror}")
    os.execvp(sys.argv[2], sys.argv[2:])
