"""An operator is a function, whose signature says what felloe supports.

After the device come the inputs, annotated `Tensor`, `Integers` or `Value` for either. The keyword-only parameters are
the attributes; `opset` is given the model's.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from felloe._device import Device
from felloe._devices import device
from felloe._errors import ArgumentError, ModelError
from felloe._onnx.graph import Integers, Value, check_integer_count
from felloe._tensor import Tensor, outline, tensor

Function = TypeVar("Function", bound=Callable[..., Value])
Ints = tuple[int, ...]


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Value]
    # The same, with Integers for each Tensor.
    on_integers: Callable[..., Value] | None
    # The attributes of early opsets that later became inputs, with the place of each.
    became_inputs: dict[str, int]


OPERATORS: dict[str, Operator] = {}


class UnknownValuesError(Exception):
    """A trial on outlines has come to a node that needs values."""


def operator(
    name: str, on_integers: Callable[..., Value] | None = None, **became_inputs: int
) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        OPERATORS[name] = Operator(function, on_integers, became_inputs)
        return function

    return add


def movement(name: str, *, variadic: bool = False, **became_inputs: int) -> Callable[[Function], Function]:
    """An operator that only moves the values of its first input, or of all. It moves integers by their positions."""

    def add(function: Function) -> Function:
        def on_integers(_device: Device, *inputs: Any, **attributes: object) -> Integers:
            moved = inputs if variadic else inputs[:1]
            values: list[int] = []
            stand_ins = []
            for each in moved:
                stand_ins.append(positions(each, len(values)))
                values += each.values
                check_integer_count([len(values)])
            cpu, others = device("cpu"), inputs[len(moved) :]
            check_integer_count(function(cpu, *(outline(each.shape) for each in moved), *others, **attributes).shape)
            result = function(cpu, *stand_ins, *others, **attributes)
            assert isinstance(result, Tensor)
            return pick(values, result)

        return operator(name, on_integers, **became_inputs)(function)

    return add


def positions(integers: Integers, first: int = 0) -> Tensor:
    return tensor([*range(first, first + len(integers.values))], integers.shape)


def pick(values: Sequence[int], places: Tensor) -> Integers:
    return Integers(places.shape, tuple(values[int(place)] for place in floats_of(places)))


def floats_of(x: Tensor) -> list[float]:
    try:
        values: list[float] = x.reshape([math.prod(x.shape)]).tolist()
    except ArgumentError:
        raise UnknownValuesError from None
    return values


def scalar(name: str, x: Tensor) -> float:
    if math.prod(x.shape) != 1:
        raise ModelError(f"{name} has shape {x.shape}; it must be one value")
    return floats_of(x)[0]


def axes_of(given: Sequence[int], rank: int) -> list[int]:
    """Counted from the first."""
    axes = [axis + rank if axis < 0 else axis for axis in given]
    if len(set(axes)) < len(axes) or not all(0 <= axis < rank for axis in axes):
        raise ModelError(f"the axes {list(given)} do not fit a tensor with {rank} of them")
    return axes
