"""What depends on the word size, the C library or the floating-point unit."""

import sys
import sysconfig
import threading
from array import array

import pytest

import felloe

CPU = felloe.device("cpu")
ON_MUSL = "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")
MOST_ELEMENTS = 2**31 - 1 if sys.maxsize > 2**32 else 2**29 - 1


def test_the_limit_on_elements_follows_the_word_size():
    assert felloe.tensor([], (0, MOST_ELEMENTS)).shape == (0, MOST_ELEMENTS)
    with pytest.raises(felloe.ArgumentError, match=f"over the limit of {MOST_ELEMENTS} elements"):
        felloe.tensor([], (0, MOST_ELEMENTS + 1))


def test_a_result_whose_bytes_would_wrap_to_zero_is_refused():
    side = 2**16 if sys.maxsize > 2**32 else 2**15
    x, w = felloe.tensor([1] * 4, (1, 2, 2)), felloe.tensor(1, (1, 1, 1, 1))
    with pytest.raises(felloe.ArgumentError, match=rf"\(1, {side}, {side}\) is over the limit"):
        CPU.conv2d(x, w, padding=side // 2 - 1)


def test_sizes_and_arguments_keep_their_upper_32_bits():
    with pytest.raises(felloe.ArgumentError, match=r"\(4294967297,\) is over the limit"):
        felloe.tensor([1], (2**32 + 1,))
    with pytest.raises(felloe.ArgumentError, match="stride is 4294967297"):
        CPU.max_pool2d(felloe.tensor([[[1]]]), 1, 2**32 + 1)


def test_comparisons_tell_subnormal_numbers_from_zero():
    """The NEON of 32-bit Arm does not."""
    tiny = 2.0**-140
    x = felloe.tensor([[[-tiny, tiny] * 8]])
    assert CPU.relu(x).tolist() == [[[0, tiny] * 8]]
    assert CPU.max_pool2d(x, (1, 2)).tolist() == [[[tiny] * 8]]


def run_each_kernel():
    x = felloe.tensor(array("f", [1, -2, 3]) * 2304, (1, 12, 24, 24))
    w = felloe.tensor([0.5] * 1836, (17, 12, 3, 3))
    calls = [("tanh",), ("softmax", 1), ("softmax", 3), ("lrn", 3), ("conv2d", w), ("max_pool2d", 2), ("avg_pool2d", 2)]
    results = []
    for name, *arguments in calls:
        y = getattr(CPU, name)(x, *arguments)
        gradients = getattr(CPU, f"{name}_backward")(y, x, *arguments)
        results += [y, *gradients] if name == "conv2d" else [y, gradients]
    return [each.tobytes() for each in results]


@pytest.mark.skipif(not ON_MUSL and "built-in" not in CPU.description, reason="this BLAS may need a larger stack")
def test_the_kernels_fit_a_stack_of_musls_default_size():
    """If one does not, the process ends."""
    results = []
    thread = threading.Thread(target=lambda: results.append(run_each_kernel()))
    before = threading.stack_size(128 << 10)
    try:
        thread.start()
    finally:
        threading.stack_size(before)
    thread.join()
    assert results == [run_each_kernel()]
