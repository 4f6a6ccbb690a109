"""Times the felloe on its path: for each line of input, with a case's number and a direction, one line of seconds."""

from __future__ import annotations

import math
import random
import sys
from array import array
from functools import lru_cache, partial

import felloe
from benchmarks.engine.cases import CASES, Action, Shape, turn

_NORMAL = array("f", map(random.Random(0).gauss, [0] * 100_003, [1] * 100_003))


def _tensor(shape: Shape) -> felloe.Tensor:
    size = math.prod(shape)
    return felloe.tensor((_NORMAL * (1 + size // len(_NORMAL)))[:size], shape)


@lru_cache(maxsize=1)
def _directions(case: int) -> dict[str, Action]:
    name, _, shapes, arguments = CASES[case]
    cpu, inputs = felloe.device("cpu"), [_tensor(shape) for shape in shapes]
    forward = partial(getattr(cpu, name), *inputs, *arguments)
    backward = partial(getattr(cpu, f"{name}_backward"), _tensor(forward().shape), *inputs, *arguments)
    return {name: forward, f"{name}_backward": backward}


if __name__ == "__main__":
    for number, operation in map(str.split, sys.stdin):
        print(turn(_directions(int(number))[operation]), flush=True)
