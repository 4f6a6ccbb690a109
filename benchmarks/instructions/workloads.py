"""Runs one project's workloads, and prints a digest of each one's result as JSON. It imports nothing of wheelyard.

A call of getppid stands before and after each workload, and tells valgrind to begin a new count.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import random
import sys
import zlib
from collections.abc import Callable
from typing import Any

Workloads = dict[str, Callable[[], object]]

# Of its methods, only random() is sure to give the same numbers in every Python.
_random = random.Random(0).random
_WORDS = ["".join(chr(97 + int(26 * _random() ** 2)) for _ in range(2 + int(8 * _random()))) for _ in range(500)]


def _words(count: int) -> str:
    return " ".join(_WORDS[int(len(_WORDS) * _random() ** 3)] for _ in range(count))


def _records() -> list[dict[str, object]]:
    return [
        {
            "id": number * 7919,
            "name": _words(2),
            "text": f'{_words(12)} "café"\n',
            "point": [round(90 * _random(), 5), _random()],
            "active": number % 3 == 0,
            "parent": None,
            "counts": [int(1000 * _random()) for _ in range(5)],
        }
        for number in range(1000)
    ]


def ujson(module: Any) -> Workloads:
    records = _records()
    text = json.dumps(records)
    return {"dumps": lambda: module.dumps(records), "loads": lambda: module.loads(text)}


def zstandard(module: Any) -> Workloads:
    if module.backend != "cext":
        sys.exit(f"zstandard runs on {module.backend}, and not on its C extension.")
    data = json.dumps(_records()).encode()
    packed = module.compress(data)
    return {"compress": lambda: module.compress(data), "decompress": lambda: module.decompress(packed)}


def msgpack(module: Any) -> Workloads:
    if module.Packer.__module__ != "msgpack._cmsgpack":
        sys.exit("msgpack runs without its extension.")
    records = _records()
    packed = module.packb(records)
    return {"pack": lambda: module.packb(records), "unpack": lambda: module.unpackb(packed)}


def cmarkgfm(module: Any) -> Workloads:
    section = (
        "## {}\n\n{} *{}* and **{}**, `{}`, [{}](https://example.org/a?b=c&d) ~~{}~~.\n\n"
        "- {}\n- [x] {}\n\n> {}\n\n```c\n{}\n```\n\n| a | b |\n|---|---|\n| {} | {} |\n\n"
    )
    text = "".join(section.format(*(_words(5) for _ in range(13))) for _ in range(100))
    return {"render": lambda: module.github_flavored_markdown_to_html(text)}


def kiwisolver(module: Any) -> Workloads:
    def lay_out() -> list[float]:
        """A row of boxes in a window that is resized."""
        solver, edges = module.Solver(), [module.Variable(f"edge {number}") for number in range(40)]
        solver.addConstraint(edges[0] == 0)
        for number, edge in enumerate(edges[1:]):
            solver.addConstraint(edge >= edges[number] + 10)
            solver.addConstraint((edge == edges[number] + 20 + number) | module.strength.create(0, 0, 1 + number))
        solver.addEditVariable(edges[-1], "strong")
        for width in (400, 2500, 700, 1800, 1000):
            solver.suggestValue(edges[-1], width)
            solver.updateVariables()
        return [round(edge.value(), 6) + 0.0 for edge in edges]

    return {"solve": lay_out}


def main(project: str) -> None:
    digests = {}
    # A collection would fall into one workload or another by chance.
    gc.disable()
    for name, workload in globals()[project](importlib.import_module(project)).items():
        # The first call also binds symbols and fills caches.
        digests[name] = zlib.crc32(repr(workload()).encode())
        os.getppid()
        for _ in range(3):
            workload()
        os.getppid()
    print(json.dumps(digests))


if __name__ == "__main__":
    main(sys.argv[1])
