"""The index that the wheels will be published to, read as `publish` reads it."""

from __future__ import annotations

import re
from pathlib import Path

from wheelyard.compare.release import Release
from wheelyard.errors import BadInputError
from wheelyard.index.client import ARCH_PLACEHOLDER, Index, Proof
from wheelyard.index.client.urls import is_url
from wheelyard.index.s3 import is_s3
from wheelyard.progress import Progress
from wheelyard.resolver.configured import ConfiguredIndexes


def own_indexes(index: str | Path, simple_url: str | None, built: Release, progress: Progress) -> ConfiguredIndexes:
    """No other index is asked, as a public one may have a stranger's project of the same name."""
    if is_s3(str(index)) or not is_url(str(index)):
        return ConfiguredIndexes(merged=(Index(index, proof=Proof.NONE, progress=progress),))
    # twine is slow to import.
    from wheelyard.index.upload.login import Login, find_login, take_login
    from wheelyard.index.upload.target import UploadTarget

    template, given = take_login(str(index))
    labels = {label for wheel in built.wheels for label in re.findall(r"sm\d+", wheel.name.build or "")}
    if ARCH_PLACEHOLDER in template and not labels:
        raise BadInputError(
            f"{template} stands for an index for each GPU, and no wheel is a drop-in split.",
            f"Put a GPU's label, like sm86, in place of {ARCH_PLACEHOLDER}.",
        )
    indexes, login = [], Login()
    for label in sorted(labels) if ARCH_PLACEHOLDER in template else [""]:
        url = template.replace(ARCH_PLACEHOLDER, label)
        login = find_login(url, given, earlier=login)
        simple = simple_url and simple_url.replace(ARCH_PLACEHOLDER, label)
        indexes.append(UploadTarget(url, login, simple, progress).index)
    return ConfiguredIndexes(merged=tuple(indexes))
