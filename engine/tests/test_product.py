"""The matrix product, whether felloe's own or a BLAS's. A 1x1 convolution is one, and its gradients are two more."""

import operator
import random
from array import array

import pytest

import felloe

CPU = felloe.device("cpu")


def whole_matrix(generator, rows, columns):
    """Sums of its products are exact in any order."""
    return [generator.choices(range(-9, 10), k=columns) for _ in range(rows)]


def rows_of(tensor, count):
    values = [*array("f", tensor.tobytes())]
    width = len(values) // count
    return [values[start : start + width] for start in range(0, len(values), width)]


def transposed(matrix):
    return list(zip(*matrix, strict=True))


def times(matrix, vector):
    return [sum(map(operator.mul, row, vector)) for row in matrix]


# The built-in product has panels of 4 to 16 lines, in blocks of 144 rows, 528 columns and a depth of 256. The three
# products give each size each of these parts.
@pytest.mark.parametrize(
    ("filters", "channels", "positions"),
    [(1, 1, 1), (3, 2, 5), (24, 48, 48), (25, 17, 47), (301, 18, 19), (18, 1061, 17), (9, 18, 1061), (149, 7, 535)],
)
def test_all_three_products_are_exact(filters, channels, positions):
    generator = random.Random(0)
    x, w, dy = (
        whole_matrix(generator, *size) for size in [(channels, positions), (filters, channels), (filters, positions)]
    )
    operands = felloe.tensor(x, (channels, 1, positions)), felloe.tensor(w, (filters, channels, 1, 1))
    y = CPU.conv2d(*operands)
    dx, dw = CPU.conv2d_backward(felloe.tensor(dy, y.shape), *operands)
    for product, a, b in [(y, w, x), (dx, transposed(w), dy), (dw, dy, transposed(x))]:
        # Freivalds' check, as a whole product in Python would take long under an emulator.
        probe = generator.sample(range(1, 1 << 20), len(b[0]))
        assert times(rows_of(product, len(a)), probe) == times(a, times(b, probe))


def test_an_infinity_stays_in_its_row_and_column():
    x, w = [[1.0] * 19 for _ in range(5)], [[1.0] * 5 for _ in range(11)]
    x[4][18] = w[10][4] = float("inf")
    y = CPU.conv2d(felloe.tensor(x, (5, 1, 19)), felloe.tensor(w, (11, 5, 1, 1)))
    assert rows_of(y, 11) == [[5] * 18 + [float("inf")]] * 10 + [[float("inf")] * 19]
