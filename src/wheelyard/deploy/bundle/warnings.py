"""What would surprise the user of a bundle that installs without a fault."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from packaging.metadata import parse_email

from wheelyard.errors import WheelyardError
from wheelyard.gpu.support import has_gpu_code
from wheelyard.index.client import IndexFile
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.resolver.catalogue import Catalogue, Offer
from wheelyard.wheel import WheelReader, installed_path
from wheelyard.wheel.layout import SITE_PACKAGES

_CUDA_PROJECT = re.compile(r"(?i)\s*((?:nvidia|cuda)[-_][\w.-]+)")
# Another platform's wheel is fetched to look for GPU code only if it is so many times as large, and not huge.
_TELLING_RATIO, _MOST_FETCHED = 2, 200 * 10**6


def shared_files(wheels: Iterable[Path]) -> Iterator[str]:
    """Files that two wheels install with different content."""
    owners: dict[str, tuple[str, int]] = {}
    clashes: dict[tuple[str, str], list[tuple[int, str]]] = {}
    for wheel in sorted(wheels):
        with WheelReader(wheel) as reader:
            for member in reader.members.values():
                place = (installed_path(member.name) or member.name).removeprefix(SITE_PACKAGES)
                owner, crc = owners.setdefault(place, (wheel.name, member.crc))
                if crc != member.crc:
                    clashes.setdefault((owner, wheel.name), []).append((-member.size, place))
    for (first, second), places in clashes.items():
        more = f" and {len(places) - 1} more files" if places[1:] else ""
        yield (
            f"{first} and {second} both install {min(places)[1]}{more}, and the one that is installed last wins. "
            "If one serves for both, leave the other out with --exclude."
        )


def gpu_code_elsewhere(catalogue: Catalogue, offer: Offer) -> str | None:
    """For a wheel with no GPU code, on a machine with a GPU: how the project's wheels for other platforms differ."""
    own = offer.file.wheel
    target = target_of_wheel(own.platform_tags) if own else None
    if not target or any(_CUDA_PROJECT.match(each.name) and catalogue.applies(each) for each in offer.requires):
        return None
    others = [
        file
        for file in offer.index.files(offer.project)
        if file.version.public == offer.version.public and file.wheel
        if (its := target_of_wheel(file.wheel.platform_tags)) and its != target and not its.no_cuda_because
    ]
    if not others:
        return None
    other = max(
        others, key=lambda file: (bool(file.facts and file.facts.gpu), file.size or 0, "x86_64" in file.filename)
    )
    with suppress(WheelyardError):
        if (evidence := _evidence(offer, other)) and not has_gpu_code(offer.index.download(offer.file)):
            return (
                f"{offer.file.filename} has no GPU code, though {other.filename} {evidence}. It will not use the GPU: "
                "if its makers publish a GPU build for this platform elsewhere, give their index."
            )
    return None


def _evidence(offer: Offer, other: IndexFile) -> str | None:
    if other.facts and (other.facts.gpu or other.facts.parts):
        return "has some"
    required = parse_email(offer.index.metadata(other))[0].get("requires_dist", ())
    if found := next(filter(None, (_CUDA_PROJECT.match(text) for text in required if "extra" not in text)), None):
        return f"requires {found[1]}"
    is_telling = _TELLING_RATIO * offer.index.download(offer.file).stat().st_size < (other.size or 0) < _MOST_FETCHED
    return "has some" if not other.facts and is_telling and has_gpu_code(offer.index.download(other)) else None
