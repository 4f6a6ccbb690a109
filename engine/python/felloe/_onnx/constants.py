"""Reads a TensorProto, from the model's file or from one beside it."""

import math
import sys
from array import array
from pathlib import Path
from typing import Any

from felloe._errors import ModelError
from felloe._onnx.graph import Integers, Unread, Value, check_integer_count
from felloe._onnx.schema import text, type_name
from felloe._tensor import outline, tensor

MOST_BYTES = 4 * 2**30
_TYPE_CODES = {"float32": "f", "int64": "q", "int32": "i", "bool": "B"}
_EXTERNAL = 1


class Budget:
    """Counts the bytes of a model's constants before they are made."""

    def __init__(self) -> None:
        self._left = MOST_BYTES

    def spend(self, shape: tuple[int, ...], item_size: int = 4) -> None:
        self._left -= item_size * math.prod(shape)
        if self._left < 0:
            raise ModelError(f"its constants are over the limit of {MOST_BYTES >> 30} GiB; use a smaller model")


def read_constant(proto: Any, model: Path, budget: Budget) -> Value | Unread:
    kind, shape = type_name(proto.data_type), tuple(proto.dims)
    if kind not in _TYPE_CODES:
        return Unread(kind)
    what = f"the constant {text(proto.name)!r} of shape {shape}"
    # It refuses a shape that is past the limits.
    outline(shape)
    if kind != "float32":
        check_integer_count(shape)
    values = array(_TYPE_CODES[kind])
    budget.spend(shape, values.itemsize)
    size = math.prod(shape) * values.itemsize
    if proto.data_location == _EXTERNAL:
        data = _read_external({text(each.key): text(each.value) for each in proto.external_data}, model, size, what)
    elif proto.HasField("raw_data") or kind == "float32":
        data = proto.raw_data or b"".join(proto.float_data)
    else:
        listed = tuple(proto.int64_data if kind == "int64" else proto.int32_data)
        _check_size(len(listed) * values.itemsize, size, what)
        return Integers(shape, listed)
    _check_size(len(data), size, what)
    values.frombytes(data)
    del data
    if sys.byteorder == "big":
        values.byteswap()
    return tensor(values, shape).keep() if kind == "float32" else Integers(shape, tuple(map(int, values)))


def _check_size(found: int, wanted: int, what: str) -> None:
    if found != wanted:
        raise ModelError(f"{what} needs {wanted} bytes, and has {found}; copy or export the model again")


def _read_external(fields: dict[str, str], model: Path, size: int, what: str) -> bytes:
    location = fields.get("location", "")
    try:
        offset, length = int(fields.get("offset", 0)), int(fields.get("length", size))
        # A model hub's cache links both files into one other folder.
        folders = model.parent.resolve(), model.resolve().parent
        written = Path(location)
        path = written if written.anchor or ".." in written.parts else (model.parent / written).resolve()
        if path is written or not any(map(path.is_relative_to, folders)):
            raise ModelError(f"{what} is stored in {location!r}, which is outside the model's folder; move it inside")
        if not path.is_file():
            raise ModelError(f"{what} is stored in {location!r}, which is missing; copy it beside the model")
        _check_size(length, size, what)
        _check_size(min(max(path.stat().st_size - offset, 0), size), size, f"in {location!r}, {what}")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(size)
    except ModelError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(f"cannot read {what} from {location!r}: {error}") from None
