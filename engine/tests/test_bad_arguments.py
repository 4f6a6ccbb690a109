import re
from math import nan

import pytest

import felloe


def zeros(*shape):
    data = 0.0
    for size in reversed(shape):
        data = [data] * size
    return felloe.tensor(data)


X, W = zeros(1, 2, 4, 4), zeros(3, 2, 3, 3)

WRONG_VALUES = [
    ("relu_backward", (zeros(2), zeros(3)), "dy has shape (2,); it must have the forward result's, (3,)"),
    ("conv2d_backward", (X, X, W), "forward result's, (1, 3, 2, 2)"),
    ("softmax", (X, 4), "axis is 4; for x of shape (1, 2, 4, 4) it must be from -4 to 3"),
    ("softmax", (X, -5), "axis is -5"),
    ("softmax", (X, 2**64), "axis does not fit in 64 bits"),
    ("lrn", (X, 0), "size is 0"),
    ("lrn", (X, 3, nan), "must be a finite float32"),
    ("lrn", (zeros(2, 2), 3), "3 or more axes"),
    ("conv2d", (zeros(4, 4), W), "must be (N, C, H, W) or (C, H, W)"),
    ("conv2d", (X, zeros(2, 3, 3)), "w has shape (2, 3, 3)"),
    ("conv2d", (X, zeros(3, 1, 3, 3)), "has 2 channels, and w of shape (3, 1, 3, 3) has 1"),
    ("conv2d", (X, zeros(1, 2, 1, 5)), "the kernel's width, 5, is over the padded input's, 4"),
    ("conv2d", (X, W, 0), "stride is 0"),
    ("conv2d", (X, W, 1, (0, -1)), "padding is -1"),
    ("conv2d", (X, W, 1, "same"), "must be an integer or (height, width)"),
    ("conv2d", (X, W, 1, 2**30), "(1, 3, 2147483650, 2147483650) is over the limit of"),
    ("max_pool2d", (X, 2, 1, 2), "at most half"),
    ("max_pool2d", (X, (1, 2, 3)), "kernel is (1, 2, 3)"),
    ("avg_pool2d", (X, 2**40), "must be from 1 to 2147483647"),
    ("avg_pool2d", (zeros(1, 1, 0), 1), "C, H and W must be at least 1"),
]
WRONG_TYPES = [
    ("relu", ([1.0],), "x is of type list; pass felloe.tensor(x)"),
    ("conv2d", (X, None), "w is of type NoneType"),
    ("softmax", (X, 1.0), "axis is 1.0; it must be an integer"),
    ("max_pool2d", (X, (2, 2.5)), "kernel is 2.5"),
    ("lrn", (X, 3, "1"), "alpha is '1'; it must be a real number"),
]


@pytest.mark.parametrize(
    ("kind", "name", "arguments", "message"),
    [(ValueError, *case) for case in WRONG_VALUES] + [(TypeError, *case) for case in WRONG_TYPES],
)
def test_the_error_names_the_cause(device, kind, name, arguments, message):
    with pytest.raises(kind, match=re.escape(message)) as caught:
        getattr(device, name)(*arguments)
    assert isinstance(caught.value, felloe.FelloeError)
