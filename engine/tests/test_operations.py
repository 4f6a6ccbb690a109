"""Each operation against the float64 reference, and each gradient against its finite differences."""

from array import array

import pytest
import reference
from cases import CASES, expected_gradients, inputs_of

import felloe

each_case = pytest.mark.parametrize(("name", "shapes", "options"), CASES, ids=[case[0] for case in CASES])


def to_tensor(values):
    return felloe.tensor(list(values.values()), reference.shape_of(values))


def flat(tensor):
    return array("f", tensor.tobytes()).tolist()


def assert_close(tensor, expected):
    assert tensor.shape == reference.shape_of(expected)
    assert flat(tensor) == pytest.approx(list(expected.values()), rel=1e-5, abs=1e-5)


@each_case
def test_forward_matches_the_reference(device, name, shapes, options):
    inputs = inputs_of(shapes)
    y = getattr(device, name)(*map(to_tensor, inputs), **options)
    assert_close(y, getattr(reference, name)(*inputs, **options))


@each_case
def test_backward_matches_finite_differences(device, name, shapes, options):
    inputs = inputs_of(shapes)
    dy, expected = expected_gradients(name, inputs, options)
    result = getattr(device, f"{name}_backward")(to_tensor(dy), *map(to_tensor, inputs), **options)
    for gradient, values in zip(result if name == "conv2d" else [result], expected, strict=True):
        assert_close(gradient, values)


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
