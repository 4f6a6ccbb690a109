"""The extra that a wheel's module needs in order to load, where the wheel leaves it optional."""

from __future__ import annotations

import re
from pathlib import Path

from wheelyard.resolver.requirements import name_required_by
from wheelyard.wheel import WheelReader


def extra_for_failure(wheel: Path, output: str) -> str | None:
    """No metadata says which project has a module, so the names must be alike, as cffi and _cffi_backend are."""
    if not (missing := re.search(r"\nModuleNotFoundError: No module named '(\w+)", output)):
        return None
    with WheelReader(wheel) as reader:
        for text in reader.metadata.get_all("Requires-Dist", []):
            extra, name = re.search(r"""\bextra\s*==\s*["']([\w.-]+)""", text), name_required_by(text)
            if extra and name and f"_{name.replace('-', '_')}_" in f"_{missing[1].lower()}_":
                return extra[1]
    return None
