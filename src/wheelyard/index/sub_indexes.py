"""Which of a project's files the root lists, and which each GPU's sub-index does."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from wheelyard.gpu.choice import judge
from wheelyard.gpu.compatibility import KNOWN_GPUS
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.index.store import Row
from wheelyard.records import decode


def simple_location(gpu: int | None = None) -> str:
    return f"sm{gpu}/simple" if gpu else "simple"


def is_drop_in(row: Row) -> bool:
    return bool(row["facts"].get("role") == "drop-in")


def root_rows(rows: Iterable[Row]) -> list[Row]:
    """An installer would choose among drop-in splits by their build tags, whatever the GPU."""
    return [row for row in rows if not is_drop_in(row)]


def best_splits(rows: Sequence[Row]) -> dict[int, list[Row]]:
    """For each known GPU that a drop-in split runs on, the best one of each version and platform."""
    ranks_of: dict[str, dict[int, tuple[object, ...]]] = {}
    best: dict[int, dict[tuple[str, ...], tuple[tuple[object, ...], Row]]] = {}
    for row in rows:
        if not is_drop_in(row) or not row["facts"].get("gpu"):
            continue
        # Releases mostly repeat each other's facts, and judging is the slow step.
        key = json.dumps(row["facts"]["gpu"])
        if key not in ranks_of:
            support = decode(GpuSupport, json.loads(key), row["filename"])
            ranks_of[key] = {gpu: rank for gpu in KNOWN_GPUS if (rank := judge(support, [gpu]).rank)}
        words = row["filename"].split("-")
        slot = (words[1], *words[-3:])
        for gpu, rank in ranks_of[key].items():
            score, held = (rank, -row["size"], row["filename"]), best.setdefault(gpu, {})
            if slot not in held or score > held[slot][0]:
                held[slot] = (score, row)
    return {gpu: [row for _, row in best[gpu].values()] for gpu in sorted(best)}
