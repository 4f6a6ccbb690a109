"""Turns parsed TOML or JSON into dataclasses, with errors that name the key and the mend."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from wheelyard.errors import BadInputError, suggest

Record = TypeVar("Record")

_SCALAR_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_type_hints = functools.cache(typing.get_type_hints)


def decode(model: type[Record], value: object, where: str, *, separator: str = "_") -> Record:
    """Build `model` from `value`, whose keys have `separator` between words. `where` starts each message."""
    return typing.cast("Record", _decode(model, value, where, separator))


def _decode(hint: Any, value: object, where: str, separator: str) -> object:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        if value is None and type(None) in arguments:
            return None
        lists = [option for option in arguments if typing.get_origin(option) is tuple]
        return _decode(lists[0] if lists and isinstance(value, list) else arguments[0], value, where, separator)
    if origin is Literal:
        if value not in arguments:
            raise BadInputError(f"{where} cannot be {value!r}.", suggest(str(value), arguments))
        return value
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(_decode(arguments[0], item, where, separator) for item in items)
    if hint in _SCALAR_NAMES:
        return _decode_scalar(hint, value, where)
    if not isinstance(value, dict):
        raise BadInputError(f"{where} must be a table, not {value!r}.")
    if origin is Mapping:
        return {key: _decode(arguments[1], item, f"{where}.{key}", separator) for key, item in value.items()}
    return _decode_fields(hint, value, where, separator)


def _decode_scalar(hint: type, value: object, where: str) -> object:
    if type(value) is hint or (hint is float and type(value) is int):
        return value
    mend = None
    if hint is str and isinstance(value, float):
        mend = 'Put it in quotes, as in "3.10": without them, 3.10 is the number 3.1.'
    elif hint is str and isinstance(value, int):
        mend = f'Put it in quotes: "{str(value).lower()}".'
    elif hint is str and isinstance(value, list):
        mend = "Give one text in quotes, not a list."
    elif hint is str and isinstance(value, dict):
        mend = 'Put a key that has dots in quotes, as in "cmake.build-type" = "Release".'
    elif isinstance(value, str):
        mend = "Write it without quotes."
    raise BadInputError(f"{where} must be {_SCALAR_NAMES[hint]}, not {value!r}.", mend)


def _decode_fields(model: Any, table: dict[str, object], where: str, separator: str) -> object:
    hints = _type_hints(model)
    fields = {field.name.replace("_", separator): field for field in dataclasses.fields(model)}
    for key in table:
        if key not in fields:
            raise BadInputError(f"{where} has an unknown key {key!r}.", suggest(key, fields))
    for key, field in fields.items():
        if key not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise BadInputError(f"{where} lacks the key {key!r}.")
    names = {key: fields[key].name for key in table}
    return model(**{name: _decode(hints[name], table[key], f"{where}.{key}", separator) for key, name in names.items()})
