"""What people are shown of a project: its releases, and the files of one, each under the way to install it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from packaging.utils import is_normalized_name
from packaging.version import Version

from wheelyard.gpu.arch import dotted
from wheelyard.index.static.simple_pages import tags_of, version_of
from wheelyard.index.static.store import Row
from wheelyard.index.static.sub_indexes import best_splits, is_drop_in, simple_location
from wheelyard.platforms.targets import target_of_wheel

SOURCE, ANY_PLATFORM = "source", "any platform"


@dataclass(frozen=True, kw_only=True)
class Way:
    """To install some of a release's files."""

    title: str
    # None where pip and uv would not take them.
    requirement: str | None = None
    simple: str = simple_location()
    of_variants: bool = False


# Each file's project and row.
Files = list[tuple[str, Row]]


def is_yanked(row: Row) -> bool:
    return row.get("yanked") is not None


def date_of(rows: Iterable[Row]) -> str:
    """Of the last upload, in UTC. Empty if none is recorded."""
    return max((str(row.get("uploaded") or "")[:10] for row in rows), default="")


def releases_of(rows: Sequence[Row]) -> list[list[Row]]:
    """Newest first."""
    spelled, releases = defaultdict[str, list[Row]](list), defaultdict[Version, list[Row]](list)
    for row in rows:
        spelled[version_of(row["filename"])].append(row)
    for text, own in spelled.items():
        releases[Version(text)] += own
    return [releases[version] for version in sorted(releases, reverse=True)]


def current_release(releases: Sequence[list[Row]]) -> list[Row]:
    """What an installer takes: a pre-release only if there is no other. If all are yanked, the newest."""
    offered = [release for release in releases if not all(map(is_yanked, release))]
    final = (release for release in offered if not Version(version_of(release[0]["filename"])).is_prerelease)
    return next(final, (offered or releases)[0])


def ways_of(project: str, release: Sequence[Row], rows_of: Callable[[str], list[Row]]) -> dict[Way, Files]:
    """Each file once, however many GPUs it serves."""
    best_for = defaultdict(list)
    for gpu, splits in best_splits([row for row in release if not is_yanked(row)]).items():
        for row in splits:
            best_for[row["filename"]].append(gpu)

    def placed(row: Row) -> tuple[tuple[int, ...], Way]:
        if row.get("variant"):
            return (1,), Way(title="Wheel variants", requirement=project, of_variants=True)
        if gpus := best_for.get(row["filename"]):
            title = f"For GPU {', '.join(map(dotted, gpus))}"
            return (2, *gpus), Way(title=title, requirement=project, simple=simple_location(gpus[0]))
        if is_drop_in(row):
            return (4,), Way(title="Other splits, which wheelyard install takes where they fit best")
        return (0,), Way(title="Without GPU parts" if has_parts else "Files", requirement=project)

    has_parts = any(row["facts"].get("parts") for row in release)
    files = [(*placed(row), project, row) for row in release]
    for number, (extra, name, row) in enumerate(_published_parts(release, rows_of)):
        files.append(((3, number), Way(title=f"GPU part {extra}", requirement=f"{project}[{extra}]"), name, row))
    files = [((5,), Way(title="Yanked"), *each[2:]) if is_yanked(each[3]) else each for each in files]
    ways = defaultdict(list)
    for _, way, name, row in sorted(files, key=lambda each: (each[0], platform_of(each[3]), each[3]["filename"])):
        ways[way].append((name, row))
    return ways


def platform_of(row: Row) -> str:
    name: str = row["filename"]
    if not name.endswith(".whl"):
        return SOURCE
    tags = tags_of(name)[2].split(".")
    if "any" in tags:
        return ANY_PLATFORM
    # A universal2 wheel is for two targets.
    target = None if "universal2" in name else target_of_wheel(tags)
    return target.name if target else tags[0]


def _published_parts(release: Sequence[Row], rows_of: Callable[[str], list[Row]]) -> Iterator[tuple[str, str, Row]]:
    """Each one's extra, project and row. A part is of no use on a platform that has no common wheel."""
    version = version_of(release[0]["filename"])
    platforms = {platform_of(row) for row in release if row["facts"].get("parts")}
    extras = {part["name"]: part["extra"] for row in release for part in row["facts"].get("parts", ())}
    for name, extra in extras.items():
        for row in rows_of(name) if is_normalized_name(name) else ():
            if version_of(row["filename"]) == version and {platform_of(row), ANY_PLATFORM} & platforms:
                yield extra, name, row
