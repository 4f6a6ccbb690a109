"""The forward operations in float64, from their definitions. An array is a dict from index to value."""

import math
import random
from itertools import product


def indices(shape):
    return product(*map(range, shape))


def shape_of(array):
    return tuple(index + 1 for index in max(array))


def sample(shape, seed):
    """Distinct non-zero values that float32 holds exactly, so that no kink or tie upsets a difference."""
    count = math.prod(shape)
    scale = 2 ** (count.bit_length() - 1)
    values = [(2 * (i - count // 2) + 1) / scale for i in range(count)]
    random.Random(seed).shuffle(values)
    return dict(zip(indices(shape), values, strict=True))


def sigmoid(x):
    return {i: 1 / (1 + math.exp(-v)) for i, v in x.items()}


def relu(x):
    return {i: max(v, 0) for i, v in x.items()}


def tanh(x):
    return {i: math.tanh(v) for i, v in x.items()}


def along(x, index, axis, positions):
    """The values at other positions of one axis, with zeros outside the array."""
    return [x.get((*index[:axis], position, *index[axis + 1 :]), 0) for position in positions]


def softmax(x, axis):
    shape = shape_of(x)
    axis %= len(shape)
    powers = {i: math.exp(v) for i, v in x.items()}
    return {i: v / sum(along(powers, i, axis, range(shape[axis]))) for i, v in powers.items()}


def lrn(x, size, alpha=1e-4, beta=0.75, k=1.0):
    def mean_square(index):
        first = index[1] - size // 2
        return sum(v * v for v in along(x, index, 1, range(first, first + size))) / size

    return {i: v / (k + alpha * mean_square(i)) ** beta for i, v in x.items()}


def both(value):
    return (value, value) if isinstance(value, int) else value


def windows(image_shape, kernel, stride, padding):
    """For each output position, the (place in the kernel, place in the image) pairs, padding included."""
    tops, lefts = (
        range(-pad, size + pad - extent + 1, step)
        for size, extent, step, pad in zip(image_shape, kernel, both(stride), both(padding), strict=True)
    )
    return {
        (row, column): [((i, j), (top + i, left + j)) for i, j in indices(kernel)]
        for row, top in enumerate(tops)
        for column, left in enumerate(lefts)
    }


def conv2d(x, w, stride=1, padding=0):
    *batch, channels, height, width = shape_of(x)
    filters, _, *kernel = shape_of(w)
    places = windows((height, width), kernel, stride, padding)
    return {
        (*n, f, *position): sum(
            w[(f, c, *tap)] * x.get((*n, c, *pixel), 0) for c in range(channels) for tap, pixel in window
        )
        for n in indices(batch)
        for f in range(filters)
        for position, window in places.items()
    }


def pool(x, kernel, stride, padding, reduce, outside):
    shape = shape_of(x)
    places = windows(shape[-2:], both(kernel), stride or kernel, padding)
    return {
        plane + position: reduce([x.get(plane + pixel, outside) for _, pixel in window])
        for plane in indices(shape[:-2])
        for position, window in places.items()
    }


def max_pool2d(x, kernel, stride=None, padding=0):
    return pool(x, kernel, stride, padding, max, -math.inf)


def avg_pool2d(x, kernel, stride=None, padding=0):
    return pool(x, kernel, stride, padding, lambda values: sum(values) / len(values), 0)
