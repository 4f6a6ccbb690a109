"""Activations, normalisation, sums and products."""

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Literal

from felloe import _devices
from felloe._device import Device
from felloe._errors import ModelError
from felloe._onnx.graph import Integers, check_integer_count
from felloe._onnx.operators.table import axes_of, operator, pick, positions, scalar
from felloe._tensor import Tensor, outline, tensor

_LARGEST_FLOAT = 3.4028234663852886e38


def _pairwise(function: Callable[[int, int], int]) -> Callable[[Device, Integers, Integers], Integers]:
    def on_integers(_device: Device, a: Integers, b: Integers) -> Integers:
        cpu = _devices.device("cpu")
        check_integer_count(cpu.expand(outline(a.shape), b.shape).shape)
        left, right = (pick(x.values, cpu.expand(positions(x), other.shape)) for x, other in [(a, b), (b, a)])
        return Integers(left.shape, tuple(ctypes.c_int64(n).value for n in map(function, left.values, right.values)))

    return on_integers


def _truncated_quotient(a: int, b: int) -> int:
    if b == 0:
        raise ModelError("it divides an integer by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@operator("Add", _pairwise(int.__add__))
def add(device: Device, a: Tensor, b: Tensor) -> Tensor:
    return device.add(a, b)


@operator("Sub", _pairwise(int.__sub__))
def subtract(device: Device, a: Tensor, b: Tensor) -> Tensor:
    return device.subtract(a, b)


@operator("Mul", _pairwise(int.__mul__))
def multiply(device: Device, a: Tensor, b: Tensor) -> Tensor:
    return device.multiply(a, b)


@operator("Div", _pairwise(_truncated_quotient))
def divide(device: Device, a: Tensor, b: Tensor) -> Tensor:
    return device.divide(a, b)


@operator("Sum")
def total(device: Device, first: Tensor, *others: Tensor) -> Tensor:
    return functools.reduce(device.add, others, first)


@operator("Neg", lambda _, x: Integers(x.shape, tuple(-value for value in x.values)))
def negate(device: Device, x: Tensor) -> Tensor:
    return device.multiply(x, tensor(-1.0))


@operator("Reciprocal")
def reciprocal(device: Device, x: Tensor) -> Tensor:
    return device.divide(tensor(1.0), x)


@operator("Sqrt")
def sqrt(device: Device, x: Tensor) -> Tensor:
    return device.sqrt(x)


@operator("Relu")
def relu(device: Device, x: Tensor) -> Tensor:
    return device.relu(x)


@operator("LeakyRelu")
def leaky_relu(device: Device, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return device.add(device.relu(x), device.multiply(device.clip(x, high=0), tensor(alpha)))


@operator("Sigmoid")
def sigmoid(device: Device, x: Tensor) -> Tensor:
    return device.sigmoid(x)


@operator("Tanh")
def tanh(device: Device, x: Tensor) -> Tensor:
    return device.tanh(x)


@operator("HardSigmoid")
def hard_sigmoid(device: Device, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return device.clip(device.add(device.multiply(x, tensor(alpha)), tensor(beta)), 0, 1)


@operator("HardSwish")
def hard_swish(device: Device, x: Tensor) -> Tensor:
    return device.multiply(x, hard_sigmoid(device, x, alpha=1 / 6))


def bounds(low: Tensor | None = None, high: Tensor | None = None) -> dict[str, float]:
    return {
        "low": -_LARGEST_FLOAT if low is None else scalar("min", low),
        "high": _LARGEST_FLOAT if high is None else scalar("max", high),
    }


@operator("Clip", min=1, max=2)
def clip(device: Device, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return device.clip(x, **bounds(low, high))


def clip_between(device: Device, x: Tensor, *, low: float, high: float) -> Tensor:
    return device.clip(x, low, high)


@operator("Softmax")
def softmax(device: Device, x: Tensor, *, opset: int, axis: int | None = None) -> Tensor:
    if opset >= 13:
        return device.softmax(x, -1 if axis is None else axis)
    # Before, it ran over all the axes from that one on.
    shape = x.shape
    (first,) = axes_of([1 if axis is None else axis], len(shape))
    return device.softmax(x.reshape((math.prod(shape[:first]), math.prod(shape[first:]))), 1).reshape(shape)


@operator("LRN")
def lrn(device: Device, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
    if size % 2 or len(x.shape) < 3:
        return device.lrn(x, size, alpha, beta, bias)
    # An even window reaches further forward in ONNX, and further back in felloe.
    backwards = 1, x.shape[1] - 1, x.shape[1], -1
    return device.slice(device.lrn(device.slice(x, *backwards), size, alpha, beta, bias), *backwards)


def scale_and_shift_of(device: Device, parameters: list[Tensor], epsilon: float) -> tuple[Tensor, Tensor]:
    scale, bias, mean, variance = parameters
    if len({each.shape for each in parameters}) > 1 or len(scale.shape) != 1:
        raise ModelError(f"its parameters have the shapes {[each.shape for each in parameters]}; each must be (C,)")
    factor = device.divide(scale, device.sqrt(device.add(variance, tensor(epsilon))))
    return factor, device.subtract(bias, device.multiply(mean, factor))


def scale_and_shift(device: Device, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    shape = x.shape
    if (shape[1:2] or (1,)) != scale.shape:
        raise ModelError(f"x has shape {shape}, and the parameters are for {scale.shape[0]} channels")
    by_channel = scale.shape + (1,) * (len(shape) - 2)
    return device.add(device.multiply(x, scale.reshape(by_channel)), shift.reshape(by_channel))


@operator("BatchNormalization")
def batch_normalization(
    device: Device,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: Literal[0] = 0,
    spatial: Literal[1] = 1,
) -> Tensor:
    return scale_and_shift(device, x, *scale_and_shift_of(device, [scale, bias, mean, variance], epsilon))


@operator("ReduceMean", axes=1)
def reduce_mean(
    device: Device, x: Tensor, axes: Integers | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    shape, given = x.shape, axes.values if axes else ()
    reduced = sorted(axes_of(given or ([] if noop_with_empty_axes else range(len(shape))), len(shape)))
    firsts, lasts = ([axis for axis in reduced if axis + side not in reduced] for side in (-1, 1))
    for first, last in zip(firsts, lasts, strict=True):
        x = device.mean(x, first, last)
    return x if keepdims else x.reshape([size for axis, size in enumerate(shape) if axis not in reduced])


@operator("MatMul")
def matmul(device: Device, a: Tensor, b: Tensor) -> Tensor:
    left, right = a.shape, b.shape
    if len(left) != 1 and len(right) != 1:
        return device.matmul(a, b)
    y = device.matmul(a.reshape((1, *left)) if len(left) == 1 else a, b.reshape((*right, 1)) if len(right) == 1 else b)
    *batch, rows, columns = y.shape
    return y.reshape(batch + [rows] * (len(left) > 1) + [columns] * (len(right) > 1))


@operator("Gemm")
def gemm(
    device: Device,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    opset: int,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    if len(b.shape) != 2 or (opset < 29 and len(a.shape) != 2):
        raise ModelError(f"A and B have the shapes {a.shape} and {b.shape}; they must be matrices")
    if len(a.shape) == 1:
        y = device.matmul(a.reshape((1, *a.shape)), b, False, bool(transB))
        y = y.reshape(y.shape[1:])
    else:
        y = device.matmul(a, b, bool(transA), bool(transB))
    if alpha != 1:
        y = device.multiply(y, tensor(alpha))
    if c is None or beta == 0:
        return y
    result = device.add(y, c if beta == 1 else device.multiply(c, tensor(beta)))
    if result.shape != y.shape:
        raise ModelError(f"C has shape {c.shape}, which does not broadcast to the product's, {y.shape}")
    return result
