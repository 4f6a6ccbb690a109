"""Differences in what the project's own binaries export."""

from __future__ import annotations

from collections.abc import Iterator

from wheelyard.binary.facts import MODULE_PREFIXES
from wheelyard.compare.contents import Contents
from wheelyard.compare.results import Found

# A module with more is taken to export all its functions, which is the default on Linux and macOS.
_MOST_CHOSEN_EXPORTS = 25


def symbol_differences(ours: Contents, theirs: Contents, *, same_platform: bool) -> Iterator[Found]:
    """Not those of a vendored library: they change with its version, and the audit finds any that is needed."""
    anywhere = {symbol for binary in ours.binaries.values() for symbol in binary.exports.c}
    vendored_before = {symbol for each in theirs.libraries.values() if each.vendored for symbol in each.exports.c}
    imported = {symbol for binary in ours.binaries.values() for symbol in binary.imports}
    held = ours.libraries | ours.extensions
    for name, before in (theirs.libraries | theirs.extensions).items():
        if name not in held or before.vendored:
            continue
        now = held[name].exports
        gone = before.exports.c - now.c
        entries = {symbol for symbol in gone if symbol.startswith(MODULE_PREFIXES)}
        for symbol in entries:
            # Either prefix will do for Python.
            if now.c.isdisjoint(prefix + symbol.partition("_")[2] for prefix in MODULE_PREFIXES):
                yield Found("symbol", f"{name}:{symbol}", "lost", "Python cannot import the module")
        if not same_platform:
            continue
        moved = gone & (anywhere | imported) - entries
        helpers = _helpers(name, ours, theirs, bool(moved)) & gone - moved - entries
        if helpers:
            yield Found("symbol", f"{name}:(internal)", "changed", f"{_some(helpers)} no longer exported")
        for symbol in gone - moved - entries - helpers:
            yield Found("symbol", f"{name}:{symbol}", "lost", "no longer exported")
        if moved:
            yield Found("symbol", f"{name}:(moved)", "changed", f"{_some(moved)} now in another library")
        for symbol in now.c - before.exports.c - vendored_before:
            yield Found("symbol", f"{name}:{symbol}", "added", "exported")
        # No loss: which inline functions a binary has is the compiler's choice.
        if cpp := before.exports.cpp - now.cpp:
            yield Found("symbol", f"{name}:(c++)", "changed", f"{_some(cpp)} no longer exported")


def _helpers(module: str, ours: Contents, theirs: Contents, has_moved: bool) -> frozenset[str]:
    """The exports that an extension module has only because nothing hides them, and that nothing is seen to use.

    They come and go with the sources, and with how a library is linked. If neither has changed, a feature is missing.
    """
    exported = theirs.extensions[module].exports.c if module in theirs.extensions else frozenset()
    if len(exported) <= _MOST_CHOSEN_EXPORTS or (ours.version == theirs.version and not has_moved):
        return frozenset()
    return exported.difference(theirs.documented, *(binary.imports for binary in theirs.binaries.values()))


def _some(symbols: frozenset[str]) -> str:
    first = min(symbols, key=lambda symbol: (len(symbol), symbol))
    return f"{first} and {len(symbols) - 1} more" if len(symbols) > 1 else first
