"""The native libraries whose other names wheelyard knows, from libraries.toml."""

from __future__ import annotations

import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

# PEP 725 writes dep:generic/libyaml, with any version after an @.
_DEP_URL = re.compile(r"(?:dep|pkg):(?:generic|virtual/interface)/([^@]+)(?:@(.+))?")


@dataclass(frozen=True, kw_only=True)
class KnownLibrary:
    name: str
    conda: str = ""
    aliases: str = ""
    signs: str = ""
    prefix: str = ""


@functools.cache
def known_libraries() -> tuple[KnownLibrary, ...]:
    rows = tomllib.loads(Path(__file__).with_name("libraries.toml").read_text(encoding="utf-8"))
    return tuple(KnownLibrary(name=name, **row) for name, row in rows.items())


def library_called(package: str) -> KnownLibrary | None:
    """By its name in any package manager."""
    name = re.sub(r"(-dev|-devel|-static)?(:\w+)?$", "", package.lower(), count=1)
    return next((each for each in known_libraries() if name in (each.name, *each.aliases.split())), None)


def library_with(sign: str) -> KnownLibrary | None:
    """By a header, a program, or the name that a linker was given."""
    return next((each for each in known_libraries() if sign in (each.name, *each.signs.split())), None)


def conda_spec(text: str) -> tuple[str, KnownLibrary | None]:
    """For an item of `libraries`, which may have a version after the name."""
    if url := _DEP_URL.fullmatch(text):
        text = f"{url[1]} {'=' if url[2] and url[2][0].isdecimal() else ''}{url[2] or ''}"
    name, version = re.split(r"(?=[\s<>=!~])|$", text.strip(), maxsplit=1)
    known = library_called(name)
    # A report's NAME=VERSION=BUILD names the very package.
    if re.fullmatch(r"=[^=]+=[^=]+", version):
        return f"{name} {version.replace('=', ' ').strip()}", known
    return f"{(known.conda or known.name) if known else name.lower()} {version.strip()}".strip(), known
