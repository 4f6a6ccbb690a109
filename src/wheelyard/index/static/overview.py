"""A project's newest release as a table: a column for each platform, and a line for each way to install it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.gpu.arch import dotted
from wheelyard.index.static.simple_pages import tags_of, version_of
from wheelyard.index.static.store import Row
from wheelyard.index.static.sub_indexes import best_splits, ranks_of, root_rows, simple_location
from wheelyard.platforms.targets import target_of_wheel

SOURCE, ANY_PLATFORM = "source", "any platform"
_UV_WITH_VARIANTS = "uv pip install --preview-features wheel-variants"


@dataclass(frozen=True, kw_only=True)
class Line:
    # Empty for files with no GPU code.
    gpus: list[str]
    requirement: str
    simple: str = simple_location()
    note: str = ""
    installer: str = "pip install"
    # By platform: each file's project and row.
    cells: dict[str, list[tuple[str, Row]]] = field(default_factory=dict)

    def add(self, project: str, row: Row) -> None:
        cell = self.cells.setdefault(_platform_of(row), [])
        if (project, row) not in cell:
            cell.append((project, row))


def newest_release(rows: Sequence[Row]) -> list[Row]:
    """What an installer takes: a pre-release only if there is no other."""
    versions = {text: Version(text) for text in {version_of(row["filename"]) for row in rows}}
    newest = max([each for each in versions.values() if not each.is_prerelease] or versions.values())
    spellings = {text for text, version in versions.items() if version == newest}
    return [row for row in rows if version_of(row["filename"]) in spellings]


def lines_of(project: str, release: Sequence[Row], rows_of: Callable[[str], list[Row]]) -> list[Line]:
    whole: dict[tuple[Any, ...], Line] = {}
    for row in root_rows(release):
        gpus = (row["facts"].get("gpu") or {}).get("runs_on", [])
        line = Line(gpus=gpus, requirement=project, note="not split" if gpus else "")
        if row.get("variant"):
            line = Line(gpus=gpus, requirement=project, note="wheel variant", installer=_UV_WITH_VARIANTS)
        whole.setdefault((line.note == "wheel variant", *gpus), line).add(project, row)
    lines = [whole[gpus] for gpus in sorted(whole)]
    for gpu, splits in best_splits(release).items():
        lines.append(Line(gpus=[dotted(gpu)], requirement=project, simple=simple_location(gpu)))
        for row in splits:
            lines[-1].add(project, row)
    return [*lines, *_part_lines(project, release, rows_of)]


def _part_lines(project: str, release: Sequence[Row], rows_of: Callable[[str], list[Row]]) -> list[Line]:
    candidates = defaultdict(list)
    for extra, name, row in _published_parts(release, rows_of):
        for gpu, rank in ranks_of(row).items():
            # Each toolkit has its lines, since the driver may rule out the newest.
            place = (rank[1][0], gpu, *row["filename"].split("-")[-3:])
            candidates[place].append(((rank, -row["size"]), extra, name, row))
    lines: dict[str, Line] = {}
    for (_, gpu, *_), choices in sorted(candidates.items()):
        _, extra, name, row = max(choices, key=lambda choice: choice[0])
        line = lines.setdefault(extra, Line(gpus=[], requirement=f"{project}[{extra}]"))
        line.add(name, row)
        if dotted(gpu) not in line.gpus:
            line.gpus.append(dotted(gpu))
    return list(lines.values())


def _published_parts(release: Sequence[Row], rows_of: Callable[[str], list[Row]]) -> Iterator[tuple[str, str, Row]]:
    """Each one's extra, project and row. A part is of no use on a platform that has no common wheel."""
    version = version_of(release[0]["filename"])
    platforms = {_platform_of(row) for row in release if row["facts"].get("parts")}
    extras = {part["name"]: part["extra"] for row in release for part in row["facts"].get("parts", ())}
    for name, extra in extras.items():
        for row in rows_of(name) if name == canonicalize_name(name) and name.replace("-", "").isalnum() else ():
            if version_of(row["filename"]) == version and {_platform_of(row), ANY_PLATFORM} & platforms:
                yield extra, name, row


def _platform_of(row: Row) -> str:
    name: str = row["filename"]
    if not name.endswith(".whl"):
        return SOURCE
    tags = tags_of(name)[2].split(".")
    if "any" in tags:
        return ANY_PLATFORM
    # A universal2 wheel is for two targets.
    target = None if "universal2" in name else target_of_wheel(tags)
    return target.name if target else tags[0]
