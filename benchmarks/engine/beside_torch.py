"""Times felloe and PyTorch in one process, which has both on its path, and prints the seconds as JSON."""

from __future__ import annotations

import importlib
import json
import statistics
import sys
import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy

import felloe
from benchmarks.engine.cases import CASES, ROUNDS, Action, Shape, turn

# Not installed where the types are checked.
torch: Any = importlib.import_module("torch")

TINY = {"softmax": (1,), "lrn": (3,), "max_pool2d": (2,), "avg_pool2d": (2,)}


def in_torch(name: str, inputs: list[Any], arguments: tuple[float, ...]) -> Action:
    if name == "conv2d":
        return partial(torch.conv2d, *inputs, None, *arguments)
    function = getattr(torch, name) if name in ("sigmoid", "relu", "tanh", "softmax") else None
    function = function or getattr(torch.nn.functional, name.replace("lrn", "local_response_norm"))
    return partial(function, *inputs, *arguments)


def pairs(name: str, shapes: list[Shape], arguments: tuple[float, ...]) -> Iterator[tuple[str, Action, Action]]:
    """Each direction in felloe and in PyTorch, whose backward pass reuses what its forward pass saved."""
    cpu = felloe.device("cpu")
    theirs = [torch.randn(shape) for shape in shapes]
    ours = [felloe.tensor(each.numpy()) for each in theirs]
    yield name, partial(getattr(cpu, name), *ours, *arguments), in_torch(name, theirs, arguments)
    leaves = [each.detach().requires_grad_() for each in theirs]
    y = in_torch(name, leaves, arguments)()
    dy = torch.randn(y.shape)
    backward = partial(getattr(cpu, f"{name}_backward"), felloe.tensor(dy.numpy()), *ours, *arguments)
    yield f"{name}_backward", backward, partial(torch.autograd.grad, y, leaves, dy, retain_graph=True)


def check_agreement(operation: str, *results: Any) -> None:
    for ours, theirs in zip(*(each if isinstance(each, tuple) else [each] for each in results), strict=True):
        if not abs(numpy.asarray(ours) - theirs.numpy()).max() <= 1e-4 * float(theirs.abs().max()):
            sys.exit(f"felloe and PyTorch disagree on {operation}.")


def typical_seconds(**actions: Action) -> dict[str, float]:
    """The libraries take turns. Each has the median over its turns of the fastest call in a turn."""

    turns = [{name: turn(action) for name, action in actions.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(each[name] for each in turns) for name in actions}


def tiny_calls() -> Iterator[tuple[str, float]]:
    cpu, x, w = felloe.device("cpu"), felloe.tensor(numpy.ones((1, 2, 4, 4), "f")), felloe.tensor([1] * 8, (1, 2, 2, 2))
    for name in dict.fromkeys(case[0] for case in CASES):
        arguments = (x, w) if name == "conv2d" else (x, *TINY.get(name, ()))
        forward = partial(getattr(cpu, name), *arguments)
        backward = partial(getattr(cpu, f"{name}_backward"), forward(), *arguments)
        for operation, action in (name, forward), (f"{name}_backward", backward):
            yield operation, statistics.median(timeit.repeat(action, number=200, repeat=25)) / 200


def main() -> None:
    torch.manual_seed(0)
    cases = []
    for name, label, shapes, arguments in CASES:
        for operation, ours, theirs in pairs(name, shapes, arguments):
            check_agreement(operation, ours(), theirs())
            cases.append({"operation": operation, "label": label, **typical_seconds(felloe=ours, torch=theirs)})
    print(json.dumps({"torch": torch.__version__, "cases": cases, "tiny": dict(tiny_calls())}))


if __name__ == "__main__":
    main()
