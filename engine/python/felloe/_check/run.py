"""Compares every operation of a device, forward and backward, with the reference."""

import functools
import math
import random
from array import array
from collections.abc import Callable, Iterator
from typing import NamedTuple

from felloe._check import forward, reference
from felloe._check.reference import Array
from felloe._device import Device
from felloe._errors import FelloeError, UnsupportedError
from felloe._tensor import Tensor, tensor

# Of a value, and of the largest in its tensor: float32 sums cancel.
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-4, 1e-5


class Case(NamedTuple):
    operation: str
    shapes: tuple[tuple[int, ...], ...]
    arguments: tuple[object, ...] = ()
    # The batch is repeated so often, to be large enough for several threads at no cost to the reference.
    repeats: int = 1


# Sizes are just past the powers of two that vectors, tiles and work groups have.
CASES = (
    *(
        Case(operation, (shape,), repeats=repeats)
        for operation in ("sigmoid", "relu", "tanh")
        for shape, repeats in [((3,), 1), ((1031,), 131)]
    ),
    Case("softmax", ((3, 5),), (1,)),
    Case("softmax", ((3, 263),), (1,), repeats=87),
    Case("softmax", ((2, 7, 67),), (1,)),
    Case("lrn", ((2, 7, 67),), (5, 0.9, 0.75, 2.0), repeats=73),
    Case("lrn", ((1, 19, 3, 3),), (4, 1.5, 0.6, 1.0)),
    Case("conv2d", ((2, 8, 7, 11), (67, 8, 3, 3)), ((1, 1), (1, 1)), repeats=3),
    Case("conv2d", ((2, 67, 5, 7), (19, 67, 1, 1)), ((1, 1), (0, 0))),
    Case("conv2d", ((1, 3, 19, 35), (5, 3, 7, 7)), ((2, 2), (3, 3))),
    Case("conv2d", ((3, 2, 9, 6), (3, 2, 2, 3)), ((3, 1), (0, 2))),
    *(
        case
        for operation in ("max_pool2d", "avg_pool2d")
        for case in (
            Case(operation, ((1, 3, 9, 37),), ((3, 3), (2, 2), (1, 1)), repeats=67),
            Case(operation, ((2, 2, 7, 35),), ((2, 2), (2, 2), (0, 0))),
            Case(operation, ((2, 2, 6, 19),), ((2, 5), (3, 1), (1, 2))),
        )
    ),
)
FORWARD_CASES = (
    Case("convolve", ((2, 3, 7, 19), (18, 3, 3, 2), (18,)), ((1, 2), (1, 0, 2, 1), (2, 1), 1)),
    Case("convolve", ((1, 6, 9, 9), (18, 3, 1, 1), (18,), (1, 18, 9, 9)), (1, 0, 1, 2, -1.0, 6.0)),
    Case("convolve", ((2, 5, 8, 37), (5, 1, 3, 3), (5,)), (2, (0, 0, 1, 1), 1, 5, 0.0, 6.0)),
    *(
        Case("pool", ((1, 2, 8, 21),), (kind, (3, 2), (2, 3), (1, 0, 0, 1), dilation, True))
        for kind, dilation in [("max", 1), ("max", 2), ("average", 1), ("average_with_padding", 2)]
    ),
    Case("matmul", ((2, 1, 5, 9), (3, 9, 19)), (False, False)),
    Case("matmul", ((37, 1), (5, 37)), (True, True)),
    *(Case(name, ((3, 1, 19), (4, 1))) for name in ("add", "subtract", "multiply", "divide")),
    Case("clip", ((37,),), (-1.0, 2.0)),
    Case("sqrt", ((37,),)),
    Case("mean", ((2, 3, 5, 4),), (1, 2)),
    Case("concat", ((2, 3, 5), (2, 1, 5)), (1,)),
    *(Case("pad", ((3, 4),), ((1, 5), (4, 0), mode, 7.0)) for mode in ("constant", "edge", "reflect", "wrap")),
    Case("transpose", ((2, 3, 5),), ((2, 0, 1),)),
    Case("slice", ((2, 9, 3),), (1, 7, 3, -2)),
    Case("expand", ((3, 1),), ((2, 1, 5),)),
)


