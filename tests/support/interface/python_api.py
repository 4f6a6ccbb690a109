"""A program that prints the facts of a package's `__all__`.

A class that is not in `__all__` has no name here: its members are listed under the path by which a user reaches them.
"""

import importlib
import inspect
import json
import sys
import types
import typing
from pathlib import Path

from support.interface import REQUIRES

# The special methods that are not every class's own plumbing.
_PROTOCOLS = {
    f"__{name}__"
    for name in (
        *("array", "array_interface", "bool", "buffer", "call", "contains", "copy", "deepcopy", "dlpack"),
        *("dlpack_device", "enter", "exit", "float", "getitem", "iter", "len", "reduce"),
    )
}


class Api:
    def __init__(self, package):
        self.package = package.__name__
        self.public = {name: getattr(package, name) for name in package.__all__}
        self.names = {each: name for name, each in self.public.items() if isinstance(each, type)}

    def facts(self):
        for name, each in self.public.items():
            path = f"{self.package}.{name}"
            if not isinstance(each, type):
                yield from self.function(path, each)
                continue
            yield path, "class"
            for base in each.__mro__[1:-1]:
                if base in self.names or not self.is_own(base):
                    yield f"{path} is a {self.names.get(base, base.__name__)}", True
            if inspect.isfunction(each.__init__):
                yield from self.parameters(path, each.__init__, method=True)
            yield from self.members(path, each)

    def is_own(self, kind):
        return isinstance(kind, type) and kind.__module__.partition(".")[0] == self.package

    def hints(self, owner):
        # These are what modules import for the type checker alone.
        return typing.get_type_hints(owner, localns={"Path": Path, **self.public})

    def members(self, path, kind):
        fields = {name: hint for name, hint in self.hints(kind).items() if not name.startswith("_")}
        for name, hint in fields.items():
            yield from self.value(f"{path}.{name}", hint)
        own = {name for base in kind.__mro__ if self.is_own(base) for name in vars(base)}
        for name in sorted(name for name in own - fields.keys() if not name.startswith("_") or name in _PROTOCOLS):
            member = getattr(kind, name)
            if inspect.isroutine(member) and callable(member):
                bound = isinstance(inspect.getattr_static(kind, name), classmethod | staticmethod)
                yield from self.function(f"{path}.{name}", member, method=not bound)
            elif getter := getattr(member, "fget", None) or getattr(member, "func", None):
                yield from self.value(f"{path}.{name}", self.hints(getter)["return"])
            else:
                yield f"{path}.{name}", member if isinstance(member, int | str) else "attribute"

    def function(self, path, function, *, method=False):
        yield path, "function"
        yield from self.parameters(path, function, method=method)
        if not path.endswith("__"):
            yield from self.value(f"{path}()", self.hints(function)["return"])

    def parameters(self, path, function, *, method):
        required = []
        for number, each in enumerate([*inspect.signature(function).parameters.values()][method:]):
            gathers = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
            name = gathers or (str(number) if each.kind == each.POSITIONAL_ONLY else each.name)
            if each.kind == each.POSITIONAL_OR_KEYWORD:
                yield f"{path}({name}) position", number
            yield f"{path}({name})", "parameter"
            if each.default is not each.empty:
                yield f"{path}({name}) default", repr(each.default)
            elif not gathers:
                required.append(name)
        yield path + REQUIRES, sorted(required)

    def value(self, path, hint):
        reached = []
        yield path, self.spell(hint, reached)
        for each in reached:
            if typing.get_origin(each) is typing.Literal:
                yield from ((f"{path} may be {choice!r}", True) for choice in typing.get_args(each))
            else:
                yield from self.members(path, each)

    def spell(self, hint, reached):
        """A type as text. Its literals and internal classes are added to `reached`."""
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin is typing.Literal:
            reached.append(hint)
            return type(arguments[0]).__name__
        if origin in (typing.Union, types.UnionType):
            return " | ".join(sorted({self.spell(each, reached) for each in arguments}))
        if origin:
            return f"{origin.__name__}[{', '.join(self.spell(each, reached) for each in arguments)}]"
        if self.is_own(hint) and hint not in self.names:
            reached.append(hint)
            return "object"
        return self.names.get(hint, hint.__name__) if isinstance(hint, type) else repr(hint)


if __name__ == "__main__":
    package = importlib.import_module(sys.argv[1])
    version = {f"{sys.argv[1]}.__version__": "str"} if isinstance(getattr(package, "__version__", None), str) else {}
    print(json.dumps(dict(Api(package).facts()) | version))
