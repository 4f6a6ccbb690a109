"""Turns Python arguments into values that fit the C types. The native library judges their meaning."""

import operator
import reprlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import SupportsIndex

from felloe._errors import ArgumentError, ArgumentTypeError

IntOrPair = SupportsIndex | Sequence[SupportsIndex]


def integer(name: str, value: SupportsIndex) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentTypeError(f"{name} is {reprlib.repr(value)}; it must be an integer") from None
    # ctypes would drop the high bits in silence.
    if number.bit_length() > 63:
        raise ArgumentError(f"{name} does not fit in 64 bits; use a smaller number")
    return number


def integers(name: str, values: Sequence[SupportsIndex]) -> tuple[int, ...]:
    if not isinstance(values, Sequence):
        raise ArgumentTypeError(f"{name} is of type {type(values).__name__}; pass a tuple of integers")
    return tuple(integer(f"a size in {name}", value) for value in values)


def choice(name: str, value: str, choices: Mapping[str, int]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} is {reprlib.repr(value)}; it must be one of: {', '.join(choices)}")
    return choices[value]


def real(name: str, value: float) -> float:
    if not isinstance(value, (float, int, Real)):
        raise ArgumentTypeError(f"{name} is {reprlib.repr(value)}; it must be a real number")
    try:
        return float(value)
    except OverflowError:
        raise ArgumentError(f"{name} does not fit in a float; use a smaller number") from None


def pair(name: str, value: IntOrPair) -> tuple[int, int]:
    """Read (height, width), from one integer for both or from a sequence."""
    if isinstance(value, int) or not isinstance(value, Sequence):
        number = integer(name, value)
        return number, number
    if isinstance(value, (str, bytes)) or len(value) not in (1, 2):
        raise ArgumentError(f"{name} is {reprlib.repr(value)}; it must be an integer or (height, width)")
    return integer(name, value[0]), integer(name, value[-1])


def pooling(kernel: IntOrPair, stride: IntOrPair | None, padding: IntOrPair) -> tuple[int, int, int, int, int, int]:
    size = pair("kernel", kernel)
    return size + (size if stride is None else pair("stride", stride)) + pair("padding", padding)


def normalisation(size: SupportsIndex, alpha: float, beta: float, k: float) -> tuple[int, float, float, float]:
    return integer("size", size), real("alpha", alpha), real("beta", beta), real("k", k)
