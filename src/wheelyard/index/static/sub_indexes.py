"""Which of a project's files the root lists, and which each GPU's sub-index does."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wheelyard.gpu.choice import judge
from wheelyard.gpu.compatibility import KNOWN_GPUS
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.index.static.simple_pages import tags_of, version_of
from wheelyard.index.static.store import Row
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.records import decode

# As `Verdict` has it.
Rank = tuple[Any, ...]


def simple_location(gpu: int | None = None) -> str:
    return f"sm{gpu}/simple" if gpu else "simple"


def is_drop_in(row: Row) -> bool:
    """One with a variant's label is not: installers tell those apart."""
    return bool(row["facts"].get("role") == "drop-in" and not row.get("variant"))


def root_rows(rows: Iterable[Row]) -> list[Row]:
    """An installer would choose among drop-in splits by their build tags, whatever the GPU."""
    return [row for row in rows if not is_drop_in(row)]


def ranks_of(row: Row) -> dict[int, Rank]:
    """How well the file runs on each known GPU that it runs on."""
    facts = row["facts"].get("gpu")
    if not facts:
        return {}
    support = decode(GpuSupport, facts, row["filename"])
    return {gpu: rank for gpu in KNOWN_GPUS if (rank := judge(support, [gpu]).rank)}


def best_splits(rows: Sequence[Row]) -> dict[int, list[Row]]:
    """For each known GPU that a drop-in split runs on, the best one of each version and platform."""
    best: dict[int, dict[tuple[str, ...], tuple[tuple[Rank, int, str], Row]]] = defaultdict(dict)
    for row, ranks in _judged(filter(is_drop_in, rows)):
        slot = _slot(row)
        for gpu, rank in ranks.items():
            score, held = (rank, -row["size"], row["filename"]), best[gpu]
            if slot not in held or score > held[slot][0]:
                held[slot] = (score, row)
    return {gpu: [row for _, row in best[gpu].values()] for gpu in sorted(best)}


class SubIndexRows:
    """What the sub-indexes list of a project with drop-in splits: the best split, or else a whole wheel that runs.

    A yanked file stays listed for those who pinned it, and the next best is listed beside it.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self._by_gpu = best_splits(rows)
        wheels = [row for row in root_rows(rows) if row["filename"].endswith(".whl") and not row.get("variant")]
        wheels = wheels if self._by_gpu else []
        split = {(gpu, _slot(row)) for gpu, own in self._by_gpu.items() for row in own if "yanked" not in row}
        if any("yanked" in row for own in self._by_gpu.values() for row in own):
            for gpu, own in best_splits([row for row in rows if "yanked" not in row]).items():
                self._by_gpu[gpu] += [row for row in own if (gpu, _slot(row)) not in split]
                split |= {(gpu, _slot(row)) for row in own}
        covered = {(gpu, _slot(row)) for gpu, own in self._by_gpu.items() for row in own}
        for row, ranks in _judged(wheels):
            for gpu in (each for each in ranks if (each, _slot(row)) not in (covered if "yanked" in row else split)):
                self._by_gpu.setdefault(gpu, []).append(row)
        # On a platform that has GPU builds, a newer CPU wheel would quietly take their place.
        with_gpu = {_platform(row) for row in rows if row["facts"].get("gpu")} if wheels else set()
        self._for_all = [
            row for row in wheels if _platform(row) not in with_gpu and tags_of(row["filename"])[2] != "any"
        ]

    @property
    def gpus(self) -> set[int]:
        return set(self._by_gpu)

    def of(self, gpu: int) -> list[Row]:
        return [*self._by_gpu.get(gpu, ()), *self._for_all]


def _slot(row: Row) -> tuple[str, ...]:
    return version_of(row["filename"]), *tags_of(row["filename"])


def _platform(row: Row) -> object:
    return _target_of(tags_of(row["filename"])[2])


@functools.cache
def _target_of(tags: str) -> object:
    target = target_of_wheel(tags.split("."))
    return target.name if target else tags


def _judged(rows: Iterable[Row]) -> Iterator[tuple[Row, dict[int, Rank]]]:
    """Releases mostly repeat each other's facts, and judging is the slow step."""
    judged: list[tuple[object, dict[int, Rank]]] = []
    for row in rows:
        facts = row["facts"].get("gpu")
        ranks = next((ranks for known, ranks in reversed(judged) if known == facts), None)
        if ranks is None:
            judged.append((facts, ranks := ranks_of(row)))
        yield row, ranks
