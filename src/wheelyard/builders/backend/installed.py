"""What is installed in a build environment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def site_packages_of(build_python: Path) -> Path:
    (folder,) = build_python.parents[1].glob("lib/*/site-packages")
    return folder


def distributions_in(folder: Path) -> dict[str, Distribution]:
    """By normalised name."""
    found = sorted(folder.glob("*.dist-info"))
    return {canonicalize_name(path.name.partition("-")[0]): Distribution.at(path) for path in found}


def paths_of(distribution: Distribution) -> list[str]:
    """Quicker than its `files`, which looks for each."""
    return [line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines()]


def is_nvidias(project: str, cuda_major: int | None = None) -> bool:
    """Whether it is a part of NVIDIA's toolkit. From CUDA 13 on, most have no version in their names."""
    named = re.search(r"-cu(\d+)$", project)
    fits = cuda_major is None or (int(named[1]) == cuda_major if named else cuda_major >= 13)
    return project.startswith("nvidia-") and fits


def brought_in_by(
    requirements: Iterable[str], installed: Mapping[str, Distribution], markers: Mapping[str, str]
) -> set[str]:
    """The projects that these require on a machine with `markers`, at any depth that `installed` tells of."""
    seen: set[tuple[str, str]] = set()
    pending = [(text, "") for text in requirements]
    while pending:
        text, extra = pending.pop()
        requirement = Requirement(text)
        if requirement.marker and not requirement.marker.evaluate({**markers, "extra": extra}):
            continue
        name = canonicalize_name(requirement.name)
        for own_extra in {"", *requirement.extras} - {each for project, each in seen if project == name}:
            seen.add((name, own_extra))
            pending += ((each, own_extra) for each in (name in installed and installed[name].requires) or ())
    return {name for name, _extra in seen}
