import gc
import sys

import pytest

import felloe

numpy = pytest.importorskip("numpy", reason="NumPy is not installed: pip install numpy")

BLOCK = numpy.arange(24, dtype="float32").reshape(2, 3, 4)
SWAPPED = numpy.dtype("float32").newbyteorder().str
LAYOUTS = {
    "contiguous": BLOCK,
    "transposed": BLOCK.transpose(2, 0, 1),
    "fortran": numpy.asfortranarray(BLOCK),
    "reversed": BLOCK[::-1, 1:, ::-2],
    "broadcast": numpy.broadcast_to(BLOCK[0, 0], (3, 4)),
    "unaligned": numpy.frombuffer(bytearray(b"\0" + BLOCK.tobytes()), "float32", offset=1),
    "empty": BLOCK[:, :0],
    "no axes": numpy.array(2, "float32"),
    "scalar": numpy.float32(2),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_rightly(layout):
    result = numpy.asarray(felloe.tensor(LAYOUTS[layout]))
    assert (result.dtype, result.shape) == ("float32", LAYOUTS[layout].shape)
    assert result.tolist() == LAYOUTS[layout].tolist()


@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", SWAPPED, "complex64", "object", "M8[s]"])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(felloe.ArgumentTypeError, match="float32"):
        felloe.tensor(numpy.zeros(3, dtype))


def test_a_huge_broadcast_is_refused_before_it_is_copied():
    side = 10**6 if sys.maxsize > 2**32 else 2**15
    with pytest.raises(felloe.ArgumentError, match="over the limit"):
        felloe.tensor(numpy.broadcast_to(numpy.float32(0), (side, side)))


def test_a_view_holds_the_memory_until_it_goes():
    gc.collect()
    before = felloe.live_bytes()
    with felloe.scope():
        tensor = felloe.tensor(BLOCK)
        row = numpy.asarray(tensor)[1]
    assert felloe.live_bytes() == before + BLOCK.nbytes
    assert row.tolist() == BLOCK[1].tolist()
    with pytest.raises(felloe.FreedTensorError):
        numpy.asarray(tensor)
    del row
    assert felloe.live_bytes() == before


def test_a_view_is_shared_and_read_only_and_a_copy_is_neither():
    tensor = felloe.tensor(BLOCK)
    view, duplicate = numpy.asarray(tensor), numpy.array(tensor)
    assert numpy.shares_memory(view, numpy.asarray(tensor))
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    duplicate += 1
    assert numpy.asarray(tensor, "float64").tolist() == BLOCK.tolist()


def test_numpy_numbers_are_arguments(device):
    x = felloe.tensor(BLOCK)
    assert device.max_pool2d(x, numpy.int64(2)).shape == (2, 1, 2)
    assert device.lrn(x, numpy.int32(3), numpy.float32(0.5)).tolist() == device.lrn(x, 3, 0.5).tolist()


def test_products_of_several_blocks_each_way_match_matmul():
    random, cpu = numpy.random.default_rng(0), felloe.device("cpu")
    x, w, dy = (random.integers(-9, 10, shape).astype("float32") for shape in [(541, 1063), (601, 541), (601, 1063)])
    operands = felloe.tensor(x, (541, 1, 1063)), felloe.tensor(w, (601, 541, 1, 1))
    results = cpu.conv2d(*operands), *cpu.conv2d_backward(felloe.tensor(dy, (601, 1, 1063)), *operands)
    for result, expected in zip(results, [w @ x, w.T @ dy, dy @ x.T], strict=True):
        numpy.testing.assert_array_equal(numpy.asarray(result).reshape(expected.shape), expected)


def test_a_large_convolution_matches_einsum(device):
    random = numpy.random.default_rng(0)
    shapes = [(2, 40, 131, 67), (9, 40, 3, 3), (2, 9, 66, 67)]
    x, w, dy = (random.standard_normal(shape, "float32") for shape in shapes)
    padded = numpy.pad(x.astype("float64"), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = numpy.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2]
    padded_dx = numpy.zeros_like(padded)
    for i, j in numpy.ndindex(3, 3):
        padded_dx[:, :, i : i + 131 : 2, j : j + 67] += numpy.einsum("nfhw,fc->nchw", dy, w[:, :, i, j])

    arguments = (felloe.tensor(x), felloe.tensor(w), (2, 1), 1)
    dx, dw = device.conv2d_backward(felloe.tensor(dy), *arguments)
    for result, expected in [
        (device.conv2d(*arguments), numpy.einsum("nchwij,fcij->nfhw", windows, w, optimize=True)),
        (dx, padded_dx[:, :, 1:-1, 1:-1]),
        (dw, numpy.einsum("nchwij,nfhw->fcij", windows, dy, optimize=True)),
    ]:
        numpy.testing.assert_allclose(numpy.asarray(result), expected, atol=1e-5 * abs(expected).max())
