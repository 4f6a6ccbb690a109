"""The platform tags that a system takes, best first. Part of the probe script: Python 3.8 or later."""

from __future__ import annotations

_MANYLINUX_ALIASES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def glibc_platforms(cpu: str, glibc_minor: int) -> list[str]:
    names = ["linux"]
    for minor in range(glibc_minor, 4 if cpu in ("x86_64", "i686") else 16, -1):
        names += filter(None, (f"manylinux_2_{minor}", _MANYLINUX_ALIASES.get(minor)))
    return [f"{name}_{cpu}" for name in names]


def musl_platforms(cpu: str, musl_minor: int) -> list[str]:
    return [f"linux_{cpu}", *(f"musllinux_1_{minor}_{cpu}" for minor in range(musl_minor, -1, -1))]


def macos_platforms(cpu: str, major: int, minor: int) -> list[str]:
    intel = cpu == "x86_64"
    formats = [cpu, "intel", "fat64", "fat3", "universal2", "universal"] if intel else [cpu, "universal2"]
    since_11 = [f"macosx_{each}_0_{name}" for each in range(major, 10, -1) for name in formats]
    tens = range(minor if major == 10 else 16, 3, -1)
    return since_11 + [f"macosx_10_{each}_{name}" for each in tens for name in (formats if intel else formats[1:])]
