"""What each CPython exports, and what its stable ABI promises."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal

from wheelyard.audit.policy.exports import exports_of

# "unix" is the program on Linux and macOS, and "windows" is python3X.dll. With a t, they are free-threaded.
Exporter = Literal["unix", "unix-t", "windows", "windows-t", "python3.dll"]

# What Py_DECREF calls, by the kind of Python that it is compiled for.
GIL_DECREF = "_Py_Dealloc"
FREE_THREADED_DECREF = frozenset({"_Py_DecRefShared", "_Py_MergeZeroLocalRefcount"})

_PREFIXES = ("Py", "PY_", "HPy", "GraalPy")


def known_minors(exporter: Exporter = "unix") -> tuple[int, ...]:
    return exports_of("python")["Py_Initialize"][exporter]


def looks_like_python(name: str) -> bool:
    return name.lstrip("_").startswith(_PREFIXES)


def some_python_has(name: str) -> bool:
    return name in exports_of("python") or (looks_like_python(name) and name in stable_since())


def minors_without(name: str, exporter: Exporter, minors: Iterable[int]) -> tuple[int, ...]:
    """Those of the known `minors` that do not export it."""
    having = exports_of("python").get(name, {}).get(exporter, ())
    return tuple(minor for minor in minors if minor not in having and minor in known_minors(exporter))


@cache
def stable_since() -> Mapping[str, int]:
    """Each symbol of the stable ABI, and the minor version that it joined in."""
    # Few wheels need it, and importing it takes as long as a small wheel's audit.
    import abi3info

    added = {symbol.name: each.added.minor for symbol, each in abi3info.FUNCTIONS.items()}
    return added | {symbol.name: each.added.minor for symbol, each in abi3info.DATAS.items()}
