"""The operations to time, at ResNet's shapes, and how one turn is timed."""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable
from typing import Any

Shape = tuple[int, ...]
Action = Callable[[], Any]

ROUNDS, CALLS = 5, 7
MAPS = (8, 64, 56, 56)
# The arguments after the tensors are in the order that both libraries take.
CASES: list[tuple[str, str, list[Shape], tuple[float, ...]]] = [
    ("sigmoid", "8x64x56x56", [MAPS], ()),
    ("relu", "8x64x56x56", [MAPS], ()),
    ("tanh", "8x64x56x56", [MAPS], ()),
    ("softmax", "256x1000", [(256, 1000)], (1,)),
    ("softmax", "8x64x56x56, channels", [MAPS], (1,)),
    ("lrn", "8x64x56x56, size 5", [MAPS], (5,)),
    ("conv2d", "8x3x224x224, 64 of 7x7, stride 2", [(8, 3, 224, 224), (64, 3, 7, 7)], (2, 3)),
    ("conv2d", "8x64x56x56, 64 of 3x3", [MAPS, (64, 64, 3, 3)], (1, 1)),
    ("conv2d", "8x64x56x56, 128 of 3x3, stride 2", [MAPS, (128, 64, 3, 3)], (2, 1)),
    ("conv2d", "8x64x56x56, 256 of 1x1", [MAPS, (256, 64, 1, 1)], (1, 0)),
    ("conv2d", "8x512x7x7, 512 of 3x3", [(8, 512, 7, 7), (512, 512, 3, 3)], (1, 1)),
    ("conv2d", "1x256x14x14, 256 of 3x3", [(1, 256, 14, 14), (256, 256, 3, 3)], (1, 1)),
    ("max_pool2d", "8x64x112x112, 3x3, stride 2", [(8, 64, 112, 112)], (3, 2, 1)),
    ("avg_pool2d", "8x64x56x56, 2x2", [MAPS], (2, 2, 0)),
    ("avg_pool2d", "8x2048x7x7, 7x7", [(8, 2048, 7, 7)], (7, 1, 0)),
]


def turn(action: Action) -> float:
    """The seconds of the fastest call."""
    # Lets the other library's threads stop spinning.
    time.sleep(0.03)
    return min(timeit.repeat(action, number=1, repeat=CALLS))
