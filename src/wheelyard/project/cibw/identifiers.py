"""Every build that the installed cibuildwheel knows, by its identifier."""

from __future__ import annotations

import importlib.resources
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from wheelyard.installation import require_build_extra
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import TARGETS, Target
from wheelyard.project.cibw.other_targets import OTHER_TARGETS

_IDENTIFIER = re.compile(r"(?P<word>(?P<kind>cp|pp|gp)3(?P<minor>\d+)(?P<flags>t?)(_\d+)?)-(?P<platform>\w+)")


@dataclass(frozen=True, kw_only=True)
class OtherPython(Interpreter):
    """A PyPy or a GraalPy."""

    # As an identifier starts, like pp311 or gp312_250.
    word: str

    def __str__(self) -> str:
        return f"{'pypy' if self.word.startswith('pp') else 'graalpy'}{self.version}"

    @property
    def tag(self) -> str:
        return self.word if self.word.startswith("pp") else f"graalpy3{self.minor}"

    @property
    def abi(self) -> str:
        return self.word


class Build(NamedTuple):
    target: Target
    python: Interpreter


@cache
def known_builds() -> Mapping[str, Build]:
    require_build_extra()
    listing = importlib.resources.files("cibuildwheel") / "resources/build-platforms.toml"
    platforms = tomllib.loads(listing.read_text(encoding="utf-8")).values()
    targets = {target.family_tag: target for target in (*TARGETS, *OTHER_TARGETS)}
    builds = {}
    for row in (row for platform in platforms for row in platform["python_configurations"]):
        if (match := _IDENTIFIER.fullmatch(row["identifier"])) and match["platform"] in targets:
            minor, word = int(match["minor"]), match["word"]
            python = (
                Interpreter(minor, bool(match["flags"])) if match["kind"] == "cp" else OtherPython(minor, word=word)
            )
            builds[match[0]] = Build(targets[match["platform"]], python)
    return builds
