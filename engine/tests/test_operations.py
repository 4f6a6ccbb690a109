"""Each operation against the float64 reference, and each gradient against its finite differences."""

from array import array

import pytest
import reference

import felloe

CASES = [
    ("sigmoid", [(2, 3, 3)], {}),
    ("relu", [(2, 3, 3)], {}),
    ("tanh", [(2, 3, 3)], {}),
    ("softmax", [(2, 3, 4)], {"axis": 0}),
    ("softmax", [(2, 3, 4)], {"axis": 1}),
    ("softmax", [(2, 3, 4)], {"axis": -1}),
    ("lrn", [(1, 5, 2, 2)], {"size": 3}),
    ("lrn", [(2, 5, 2)], {"size": 3, "alpha": 0.8, "beta": 0.6, "k": 2}),
    ("lrn", [(1, 5, 2, 2)], {"size": 4, "alpha": 1.5}),
    ("lrn", [(1, 2, 2, 1, 2)], {"size": 7, "alpha": 2.0}),
    ("conv2d", [(2, 2, 3, 4), (3, 2, 2, 3)], {}),
    ("conv2d", [(1, 2, 4, 5), (2, 2, 3, 3)], {"stride": 2, "padding": 1}),
    ("conv2d", [(2, 4, 3), (1, 2, 2, 1)], {"stride": (3, 1), "padding": (0, 2)}),
    ("conv2d", [(1, 1, 1, 2), (2, 1, 3, 4)], {"padding": 1}),
    *(
        (pool, [shape], options)
        for pool in ("max_pool2d", "avg_pool2d")
        for shape, options in [
            ((2, 2, 3, 5), {"kernel": 2}),
            ((1, 1, 5, 4), {"kernel": 3, "stride": 2, "padding": 1}),
            ((2, 3, 4), {"kernel": (2, 3), "stride": (1, 2), "padding": (1, 0)}),
        ]
    ),
]
each_case = pytest.mark.parametrize(("name", "shapes", "options"), CASES, ids=[case[0] for case in CASES])


def to_tensor(values):
    return felloe.tensor(list(values.values()), reference.shape_of(values))


def flat(tensor):
    return array("f", tensor.tobytes()).tolist()


def assert_close(tensor, expected):
    assert tensor.shape == reference.shape_of(expected)
    assert flat(tensor) == pytest.approx(list(expected.values()), rel=1e-5, abs=1e-5)


def finite_differences(loss, values, step=1e-5):
    return {i: (loss({**values, i: v + step}) - loss({**values, i: v - step})) / (2 * step) for i, v in values.items()}


@each_case
def test_forward_matches_the_reference(device, name, shapes, options):
    inputs = [reference.sample(shape, seed) for seed, shape in enumerate(shapes)]
    y = getattr(device, name)(*map(to_tensor, inputs), **options)
    assert_close(y, getattr(reference, name)(*inputs, **options))


@each_case
def test_backward_matches_finite_differences(device, name, shapes, options):
    forward = getattr(reference, name)
    inputs = [reference.sample(shape, seed) for seed, shape in enumerate(shapes)]
    dy = reference.sample(reference.shape_of(forward(*inputs, **options)), seed=9)
    result = getattr(device, f"{name}_backward")(to_tensor(dy), *map(to_tensor, inputs), **options)
    gradients = result if name == "conv2d" else [result]
    assert len(gradients) == len(inputs)
    for place, gradient in enumerate(gradients):

        def loss(changed, place=place):
            y = forward(*inputs[:place], changed, *inputs[place + 1 :], **options)
            return sum(dy[i] * y[i] for i in y)

        assert_close(gradient, finite_differences(loss, inputs[place]))


def test_a_convolution_too_large_for_one_tile_is_whole(device):
    # 33 * 33 taps at 32 * 32 positions. The one weight that is not zero shifts the image by (1, 2).
    side, reach = 32, 33
    pixels = [float(i % 11) for i in range(side * side)]
    weights = [0.0] * reach**2
    weights[17 * reach + 18] = 1.0
    x, w = felloe.tensor(pixels, (1, side, side)), felloe.tensor(weights, (1, 1, reach, reach))

    def shifted(down, across):
        return [
            pixels[(row + down) * side + column + across]
            if 0 <= row + down < side and 0 <= column + across < side
            else 0.0
            for row, column in reference.indices((side, side))
        ]

    assert flat(device.conv2d(x, w, padding=16)) == shifted(1, 2)
    dx, dw = device.conv2d_backward(x, x, w, padding=16)
    assert flat(dx) == shifted(-1, -2)
    for down, across in [(0, 0), (-3, 5), (16, -16)]:
        expected = sum(a * b for a, b in zip(pixels, shifted(down, across), strict=True))
        assert flat(dw)[(16 + down) * reach + 16 + across] == expected
