"""The requirements that a user types."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError
from wheelyard.passwords import without_secrets

_FILE_NAME = re.compile(r"(?i)[^@;<>=]*\.(txt|toml|lock)")


def parse_requirements(texts: Iterable[str], *, with_files: bool = False) -> list[Requirement]:
    requirements = []
    for text in [texts] if isinstance(texts, str) else texts:
        # Most names of files are valid names of projects too.
        if _FILE_NAME.fullmatch(text) or (text.endswith((".in", ".pip")) and Path(text).is_file()):
            raise BadInputError(
                f"{without_secrets(text)} is a file, not a requirement.",
                f"Pass -r {without_secrets(text)}. For a project of that name, add a version, like >=0.",
            )
        try:
            requirements.append(Requirement(text))
        except InvalidRequirement:
            raise BadInputError(
                f"{without_secrets(text)!r} is not a requirement.",
                'Give a name, like felloe or "felloe>=0.1", or a file of requirements with -r.',
            ) from None
        if requirements[-1].name.endswith((".whl", ".tar.gz")):
            raise BadInputError(
                f"{without_secrets(text)} is a file, not a requirement.", "Give its name, and its folder as --index."
            )
    if not requirements and not with_files:
        raise BadInputError("No requirement is given.", "Name a project, or a file of requirements with -r.")
    return requirements


def is_pinned(specifier: SpecifierSet) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in specifier)


def name_required_by(text: str) -> str:
    """Normalised. A text that is no requirement is left for the installer to explain."""
    return canonicalize_name(re.split(r"[^\w.-]", text.strip(), maxsplit=1)[0])
