"""Which of a project's files the root lists, and which each GPU's sub-index does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from wheelyard.gpu.choice import judge
from wheelyard.gpu.compatibility import KNOWN_GPUS
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.index.static.store import Row
from wheelyard.records import decode

# As `Verdict` has it.
Rank = tuple[Any, ...]


def simple_location(gpu: int | None = None) -> str:
    return f"sm{gpu}/simple" if gpu else "simple"


def is_drop_in(row: Row) -> bool:
    return bool(row["facts"].get("role") == "drop-in")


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
    judged: list[tuple[object, dict[int, Rank]]] = []
    best: dict[int, dict[tuple[str, ...], tuple[tuple[Rank, int, str], Row]]] = defaultdict(dict)
    for row in filter(is_drop_in, rows):
        # Releases mostly repeat each other's facts, and judging is the slow step.
        facts = row["facts"].get("gpu")
        ranks = next((ranks for known, ranks in reversed(judged) if known == facts), None)
        if ranks is None:
            judged.append((facts, ranks := ranks_of(row)))
        words = row["filename"].split("-")
        slot = (words[1], *words[-3:])
        for gpu, rank in ranks.items():
            score, held = (rank, -row["size"], row["filename"]), best[gpu]
            if slot not in held or score > held[slot][0]:
                held[slot] = (score, row)
    return {gpu: [row for _, row in best[gpu].values()] for gpu in sorted(best)}
