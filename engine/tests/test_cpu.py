"""The CPU device's vector tails, tiles and threads. Large tensors repeat a small one, to keep emulated runs short."""

import math
import random
from array import array
from concurrent.futures import ThreadPoolExecutor

import pytest
import reference

import felloe

CPU = felloe.device("cpu")


def to_tensor(values):
    return felloe.tensor(list(values.values()), reference.shape_of(values))


def flat(tensor):
    return array("f", tensor.tobytes())


def close(values):
    return pytest.approx(list(values), rel=1e-5, abs=1e-5)


def repeat(values, shape, first, second):
    """Cycles through the first two axes until they have these lengths."""
    values, size = array("f", values), math.prod(shape[2:])
    result = array("f")
    for i, j in reference.indices((first, second)):
        start = (i % shape[0] * shape[1] + j % shape[1]) * size
        result += values[start : start + size]
    return result


def repeated_tensor(values, shape, first, second):
    return felloe.tensor(repeat(values, shape, first, second), (first, second, *shape[2:]))


@pytest.mark.parametrize("length", [3, 4, 7, 8, 9, 21, 43])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sigmoid", ()),
        ("relu", ()),
        ("tanh", ()),
        ("softmax", (1,)),
        ("softmax", (2,)),
        ("lrn", (2, 0.9, 0.6, 1.5)),
        *(
            (pool, ((3, width), (2, stride), 1))
            for pool in ("max_pool2d", "avg_pool2d")
            for width, stride in [(3, 1), (2, 2), (3, 2), (4, 2), (3, 3)]
        ),
    ],
    ids=str,
)
def test_whole_vectors_and_tails_match_the_reference(name, arguments, length):
    def forward(values):
        return getattr(reference, name)(values, *arguments)

    x, direction = (reference.sample((1, 2, length), seed) for seed in (1, 2))
    y = forward(x)
    assert flat(getattr(CPU, name)(to_tensor(x), *arguments)).tolist() == close(y.values())

    dy = reference.sample(reference.shape_of(y), seed=3)
    dx = flat(getattr(CPU, f"{name}_backward")(to_tensor(dy), to_tensor(x), *arguments))
    above, below = (forward({i: x[i] + step * direction[i] for i in x}) for step in (1e-6, -1e-6))
    slope = sum(dy[i] * (above[i] - below[i]) for i in y) / 2e-6
    assert sum(a * b for a, b in zip(dx, direction.values(), strict=True)) == pytest.approx(slope, abs=2e-5)


def test_exp_and_tanh_keep_their_relative_precision():
    x = felloe.tensor([sign * 1.07**power for power in range(-400, 66) for sign in (1, -1)])
    exactly = {"sigmoid": lambda v: 1 / (1 + math.exp(-v)), "tanh": math.tanh}
    for name, function in exactly.items():
        assert getattr(CPU, name)(x).tolist() == pytest.approx(list(map(function, x.tolist())), rel=6e-7, abs=0)


@pytest.mark.parametrize(
    ("beta", "k", "x", "y"),
    [
        (0.5, 0, [0, 2, 1e-10, 1e10, 1e30, math.inf], [math.nan, 1, 1, 1, 0, math.nan]),
        (0.5, -5, [1, 3], [math.nan, 1.5]),
        (3, -2, [1, 2], [-1, 0.25]),
        (0, 0, [0, math.inf, 3], [0, math.inf, 3]),
    ],
)
def test_lrn_has_the_special_cases_of_pow(beta, k, x, y):
    result = CPU.lrn(felloe.tensor(x * 5, (1, 1, 5 * len(x))), 1, 1.0, beta, k)
    assert flat(result).tolist() == pytest.approx(y * 5, nan_ok=True)


@pytest.mark.parametrize(
    ("window", "winner"), [([1, 5, 5], 1), ([-math.inf] * 3, 0), ([math.nan, 9, 1], 0), ([math.nan, math.nan, 9], 1)]
)
def test_every_lane_picks_the_first_maximum_or_the_last_nan(window, winner):
    x = felloe.tensor([[window * 11]])
    assert flat(CPU.max_pool2d(x, (1, 3))).tolist() == pytest.approx([window[winner]] * 11, nan_ok=True)
    dx = CPU.max_pool2d_backward(felloe.tensor([[[1] * 11]]), x, (1, 3))
    assert flat(dx).tolist() == [float(i == winner) for i in range(3)] * 11


@pytest.mark.parametrize("shape", [(1, 300_001), (1, 100_001, 3)], ids=["last axis", "inner axis"])
def test_a_long_softmax_keeps_its_precision(shape):
    x = array("f", [-0.1]) * math.prod(shape)
    x[0] = 0
    first = flat(CPU.softmax(felloe.tensor(x, shape), 1))[0]
    assert first == pytest.approx(1 / (1 + (shape[1] - 1) * math.exp(-0.1)), rel=1e-5)


