"""The forward-only operations in float64, value by value from their definitions. Each takes its operands in a list."""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import product

from felloe._arguments import IntOrPair, pair
from felloe._check.reference import Array

Index = tuple[int, ...]


def _made(shape: Sequence[int], value_at: Callable[[Index], float]) -> Array:
    return Array(tuple(shape), [value_at(index) for index in product(*map(range, shape))])


def _at(x: Array, index: Sequence[int]) -> float:
    """It broadcasts."""
    place = 0
    for position, size in zip(index[len(index) - len(x.shape) :], x.shape, strict=True):
        place = place * size + (position if size > 1 else 0)
    return x.values[place]


def _with(index: Sequence[int], axis: int, position: int) -> Index:
    return (*index[:axis], position, *index[axis + 1 :])


def _broadcast(*shapes: Index) -> Index:
    rank = max(map(len, shapes))
    return tuple(map(max, *((1,) * (rank - len(shape)) + shape for shape in shapes)))


def _windows(
    x: Array, kernel: Sequence[int], stride: IntOrPair, padding: int | Index, dilation: IntOrPair, ceil: bool = False
) -> list[list[list[int]]]:
    """For the rows and then the columns: each window's positions, as far as the padding goes."""
    pads = (padding,) * 4 if isinstance(padding, int) else padding
    axes = []
    for axis, (step, gap) in enumerate(zip(pair("stride", stride), pair("dilation", dilation), strict=True)):
        size, reach = x.shape[2 + axis], (kernel[axis] - 1) * gap + 1
        end = size + pads[2 + axis]
        starts = range(-pads[axis], min(end - reach + step, size) if ceil else end - reach + 1, step)
        axes.append([[*range(start, min(start + reach, end), gap)] for start in starts])
    return axes


def _is_inside(x: Array, row: int, column: int) -> bool:
    return 0 <= row < x.shape[2] and 0 <= column < x.shape[3]


def convolve(
    operands: list[Array],
    stride: IntOrPair,
    padding: int | Index,
    dilation: IntOrPair,
    groups: int,
    low: float = -math.inf,
    high: float = math.inf,
) -> Array:
    x, w, bias, *addend = operands
    rows, columns = _windows(x, w.shape[2:], stride, padding, dilation)

    def value_at(index: Index) -> float:
        image, kind, top, left = index
        first = kind // (w.shape[0] // groups) * w.shape[1]
        total = sum(
            _at(w, (kind, c, i, j)) * _at(x, (image, first + c, row, column))
            for c, (i, row), (j, column) in product(range(w.shape[1]), enumerate(rows[top]), enumerate(columns[left]))
            if _is_inside(x, row, column)
        )
        return min(max(total + bias.values[kind] + sum(_at(each, index) for each in addend), low), high)

    return _made((x.shape[0], w.shape[0], len(rows), len(columns)), value_at)


def pool(
    operands: list[Array], kind: str, kernel: Index, stride: Index, padding: Index, dilation: int, ceil: bool
) -> Array:
    (x,) = operands
    rows, columns = _windows(x, kernel, stride, padding, dilation, ceil)

    def value_at(index: Index) -> float:
        places = [*product(rows[index[2]], columns[index[3]])]
        values = [_at(x, index[:2] + place) for place in places if _is_inside(x, *place)]
        return max(values) if kind == "max" else sum(values) / len(values if kind == "average" else places)

    return _made((*x.shape[:2], len(rows), len(columns)), value_at)


def matmul(operands: list[Array], *flips: bool) -> Array:
    a, b = (transpose([x], (1, 0)) if flip else x for x, flip in zip(operands, flips, strict=True))
    return _made(
        (*_broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]),
        lambda at: sum(_at(a, (*at[:-1], k)) * _at(b, (*at[:-2], k, at[-1])) for k in range(a.shape[-1])),
    )


def _pairwise(function: Callable[[float, float], float]) -> Callable[[list[Array]], Array]:
    return lambda two: _made(_broadcast(two[0].shape, two[1].shape), lambda at: function(*(_at(x, at) for x in two)))


add, subtract, multiply, divide = map(_pairwise, (operator.add, operator.sub, operator.mul, operator.truediv))


def clip(operands: list[Array], low: float, high: float) -> Array:
    return Array(operands[0].shape, [min(max(value, low), high) for value in operands[0].values])


def sqrt(operands: list[Array]) -> Array:
    return Array(operands[0].shape, [*map(math.sqrt, operands[0].values)])


def mean(operands: list[Array], first: int, last: int) -> Array:
    (x,) = operands
    inner = [*product(*map(range, x.shape[first : last + 1]))]
    shape = [1 if first <= axis <= last else size for axis, size in enumerate(x.shape)]
    return _made(shape, lambda at: sum(_at(x, at[:first] + each + at[last + 1 :]) for each in inner) / len(inner))


def concat(operands: list[Array], axis: int) -> Array:
    sources = [(x, position) for x in operands for position in range(x.shape[axis])]
    return _made(
        _with(operands[0].shape, axis, len(sources)),
        lambda at: _at(sources[at[axis]][0], _with(at, axis, sources[at[axis]][1])),
    )


def pad(operands: list[Array], before: Index, after: Index, mode: str, filler: float) -> Array:
    (x,) = operands

    def source(position: int, size: int) -> int:
        cycle = [*range(size), *(range(size - 2, 0, -1) if mode == "reflect" else ())]
        return min(max(position, 0), size - 1) if mode == "edge" else cycle[position % len(cycle)]

    def value_at(index: Index) -> float:
        wanted = [*map(operator.sub, index, before)]
        found = [*map(source, wanted, x.shape)]
        return filler if mode == "constant" and found != wanted else _at(x, found)

    return _made([*map(sum, zip(before, x.shape, after, strict=True))], value_at)


def transpose(operands: list[Array], order: Index) -> Array:
    (x,) = operands
    return _made([x.shape[axis] for axis in order], lambda at: _at(x, [at[order.index(i)] for i in range(len(at))]))


def slice(operands: list[Array], axis: int, start: int, count: int, step: int) -> Array:
    (x,) = operands
    return _made(_with(x.shape, axis, count), lambda at: _at(x, _with(at, axis, start + at[axis] * step)))


def expand(operands: list[Array], shape: Index) -> Array:
    return _made(_broadcast(operands[0].shape, shape), lambda at: _at(operands[0], at))
