"""Putting every comparison to two releases, and merging what their wheels have in common."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from wheelyard.compare.accepted import Accepted
from wheelyard.compare.contents import Contents, read_contents
from wheelyard.compare.coverage import Coverage, Placed, missing_part
from wheelyard.compare.libraries import library_differences, openmp_differences
from wheelyard.compare.modules import file_differences, module_differences
from wheelyard.compare.own_index import own_indexes
from wheelyard.compare.pairing import Pair, pairs_of
from wheelyard.compare.reference import is_path, local_release, published_release
from wheelyard.compare.release import Release, only_release, releases_at, suffix_of
from wheelyard.compare.requirements import python_floor_differences, requirement_differences
from wheelyard.compare.results import Change, ComparedWheel, Comparison, Difference, Found, Kind, natural_order
from wheelyard.compare.symbols import symbol_differences
from wheelyard.compare.tags import FUTURE, Python
from wheelyard.errors import BadInputError
from wheelyard.progress import Progress
from wheelyard.resolver.configured import configured_indexes

_PYTHON_3 = (*(Python(version=(3, minor)) for minor in range(30)), FUTURE)
# Less than this is what another compiler makes.
_TELLING_SIZE_RATIO = 2


def compare_wheels(
    paths: str | Path | Iterable[str | Path],
    reference: str | Path | None = None,
    *,
    index: str | Path | None = None,
    simple_url: str | None = None,
    previous: bool = False,
    accept: Iterable[str] = (),
    accept_file: str | Path | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Set wheels, or folders of them, beside the project's last published release. A loss is a result, not an error.

    `reference` is NAME, NAME==VERSION, or the path of other wheels. A release is looked for on the indexes that are
    set for pip or uv, or else on `index`, given as to `publish_wheels`. With `previous`, it is the last one before the
    wheels' own version, and there need be none. `accept` has the ids, with globs, of losses that are to pass.
    """
    progress = progress or Progress()
    accepted = Accepted([accept] if isinstance(accept, str) else accept, Path(accept_file) if accept_file else None)
    built = only_release(releases_at([Path(each) for each in ([paths] if isinstance(paths, str | Path) else paths)]))
    if simple_url and not index:
        raise BadInputError("--simple-url says where --index is read, and there is no --index.", "Give both.")
    if reference and is_path(reference):
        if index or previous:
            raise BadInputError(
                f"--with names the wheels in {reference}, so there is no release to look for.",
                "Leave out --index and --previous, or give --with a project's name.",
            )
        return _compare(built, local_release(Path(reference), built), accepted)
    indexes = own_indexes(index, simple_url, built, progress) if index else configured_indexes(progress)
    if release := published_release(str(reference or built.project), built, indexes, previous=previous):
        return _compare(built, release, accepted)
    where = ", ".join(indexes.locations)
    return Comparison(
        project=built.project, version=str(built.version), reference=None, reference_location=where, passed=True
    )


def _compare(built: Release, reference: Release, accepted: Accepted) -> Comparison:
    pairs = list(pairs_of(built, reference))
    served = [python for python in _PYTHON_3 if any(wheel.audience.serves(python) for wheel in reference.wheels)]
    our_parts = {wheel.suffix for wheel in built.wheels}
    placed: list[Placed] = []
    requires_python = ""
    # One pair at a time, as a large wheel has a million symbols.
    for pair in pairs:
        ours = read_contents(pair.built.path, pair.platform)
        theirs = read_contents(pair.reference.path, pair.reference_platform)
        requires_python = theirs.requires_python
        placed += ((found, pair.platform, [pair.built]) for found in _differences(pair, ours, theirs, served))
        # An index lists parts under their own names, so only their common wheel tells of them.
        their_parts = {suffix_of(name, reference.project) for name in theirs.parts}
        if pair.platform == pair.reference_platform:
            placed += ((missing_part(part), pair.platform, ()) for part in their_parts - our_parts)
    coverage = Coverage(built, reference, requires_python)
    differences = _merged([*coverage.differences(), *placed], accepted)
    return Comparison(
        project=built.project,
        version=str(built.version),
        reference=str(reference),
        reference_location=reference.location,
        passed=not any(each.lost and not each.accepted for each in differences),
        coverage=tuple(coverage.table()),
        wheels=tuple(map(_described, sorted(pairs, key=_order))),
        differences=differences,
        unmatched=accepted.unmatched,
        notes=tuple(dict.fromkeys(_notes(built, reference, pairs))),
    )


