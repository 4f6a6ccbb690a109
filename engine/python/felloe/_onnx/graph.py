"""A model's values, and the nodes between them."""

import graphlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from felloe._errors import ModelError
from felloe._tensor import Tensor

MOST_INTEGERS = 2**20


@dataclass(frozen=True)
class Integers:
    """Shapes, axes and indices, which stay in Python."""

    shape: tuple[int, ...]
    values: tuple[int, ...]

    def __post_init__(self) -> None:
        check_integer_count(self.shape)

    @classmethod
    def of(cls, values: Sequence[int]) -> "Integers":
        return cls((len(values),), tuple(values))


def check_integer_count(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_INTEGERS:
        raise ModelError(f"integers of shape {tuple(shape)} are over the limit of {MOST_INTEGERS}; use float32")


Value = Tensor | Integers


@dataclass(frozen=True)
class Unread:
    """A constant of a type that felloe lacks."""

    type: str


@dataclass(frozen=True)
class Port:
    """An input or an output, as the file declares it."""

    type: str
    shape: tuple[int | str | None, ...] | None


@dataclass
class Node:
    operator: str
    name: str
    # An empty name is an optional one that is left out.
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    # It takes a device, the inputs and the attributes. The check of support finds it.
    function: Callable[..., Value] = field(init=False)

    def __str__(self) -> str:
        return f"{self.operator} {self.name!r}"


@dataclass
class Graph:
    opset: int
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    constants: dict[str, Value]
    unread: dict[str, Unread]
    # Each follows those that it reads.
    nodes: list[Node]


def in_order(nodes: Sequence[Node], given: Iterable[str], outputs: Iterable[str]) -> list[Node]:
    """Refuses a value that is made twice, never, or from itself."""
    makers = dict.fromkeys(given, -1)
    for number, node in enumerate(nodes):
        for name in filter(None, node.outputs):
            if name in makers:
                raise ModelError(f"the value {name!r} is made twice; export the model again")
            makers[name] = number
    for name in [*(name for node in nodes for name in node.inputs if name), *outputs]:
        if name not in makers:
            raise ModelError(f"nothing makes the value {name!r}; export the model again")
    sources = {number: {makers[name] for name in node.inputs if name} - {-1} for number, node in enumerate(nodes)}
    if all(source < number for number, each in sources.items() for source in each):
        return list(nodes)
    try:
        return [nodes[number] for number in graphlib.TopologicalSorter(sources).static_order()]
    except graphlib.CycleError as error:
        cycle = " -> ".join(str(nodes[number]) for number in error.args[1][:10])
        raise ModelError(f"its nodes form a cycle: {cycle}; export the model again") from None


def needed(nodes: Sequence[Node], outputs: Iterable[str]) -> list[Node]:
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(node.outputs):
            wanted.update(filter(None, node.inputs))
            kept.append(node)
    return kept[::-1]
