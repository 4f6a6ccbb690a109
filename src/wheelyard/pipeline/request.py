"""What the words of `--target` and `--python` ask for: by name, which must be built, or by a pattern."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from wheelyard.config import is_identifier
from wheelyard.errors import BadInputError, suggest
from wheelyard.installation import require_build_extra
from wheelyard.platforms.interpreter import Interpreter, find_pythons
from wheelyard.platforms.targets import Target, find_targets, is_pattern
from wheelyard.project.cibw.archs import archs_allow
from wheelyard.project.cibw.identifiers import Build, known_builds
from wheelyard.project.cibw.selection import allows
from wheelyard.project.cibw.table import read_table
from wheelyard.project.model import Project


@dataclass(frozen=True, kw_only=True)
class Request:
    targets: tuple[Target, ...]
    # Those of them that have their own word, and those that nothing but a pattern chose. The rest come from `all`.
    named: frozenset[Target]
    matched: frozenset[Target]
    # Those that have their own word.
    pythons: tuple[Interpreter, ...]
    every_python: bool
    # What cibuildwheel's identifiers chose, each with whether it has its own word.
    builds: dict[Build, bool]

    def insists_on(self, target: Target, python: Interpreter) -> bool:
        """Whether it is an error if this cannot be built."""
        wants_target = target in self.targets and target not in self.matched
        by_word = wants_target and (python in self.pythons or not self.every_python)
        return by_word or self.builds.get(Build(target, python), False)


def read_request(project: Project, targets: Iterable[str], pythons: Iterable[str]) -> Request:
    words, versions = [word for text in targets for word in _words(text)], list(pythons)
    plain = [word for word in words if not is_identifier(word)]
    asked = find_pythons(versions, every=())
    every = "all" in " ".join(versions).lower().replace(",", " ").split()
    builds: dict[Build, bool] = {}
    for word in filter(is_identifier, words):
        if build := known_builds().get(word):
            builds[build] = True
        else:
            builds = dict.fromkeys(_matching(project, word, () if every else asked), False) | builds
    definite = [word for word in plain if not is_pattern(word)]
    return Request(
        targets=find_targets(plain),
        named=frozenset(find_targets(word for word in definite if word.strip().lower() != "all")),
        matched=frozenset(find_targets(plain)) - frozenset(find_targets(definite)),
        pythons=asked,
        every_python=every,
        builds=builds,
    )


def _words(text: str) -> Iterator[str]:
    texts = [text]
    if "{" in text:
        require_build_extra()
        import bracex

        try:
            texts = bracex.expand(text)
        except bracex.ExpansionLimitException as error:
            raise BadInputError(f"The braces of {text!r} make over 1000 patterns.", "Use * instead.") from error
    return (word.strip() for each in texts for word in each.strip(", ").split(","))


def _matching(project: Project, word: str, pythons: Sequence[Interpreter]) -> list[Build]:
    """As cibuildwheel selects, with `pythons` if there are any. A target's name, like android-x86_64, matches too."""
    known = known_builds()
    found = [build for name, build in known.items() if fnmatchcase(name, word) or fnmatchcase(build.target.name, word)]
    if not found:
        hint = "Write it like cp313-android_arm64_v8a, or '*-android_*'."
        raise BadInputError(
            f"{word!r} is no target, and no identifier of cibuildwheel.",
            hint
            if is_pattern(word) or "-" not in word
            else suggest(word, [n for n in known if n[:6] == word[:6]] or known),
        )
    reasons: dict[Build, str] = {}
    for build in found:
        table = read_table(project, *build)
        if not allows(project, build.python):
            reasons[build] = "requires-python"
        elif pythons and Interpreter(build.python.minor, build.python.free_threaded) not in pythons:
            reasons[build] = "--python"
        elif key := table.left_out_by or (None if archs_allow(table, build.target) else "archs"):
            reasons[build] = f"cibuildwheel's {key}"
    if selected := [build for build in found if build not in reasons]:
        return selected
    example = next(name for name, build in reversed([*known.items()]) if build in found)
    raise BadInputError(
        f"Every build that {word!r} matches is left out by {' or '.join(sorted(set(reasons.values())))}.",
        f"Change that, or name an identifier in full, like {example}.",
    )
