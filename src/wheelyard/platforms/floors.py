"""The oldest glibc and macOS that a wheel may be built for."""

from __future__ import annotations

import re

from wheelyard.errors import BadInputError

Floor = tuple[int, int]

# Those that the key `glibc` takes, with their manylinux images.
GLIBC_IMAGES: dict[Floor, str] = {(2, 17): "manylinux2014", (2, 28): "manylinux_2_28"}
FIRST_APPLE_SILICON: Floor = (11, 0)
# zig links its own C++ library into each binary, and that calls functions which came with this version.
OLDEST_MACOS: Floor = (10, 13)
# Apple went from 15 to 26. Since 11, installers know only major versions.
MACOS_FLOORS: tuple[Floor, ...] = (OLDEST_MACOS, (10, 14), (10, 15), *((major, 0) for major in (*range(11, 16), 26)))


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def find_glibc(text: str) -> Floor:
    if floor := next((floor for floor in GLIBC_IMAGES if dotted(floor) == text), None):
        return floor
    raise BadInputError(f"wheelyard cannot build for glibc {text!r}.", 'Write "2.17" or "2.28".')


def find_macos(text: str) -> Floor:
    version = macos_version(text)
    if (floor := macos_floor_for(version)) == version:
        return floor
    why = "zig's C++ library needs a newer one" if version < OLDEST_MACOS else "no wheel's tag can name it"
    raise BadInputError(f"wheelyard cannot build for macOS {text}: {why}.", f'Write "{dotted(floor)}".')


def macos_version(text: str) -> tuple[int, ...]:
    """As MACOSX_DEPLOYMENT_TARGET is written."""
    if match := re.fullmatch(r"(\d\d)(?:\.(\d\d?))?(?:\.(\d\d?))?", text.strip(), re.ASCII):
        major, minor, patch = (int(part or 0) for part in match.groups())
        version = (major, minor, patch) if patch else (major, minor)
        if (10, 0) <= version <= MACOS_FLOORS[-1]:
            return version
    listed = ", ".join(map(dotted, MACOS_FLOORS))
    raise BadInputError(f"{text!r} is not a version of macOS that wheelyard knows.", f"Choose from: {listed}.")


def macos_floor_for(version: tuple[int, ...]) -> Floor:
    """The oldest one whose tag is true of code that needs this version."""
    return next(floor for floor in MACOS_FLOORS if floor >= version)
