"""Reads NumPy's .npy files, on machines that have no NumPy."""

import ast
import math
import re
import sys
from array import array
from pathlib import Path
from typing import Any, BinaryIO

from felloe._devices import device
from felloe._errors import ArgumentError
from felloe._tensor import tensor
from felloe._values import nest

_MAGIC = b"\x93NUMPY"
# NumPy's own limit.
_LONGEST_HEADER = 10_000
_TYPE_CODES = {"f4": "f", "f8": "d", "i4": "i", "i8": "q"}


def read(path: Path) -> object:
    """A tensor of its floats, rounded to float32, or its integers as nested lists."""
    try:
        with path.open("rb") as file:
            header = _read_header(file, path)
            shape, kind = header["shape"], re.fullmatch(r"([<>])([fi][48])", str(header["descr"]))
            if not kind:
                raise ArgumentError(f"{path} holds {header['descr']}; save it with .astype('float32')")
            values = array(_TYPE_CODES[kind[2]])
            size = math.prod(shape) * values.itemsize
            if size > path.stat().st_size - file.tell():
                raise ArgumentError(f"{path} is too short for its shape, {shape}; save or copy it again")
            values.fromfile(file, math.prod(shape))
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None
    if (kind[1] == "<") != (sys.byteorder == "little"):
        values.byteswap()
    if values.typecode in "iq" and not header["fortran_order"]:
        return nest(values.tolist(), shape)
    floats = values if values.typecode == "f" else array("f", values.tolist())
    if not header["fortran_order"]:
        return tensor(floats, shape)
    return device("cpu").transpose(tensor(floats, shape[::-1]), range(len(shape))[::-1])


def _read_header(file: BinaryIO, path: Path) -> dict[str, Any]:
    start = file.read(len(_MAGIC) + 2)
    length = int.from_bytes(file.read(2 if start[-2:-1] == b"\1" else 4), "little")
    try:
        if start.startswith(_MAGIC) and length <= _LONGEST_HEADER:
            header = dict(ast.literal_eval(file.read(length).decode("latin-1")))
            is_whole = header.keys() == {"descr", "fortran_order", "shape"}
            if is_whole and all(type(size) is int and size >= 0 for size in header["shape"]):
                return header
    except (ValueError, SyntaxError, TypeError):
        pass
    raise ArgumentError(f"{path} is not a .npy file; write one with numpy.save")
