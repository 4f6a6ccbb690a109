import copy
import ctypes
import pickle
import re
from array import array

import pytest

import felloe


@pytest.mark.parametrize(
    ("data", "shape"),
    [(1.5, ()), ([], (0,)), ([[], []], (2, 0)), ([[[1, 2, 3]], [[4, 5, 6]]], (2, 1, 3))],
)
def test_nested_lists_come_back_unchanged(data, shape):
    tensor = felloe.tensor(data)
    assert (tensor.shape, tensor.tolist()) == (shape, data)


def test_a_buffer_is_copied():
    values = array("f", [1, 2, 3, 4])
    tensor = felloe.tensor(values, shape=(2, 2))
    values[0] = 9
    assert tensor.tolist() == [[1, 2], [3, 4]]


def test_strided_read_only_and_ctypes_buffers_are_read_in_order():
    view = memoryview(array("f", range(6)))
    assert felloe.tensor(view[::-2]).tolist() == [5, 3, 1]
    assert felloe.tensor(memoryview(view.tobytes()).cast("f", (2, 3))).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert felloe.tensor((ctypes.c_float * 1 * 2)((1,), (2,))).tolist() == [[1], [2]]


@pytest.mark.parametrize("duplicate", [felloe.tensor, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_duplicate_outlives_its_source(duplicate):
    source = felloe.tensor([[1, 2]])
    other = duplicate(source)
    source.free()
    assert other.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("error", "arguments", "message"),
    [
        (felloe.ArgumentTypeError, [array("d", [1])], "format 'd'"),
        (felloe.ArgumentTypeError, [b"1234"], "format 'B'"),
        (felloe.ArgumentTypeError, ["12"], "cannot read a str"),
        (felloe.ArgumentTypeError, [[[1], ["2"]]], "data[1] must hold real numbers"),
        (felloe.ArgumentTypeError, [[1], 1], "pass a tuple of integers"),
        (felloe.ArgumentError, [[[1, 2], [3]]], "data[1] must be a list of 2"),
        (felloe.ArgumentError, [[1, [2]]], "ragged"),
        (felloe.ArgumentError, [[10**400]], "too large for a float"),
        (felloe.ArgumentError, [[1, 2, 3], (2, 2)], "needs 4 values, but 3 were given"),
        (felloe.ArgumentError, [[1], (-1,)], "negative size"),
        (felloe.ArgumentError, [[1], (1,) * 9], "rank 9 is over the limit of 8"),
        (felloe.ArgumentError, [[], (0, 2**62, 2**62)], "over the limit"),
    ],
)
def test_bad_data_is_refused(error, arguments, message):
    with pytest.raises(error, match=re.escape(message)):
        felloe.tensor(*arguments)


def test_endless_lists_are_refused_before_they_are_read():
    loop = []
    loop.append(loop)
    for data in (loop, [[[0.0] * 2000] * 2000] * 2000):
        with pytest.raises(felloe.ArgumentError, match="over the limit"):
            felloe.tensor(data)