def faults(device: Device, lacking: list[str] | None = None) -> Iterator[str]:
    """A line for each call that fails or gives a wrong value. `lacking` gets those that the device does not offer."""
    yield from _faults_both_ways(device)
    for case in FORWARD_CASES:
        inputs = [
            _sample(shape, random.Random(seed), case.operation == "sqrt") for seed, shape in enumerate(case.shapes)
        ]
        try:
            result = _call_forward(device, case, [*map(_to_tensor, inputs)])
            fault = _difference(result, getattr(forward, case.operation)(inputs, *case.arguments))
        except UnsupportedError:
            (lacking if lacking is not None else []).append(case.operation)
            continue
        except FelloeError as error:
            fault = str(error)
        if fault:
            yield f"{case.operation} of {' and '.join(map(str, case.shapes))}: {fault}"


def _call_forward(device: Device, case: Case, operands: list[Tensor]) -> Tensor:
    call: Callable[..., Tensor] = getattr(device, case.operation)
    if case.operation == "convolve":
        names = ("stride", "padding", "dilation", "groups", "low", "high")
        return call(*operands, **dict(zip(names, case.arguments, strict=False)))
    return call(operands, *case.arguments) if case.operation == "concat" else call(*operands, *case.arguments)


def _sample(shape: tuple[int, ...], generator: random.Random, positive: bool = False) -> Array:
    values = [generator.uniform(0 if positive else -4, 4) for _ in range(math.prod(shape))]
    return Array(shape, array("f", values).tolist())


def _faults_both_ways(device: Device) -> Iterator[str]:
    for case in CASES:
        inputs, y, dy, gradients = _expected(case)
        operands = [_to_tensor(each) for each in inputs]
        for name, first, expected in [(case.operation, [], [y]), (f"{case.operation}_backward", [dy], gradients)]:
            fault: str | None
            try:
                result = getattr(device, name)(*map(_to_tensor, first), *operands, *case.arguments)
                results = result if isinstance(result, tuple) else [result]
                fault = next(filter(None, map(_difference, results, expected)), None)
            except FelloeError as error:
                fault = str(error)
            if fault:
                yield f"{name} of {' and '.join(str(each.shape) for each in inputs)}: {fault}"


@functools.cache
def _expected(case: Case) -> tuple[list[Array], Array, Array, list[Array]]:
    """The inputs, the result, dy and the gradients."""
    sample = functools.partial(_sample, generator=random.Random(0))

    def repeated(batch: Array) -> Array:
        return Array((batch.shape[0] * case.repeats, *batch.shape[1:]), batch.values * case.repeats)

    x, *weights = map(sample, case.shapes)
    y, backward = getattr(reference, case.operation)(x, *weights, *case.arguments)
    dy = sample(y.shape)
    dx, *dws = backward(dy.values)
    sums = [Array(w.shape, [value * case.repeats for value in dw]) for w, dw in zip(weights, dws, strict=True)]
    return [repeated(x), *weights], repeated(y), repeated(dy), [repeated(Array(x.shape, dx)), *sums]


def _to_tensor(source: Array) -> Tensor:
    return tensor(array("f", source.values), source.shape)


def _difference(result: Tensor, expected: Array) -> str | None:
    if result.shape != expected.shape:
        return f"the shape is {result.shape}, not {expected.shape}"
    slack = _ABSOLUTE_ERROR * max(map(abs, expected.values))
    for index, (value, wanted) in enumerate(zip(array("f", result.tobytes()), expected.values, strict=True)):
        # Negated, so that NaN fails.
        if not abs(value - wanted) <= slack + _RELATIVE_ERROR * abs(wanted):
            return f"value {index} of {result.shape} is {value:.7g}, not {wanted:.7g}"
    return None
