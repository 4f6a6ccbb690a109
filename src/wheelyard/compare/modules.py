"""Differences in what Python code sees: modules, data files and entry points."""

from __future__ import annotations

import re
from collections.abc import Iterator

from wheelyard.compare.contents import Contents
from wheelyard.compare.results import Found

# What one compiler or backend leaves in a wheel, and another does not.
_BY_PRODUCT = re.compile(r"\.(c|cc|cpp|cxx|o|obj|pdb|exp|ilk|debug)$|\.dSYM/|(^|/)\.DS_Store$|-nspkg\.pth$")


def module_differences(ours: Contents, theirs: Contents) -> Iterator[Found]:
    our_modules = {*ours.python_modules, *ours.extensions}
    their_modules = {*theirs.python_modules, *theirs.extensions}
    for name in theirs.extensions.keys() - ours.extensions.keys():
        if name in ours.elsewhere:
            yield Found("module", name, "changed", "moved to a GPU part")
        else:
            yield Found("module", name, "lost", "no longer compiled" if name in our_modules else "extension module")
    for name in their_modules - theirs.extensions.keys() - our_modules - theirs.made_by_repair:
        yield Found("module", name, "lost", "Python module")
    for name in ours.extensions.keys() & (their_modules - theirs.extensions.keys()):
        yield Found("module", name, "changed", "now compiled")
    for name in our_modules - their_modules:
        yield Found("module", name, "added", "extension module" if name in ours.extensions else "Python module")


def file_differences(ours: Contents, theirs: Contents, *, same_platform: bool) -> Iterator[Found]:
    for name in theirs.files - ours.files:
        if _BY_PRODUCT.search(name):
            yield Found("file", name, "changed", "by-product of a build, left out")
        elif not same_platform:
            yield Found("file", name, "changed", "only on another platform")
        else:
            yield Found("file", name, "lost", "program" if name in theirs.programs else "data file")
    for name in ours.files - theirs.files:
        yield Found("file", name, "added", "program" if name in ours.programs else "data file")
    yield from (Found("entry-point", name, "lost", "gone") for name in theirs.entry_points - ours.entry_points)
    yield from (Found("entry-point", name, "added", "new") for name in ours.entry_points - theirs.entry_points)
