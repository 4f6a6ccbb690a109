"""The operations in float64, from their definitions, for `python -m felloe check`. No device shares this code.

Values are flat lists in row-major order. Each function gives its result, and the function from dy to the gradients.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from operator import mul
from typing import NamedTuple

Pair = tuple[int, int]


class Array(NamedTuple):
    shape: tuple[int, ...]
    values: list[float]


Result = tuple[Array, Callable[[list[float]], list[list[float]]]]


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return float(sum(map(mul, a, b)))


def _elementwise(x: Array, function: Callable[[float], float], slope: Callable[[float], float]) -> Result:
    return Array(x.shape, list(map(function, x.values))), lambda dy: [list(map(mul, dy, map(slope, x.values)))]


def sigmoid(x: Array) -> Result:
    return _elementwise(x, lambda v: 1 / (1 + math.exp(-v)), lambda v: 1 / (2 + 2 * math.cosh(v)))


def relu(x: Array) -> Result:
    return _elementwise(x, lambda v: max(v, 0.0), lambda v: float(v > 0))


def tanh(x: Array) -> Result:
    return _elementwise(x, math.tanh, lambda v: math.cosh(v) ** -2)


def _lines(x: Array, axis: int) -> list[slice]:
    """Every run of values along an axis."""
    step = math.prod(x.shape[axis + 1 :])
    span = x.shape[axis] * step
    return [slice(start + i, start + span, step) for start in range(0, len(x.values), span) for i in range(step)]


def softmax(x: Array, axis: int) -> Result:
    y = list(map(math.exp, x.values))
    for line in _lines(x, axis):
        total = sum(y[line])
        y[line] = [value / total for value in y[line]]

    def backward(dy: list[float]) -> list[list[float]]:
        dx = [0.0] * len(dy)
        for line in _lines(x, axis):
            mean = _dot(dy[line], y[line])
            dx[line] = [value * (gradient - mean) for value, gradient in zip(y[line], dy[line], strict=True)]
        return [dx]

    return Array(x.shape, y), backward


def lrn(x: Array, size: int, alpha: float, beta: float, k: float) -> Result:
    values, places = x.values, range(len(x.values))
    neighbours = {
        place: places[line][max(channel - size // 2, 0) : channel + (size + 1) // 2]
        for line in _lines(x, 1)
        for channel, place in enumerate(places[line])
    }
    bases = [k + alpha / size * sum(values[j] ** 2 for j in neighbours[i]) for i in places]

    def backward(dy: list[float]) -> list[list[float]]:
        dx = [dy[i] * bases[i] ** -beta for i in places]
        for i in places:
            for j in neighbours[i]:
                dx[j] -= dy[i] * values[i] * beta * bases[i] ** (-beta - 1) * 2 * alpha / size * values[j]
        return [dx]

    return Array(x.shape, [values[i] * bases[i] ** -beta for i in places]), backward


def _windows(x: Array, depth: int, kernel: Pair, stride: Pair, padding: Pair) -> tuple[Pair, list[list[int]]]:
    """The size of a result's plane, and the places in x under each window of `depth` planes. Padding is -1."""
    *_, height, width = x.shape
    tops = range(-padding[0], height + padding[0] - kernel[0] + 1, stride[0])
    lefts = range(-padding[1], width + padding[1] - kernel[1] + 1, stride[1])
    return (len(tops), len(lefts)), [
        [
            (plane * height + row) * width + column if 0 <= row < height and 0 <= column < width else -1
            for plane in range(first, first + depth)
            for row in range(top, top + kernel[0])
            for column in range(left, left + kernel[1])
        ]
        for first, top, left in product(range(0, x.shape[0] * x.shape[1], depth), tops, lefts)
    ]


def conv2d(x: Array, w: Array, stride: Pair, padding: Pair) -> Result:
    batch, (filters, channels, height, width) = x.shape[0], w.shape
    plane, windows = _windows(x, channels, (height, width), stride, padding)
    area, taps, padded = math.prod(plane), channels * height * width, [*x.values, 0.0]
    patches = [[padded[place] for place in window] for window in windows]
    weights = [w.values[f * taps : (f + 1) * taps] for f in range(filters)]
    y = [_dot(patches[n * area + p], weights[f]) for n, f, p in product(range(batch), range(filters), range(area))]

    def backward(dy: list[float]) -> list[list[float]]:
        by_window = [dy[n * filters * area + p :: area][:filters] for n, p in product(range(batch), range(area))]
        dx, weights_by_tap = [0.0] * len(padded), list(zip(*weights, strict=True))
        for window, gradients in zip(windows, by_window, strict=True):
            for place, tap in zip(window, weights_by_tap, strict=True):
                dx[place] += _dot(gradients, tap)
        by_filter, patches_by_tap = zip(*by_window, strict=True), zip(*patches, strict=True)
        return [dx[:-1], [_dot(gradients, tap) for gradients, tap in product(by_filter, patches_by_tap)]]

    return Array((batch, filters, *plane), y), backward


def _pool(x: Array, plane: Pair, sources: list[list[int]]) -> Result:
    """Each result is the mean of its sources, with zeros for padding."""
    padded = [*x.values, 0.0]

    def backward(dy: list[float]) -> list[list[float]]:
        dx = [0.0] * len(padded)
        for places, gradient in zip(sources, dy, strict=True):
            for place in places:
                dx[place] += gradient / len(places)
        return [dx[:-1]]

    y = [sum(padded[place] for place in places) / len(places) for places in sources]
    return Array(x.shape[:2] + plane, y), backward


def max_pool2d(x: Array, kernel: Pair, stride: Pair, padding: Pair) -> Result:
    plane, windows = _windows(x, 1, kernel, stride, padding)
    padded = [*x.values, -math.inf]
    return _pool(x, plane, [[max(window, key=padded.__getitem__)] for window in windows])


def avg_pool2d(x: Array, kernel: Pair, stride: Pair, padding: Pair) -> Result:
    return _pool(x, *_windows(x, 1, kernel, stride, padding))
