"""The requirements that a user types."""

from __future__ import annotations

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError
from wheelyard.passwords import without_secrets


def parse_requirements(texts: Iterable[str]) -> list[Requirement]:
    requirements = []
    for text in [texts] if isinstance(texts, str) else texts:
        try:
            requirements.append(Requirement(text))
        except InvalidRequirement:
            raise BadInputError(
                f"{without_secrets(text)!r} is not a requirement.", 'Give a name, like felloe or "felloe>=0.1".'
            ) from None
        if requirements[-1].name.endswith(".whl"):
            raise BadInputError(
                f"{without_secrets(text)} is a file, not a requirement.", "Give its name, and its folder as --index."
            )
    if not requirements:
        raise BadInputError("No requirement is given.")
    return requirements


def name_required_by(text: str) -> str:
    """Normalised. A text that is no requirement is left for the installer to explain."""
    return canonicalize_name(re.split(r"[^\w.-]", text.strip(), maxsplit=1)[0])