def _differences(pair: Pair, ours: Contents, theirs: Contents, served: Sequence[Python]) -> Iterator[Found]:
    same_platform = pair.platform == pair.reference_platform
    audience = pair.built.audience
    pythons = [each for each in _PYTHON_3 if audience.serves(each) and each.is_allowed_by(ours.requires_python)]
    yield from module_differences(ours, theirs)
    yield from file_differences(ours, theirs, same_platform=same_platform)
    yield from openmp_differences(ours, theirs)
    yield from library_differences(ours, theirs, same_platform=same_platform)
    yield from symbol_differences(ours, theirs, same_platform=same_platform)
    yield from python_floor_differences(ours, theirs, served)
    yield from requirement_differences(ours, theirs, pair.platform, pythons or audience.named)
    ratio = pair.built.path.stat().st_size / pair.reference.path.stat().st_size
    if same_platform and ratio > _TELLING_SIZE_RATIO:
        yield Found("size", "larger", "changed", "more than twice the size")
    elif same_platform and ratio < 1 / _TELLING_SIZE_RATIO:
        yield Found("size", "smaller", "changed", "less than half the size")


def _merged(placed: Iterable[Placed], accepted: Accepted) -> tuple[Difference, ...]:
    places: dict[tuple[Found, bool], tuple[set[str], set[str]]] = {}
    for found, platform, wheels in placed:
        platforms, names = places.setdefault((found, accepted.covers(found.id, platform)), (set(), set()))
        platforms.add(platform)
        names.update(str(wheel.name) for wheel in wheels)
    differences = [
        Difference(
            id=found.id,
            kind=found.kind,
            change=found.change,
            lost=found.change == "lost",
            accepted=is_accepted,
            detail=found.detail,
            platforms=tuple(sorted(platforms)),
            wheels=tuple(sorted(names)),
        )
        for (found, is_accepted), (platforms, names) in places.items()
    ]
    changes, kinds = get_args(Change), get_args(Kind)
    differences.sort(
        key=lambda each: (changes.index(each.change), kinds.index(each.kind), natural_order(each.id), each.platforms)
    )
    return tuple(differences)


def _order(pair: Pair) -> tuple[object, ...]:
    return pair.platform, pair.built.part or "", sorted(pair.built.audience.named)


def _described(pair: Pair) -> ComparedWheel:
    floor = pair.built.audience.platforms[pair.platform]
    reference_floor = pair.reference.audience.platforms[pair.reference_platform]
    return ComparedWheel(
        path=pair.built.path,
        platform=pair.platform,
        python=pair.built.audience.python_label,
        part=pair.built.part,
        floor=str(floor) if floor else None,
        size=pair.built.path.stat().st_size,
        reference=str(pair.reference.name),
        reference_platform=pair.reference_platform,
        reference_floor=str(reference_floor) if reference_floor else None,
        reference_size=pair.reference.path.stat().st_size,
    )


def _notes(built: Release, reference: Release, pairs: Iterable[Pair]) -> Iterator[str]:
    if reference.project == built.project and reference.version > built.version:
        yield f"{reference} is later than these wheels. --with {built.project}==VERSION chooses another release."
    for pair in pairs:
        if pair.platform != pair.reference_platform:
            yield (
                f"{reference} has no wheel for {pair.platform}, so {pair.reference_platform} stands in for it, "
                "and only modules, OpenMP and metadata can be lost."
            )
