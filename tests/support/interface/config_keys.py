"""The keys of `[tool.wheelyard]`, with their types and defaults. outputs.py plans a project that sets each."""

import dataclasses
import types
import typing
from collections.abc import Mapping

from support.interface import REQUIRES

# The one internal name that the record relies on. If the model moves, this line follows it.
from wheelyard.config import Config


def config_facts():
    return dict(_table("tool.wheelyard", Config))


def _table(path, model):
    hints, required = typing.get_type_hints(model), []
    for field in dataclasses.fields(model):
        key = field.name.replace("_", "-")
        yield from _value(f"{path}.{key}", hints[field.name])
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if default is dataclasses.MISSING:
            required.append(key)
        elif not dataclasses.is_dataclass(default):
            yield f"{path}.{key} default", list(default) if isinstance(default, tuple) else default
    yield path + REQUIRES, sorted(required)


def _value(path, hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if dataclasses.is_dataclass(hint):
        yield from _table(path, hint)
    elif origin in (typing.Union, types.UnionType):
        for each in arguments:
            yield from _value(path, each)
    elif origin is typing.Literal:
        yield from ((f"{path} takes {choice!r}", True) for choice in arguments)
    elif origin is Mapping:
        yield from _value(f"{path}.NAME", arguments[1])
    elif origin is tuple:
        yield from _value(f"{path}[]", arguments[0])
    elif hint is not types.NoneType:
        yield f"{path} takes {hint.__name__}", True
