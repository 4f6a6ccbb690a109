"""Tensors, and the lifetime of their native memory."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from felloe import _abi
from felloe._arguments import integers
from felloe._errors import ArgumentTypeError, FreedTensorError, check
from felloe._scope import join_scope
from felloe._values import native_shape, nest, read_values


class Handle(_abi.felloe_tensor):
    """Owns a native tensor, and frees it when the last reference goes.

    A tensor, each of its views and each running call hold a reference, so none of them can lose the
    memory to a `free()` elsewhere.
    """

    # Bound early, because a module's globals may be gone when the interpreter exits.
    def __del__(self, free: Callable[[Handle], None] = _abi.felloe_tensor_free) -> None:
        free(self)


class Tensor:
    """Immutable float32 values, tied to no device. Made by `felloe.tensor` and by the operations."""

    __slots__ = ("__weakref__", "_handle", "_kept")
    _handle: Handle | None
    _kept: bool

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("Tensor cannot be called; use felloe.tensor(data)")

    @property
    def shape(self) -> tuple[int, ...]:
        return _shape(handle_of("this tensor", self))

    def tolist(self) -> Any:
        """The values as nested lists, or as a float if there are no axes."""
        handle = handle_of("this tensor", self)
        return nest(_floats(handle).tolist(), _shape(handle))

    def tobytes(self) -> bytes:
        """The values as native float32, in row-major order."""
        return _view(handle_of("this tensor", self)).tobytes()

    def reshape(self, shape: Sequence[SupportsIndex]) -> Tensor:
        """The same values in another shape, with no copy."""
        dims, y = integers("shape", shape), Handle()
        check(_abi.felloe_tensor_reshape(handle_of("this tensor", self), len(dims), native_shape(dims), y))
        return adopt(y)

    def keep(self) -> Tensor:
        """Exempt this tensor from every scope, and return it."""
        handle_of("this tensor", self)
        self._kept = True
        return self

    def free(self) -> None:
        """Free the memory now, or when its last NumPy view goes. Freeing again does nothing."""
        self._handle = None

    def _leave_scope(self) -> None:
        if not self._kept:
            self._handle = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """A read-only NumPy view, which stays valid after the tensor is freed."""
        import numpy

        handle = handle_of("this tensor", self)
        view = numpy.frombuffer(_view(handle), numpy.float32).reshape(_shape(handle))
        # NumPy 1 has no copy=None.
        return numpy.asarray(view, dtype) if copy is None else numpy.array(view, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        handle = handle_of("this tensor", self)
        return tensor, (_floats(handle), _shape(handle))

    def __repr__(self) -> str:
        handle = self._handle
        return "<felloe.Tensor, freed>" if handle is None else f"<felloe.Tensor of shape {_shape(handle)}>"


def tensor(data: object, shape: Sequence[SupportsIndex] | None = None) -> Tensor:
    """Copy a float32 buffer, nested lists, a number or a tensor. With `shape`, lay the values out so."""
    if isinstance(data, Tensor):
        source = handle_of("data", data)
        dims, values = _shape(source), memoryview(_floats(source))
    else:
        dims, values = read_values(data)
    if shape is not None:
        dims = integers("shape", shape)
    count = values.nbytes // ctypes.sizeof(ctypes.c_float)
    first = ctypes.c_float.from_buffer(values) if count else None
    handle = Handle()
    check(_abi.felloe_tensor_create(len(dims), native_shape(dims), first, count, handle))
    return adopt(handle)


def outline(shape: tuple[int, ...]) -> Tensor:
    """A shape with no values. Operations on it check their arguments, and give other outlines."""
    handle = Handle()
    check(_abi.felloe_tensor_outline(len(shape), native_shape(shape), handle))
    return adopt(handle)


def live_bytes() -> int:
    """The bytes of native memory that the values of all tensors and their views hold."""
    return _abi.felloe_live_bytes()


def copied_bytes() -> int:
    """The bytes that have been copied to and from devices so far."""
    return _abi.felloe_copied_bytes64()


def adopt(handle: Handle) -> Tensor:
    """Wrap a new native tensor, as a member of the current scope."""
    result = Tensor.__new__(Tensor)
    result._handle = handle
    result._kept = False
    join_scope(result)
    return result


def handle_of(name: str, value: Tensor) -> Handle:
    if not isinstance(value, Tensor):
        raise ArgumentTypeError(f"{name} is of type {type(value).__name__}; pass felloe.tensor({name})")
    handle = value._handle
    if handle is None:
        raise FreedTensorError(
            f"{name} was freed, by free() or at the end of its scope; call .keep() on what must outlive one"
        )
    return handle


def _shape(handle: Handle) -> tuple[int, ...]:
    rank, dims = ctypes.c_size_t(), ctypes.POINTER(ctypes.c_int64)()
    check(_abi.felloe_tensor_shape(handle, rank, dims))
    return tuple(dims[: rank.value])


def _view(handle: Handle) -> memoryview:
    count, values = ctypes.c_size_t(), ctypes.POINTER(ctypes.c_float)()
    check(_abi.felloe_tensor_values(handle, count, values))
    memory = (ctypes.c_float * count.value).from_address(ctypes.addressof(values.contents))
    vars(memory)["owner"] = handle
    return memoryview(memory).toreadonly()


def _floats(handle: Handle) -> array[float]:
    values = array("f")
    values.frombytes(_view(handle).tobytes())
    return values
