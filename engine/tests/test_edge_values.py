from math import inf, isnan, nan

import pytest

from felloe import tensor


def same(values):
    return pytest.approx(values, nan_ok=True)


def test_activations_saturate_and_pass_nan(device):
    x = tensor([-inf, -200, 0, 200, inf, nan])
    ones = tensor([1] * 6)
    assert device.sigmoid(x).tolist() == same([0, 0, 0.5, 1, 1, nan])
    assert device.tanh(x).tolist() == same([-1, -1, 0, 1, 1, nan])
    assert device.relu(x).tolist() == same([0, 0, 0, 200, inf, nan])
    assert device.sigmoid_backward(ones, x).tolist() == same([0, 0, 0.25, 0, 0, nan])
    assert device.tanh_backward(ones, x).tolist() == same([0, 0, 1, 0, 0, nan])
    assert device.relu_backward(ones, x).tolist() == [0, 0, 0, 1, 1, 1]


def test_softmax_takes_large_and_masked_values(device):
    rows = device.softmax(tensor([[1000, 1000], [-inf, 3], [-inf, -inf], [1, nan]]), 1).tolist()
    assert rows == [[0.5, 0.5], [0, 1], same([nan, nan]), same([nan, nan])]


def test_softmax_of_a_number_is_one(device):
    assert device.softmax(tensor(7), -1).tolist() == 1


def test_lrn_keeps_a_nan_within_its_window(device):
    y = device.lrn(tensor([nan, 1, 1, 1], (1, 4, 1)), 3).tolist()[0]
    assert [isnan(value) for (value,) in y] == [True, True, False, False]


@pytest.mark.parametrize(
    ("row", "winner"), [([1, 5, 5], 1), ([-inf, -inf, -inf], 0), ([nan, 9, 1], 0), ([nan, nan, 9], 1)]
)
def test_max_pool_picks_the_first_maximum_or_the_last_nan(device, row, winner):
    x = tensor([[row]])
    assert device.max_pool2d(x, (1, 3)).tolist() == [[same([row[winner]])]]
    dx = device.max_pool2d_backward(tensor([[[1]]]), x, (1, 3))
    assert dx.tolist() == [[[float(i == winner) for i in range(3)]]]


def test_padding_never_wins_a_maximum_and_counts_in_an_average(device):
    x = tensor([[[-9]]])
    assert device.max_pool2d(x, 3, padding=1).tolist() == [[[-9]]]
    assert device.avg_pool2d(x, 3, padding=1).tolist() == [[[-1]]]


def test_an_empty_batch_gives_empty_results_and_a_zero_weight_gradient(device):
    x, w = tensor([], (0, 1, 4, 4)), tensor([[[[1, 2]]]])
    assert device.relu(x).shape == device.softmax(x, 0).shape == device.lrn(x, 3).shape == x.shape
    assert device.max_pool2d(x, 2).shape == (0, 1, 2, 2)
    y = device.conv2d(x, w)
    dx, dw = device.conv2d_backward(y, x, w)
    assert (y.shape, dx.shape, dw.tolist()) == ((0, 1, 4, 3), x.shape, [[[[0, 0]]]])