LARGE = pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("sigmoid", ()),
        ("relu", ()),
        ("tanh", ()),
        ("softmax", (1,)),
        ("softmax", (3,)),
        ("lrn", (3, 0.5)),
        ("max_pool2d", (3, 2, 1)),
        ("avg_pool2d", (3, 2, 1)),
    ],
    ids=str,
)


@LARGE
def test_a_threaded_batch_equals_its_images(name, arguments):
    forward, backward = getattr(CPU, name), getattr(CPU, f"{name}_backward")
    x = to_tensor(reference.sample((3, 2, 13, 43), seed=1))
    y = forward(x, *arguments)
    large_x, large_y, large_dx = (
        repeated_tensor(flat(small), small.shape, 64, 2) for small in (x, y, backward(y, x, *arguments))
    )
    assert flat(forward(large_x, *arguments)) == flat(large_y)
    assert flat(backward(large_y, large_x, *arguments)) == flat(large_dx)


@pytest.mark.parametrize(("name", "arguments"), [("softmax", (1,)), ("lrn", (3, 0.5))])
def test_a_wide_image_is_whole_across_its_strips(name, arguments):
    x = reference.sample((1, 3, 7), seed=1)

    def widened(values):
        return [values[0, channel, i % 7] for channel in range(3) for i in range(523)]

    y = getattr(CPU, name)(felloe.tensor(widened(x), (1, 3, 523)), *arguments)
    assert flat(y).tolist() == close(widened(getattr(reference, name)(x, *arguments)))


def whole_numbers(shape, seed):
    """Their sums are exact in any order."""
    generator = random.Random(seed)
    return {index: generator.choice([-2, -1, 1, 2]) for index in reference.indices(shape)}


@pytest.mark.parametrize(
    ("batch", "channels", "filters", "image", "kernel", "stride", "padding"),
    [
        pytest.param(1, 60, 4, (23, 21), 3, 1, 1, id="tiles of an image, slices of channels"),
        pytest.param(1, 30, 200, (4, 5), 3, 1, 1, id="slices of filters"),
        pytest.param(14, 6, 40, (5, 21), 3, 2, 1, id="tiles of several images, groups"),
        pytest.param(2, 3, 2, (4, 37), 2, 3, 2, id="wide stride"),
        pytest.param(2, 30, 80, (15, 17), 1, 1, 0, id="pointwise, in place"),
        pytest.param(6, 30, 80, (8, 11), 1, 1, 0, id="pointwise, several images"),
    ],
)
def test_convolution_is_exact_however_it_is_cut(batch, channels, filters, image, kernel, stride, padding):
    images = min(batch, 2)
    x, w = whole_numbers((images, 3, *image), seed=1), whole_numbers((2, 3, kernel, kernel), seed=2)
    windows = reference.windows(image, (kernel, kernel), stride, padding)
    dy = whole_numbers((images, 2, *reference.shape_of(windows)), seed=3)
    y, dx, dw = (dict.fromkeys(each, 0) for each in (dy, x, w))
    for (n, f, c), position in ((i, j) for i in reference.indices((images, 2, 3)) for j in windows):
        for tap, pixel in windows[position]:
            at_x, at_w, at_y = (n, c, *pixel), (f, c, *tap), (n, f, *position)
            if at_x in x:
                y[at_y] += x[at_x] * w[at_w] * channels // 3
                dx[at_x] += dy[at_y] * w[at_w] * filters // 2
                dw[at_w] += dy[at_y] * x[at_x] * batch // images

    def large(values, first, second):
        return repeated_tensor(values.values(), reference.shape_of(values), first, second)

    operands = large(x, batch, channels), large(w, filters, channels), stride, padding
    assert flat(CPU.conv2d(*operands)) == flat(large(y, batch, filters))
    found_dx, found_dw = CPU.conv2d_backward(large(dy, batch, filters), *operands)
    assert flat(found_dx) == flat(large(dx, batch, channels))
    assert flat(found_dw) == flat(large(dw, filters, channels))


def test_callers_that_compete_for_the_pool_get_the_same_bits():
    x = repeated_tensor(reference.sample((3, 3, 12, 12), seed=1).values(), (3, 3, 12, 12), 8, 8)
    w = to_tensor(reference.sample((16, 8, 3, 3), seed=2))
    dy = CPU.tanh(CPU.conv2d(x, w, padding=1))

    def gradients(_):
        return tuple(each.tobytes() for each in CPU.conv2d_backward(dy, x, w, padding=1))

    with ThreadPoolExecutor(3) as callers:
        assert set(callers.map(gradients, range(6))) == {gradients(None)}
