"""Imports go downward, and never in a circle. Those inside functions and under TYPE_CHECKING count too."""

import ast
import functools
import graphlib
from collections import defaultdict

from support.machine import CHECKOUT

# From the top down. The modules beside these folders come between the last two rows, and use `cache` as one of them.
ROWS = [
    {"cli"},
    {"ci"},
    {"pipeline"},
    {"builders"},
    {"testing", "deps"},
    {"project", "deploy"},
    {"toolchain", "compare"},
    {"resolver", "maven"},
    {"index"},
    {"audit"},
    {"gpu"},
    {"wheel", "binary"},
    {"cache", "platforms"},
]
PACKAGE = CHECKOUT / "src/wheelyard"
# Each as its path's parts. The package's own __init__ is the public interface, which imports on first use.
MODULES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}
del MODULES["__init__",], MODULES["__main__",]


@functools.cache
def imports_of(module):
    names = []
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{MODULES[module]} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    found = set()
    for top, *parts in (name.split(".") for name in names):
        if top == "wheelyard":
            candidates = [(*parts,), (*parts, "__init__"), (*parts[:-1],), (*parts[:-1], "__init__")]
            found.add(next((each for each in candidates if each in MODULES), ("__init__",)))
    return found


def row_of(module):
    # The public interface is above all but the CLI, which calls it.
    if len(module) == 1:
        return 0.5 if module == ("__init__",) else len(ROWS) - 1
    (row,) = (index for index, folders in enumerate(ROWS) if module[0] in folders)
    return row


def test_a_folder_imports_only_from_the_rows_below_it():
    upward = [
        f"{'/'.join(module)} imports {'/'.join(other)}"
        for module in MODULES
        for other in imports_of(module)
        if other[0] != module[0] and row_of(other) <= row_of(module) and row_of(other) != len(ROWS) - 1
    ]
    assert upward == []


def test_no_package_has_a_cycle_among_its_modules_and_subpackages():
    graph = defaultdict(set)
    for module in MODULES:
        for other in imports_of(module) - {module}:
            shared = next(index for index, (one, two) in enumerate(zip(module, other, strict=False)) if one != two)
            graph["/".join(module[: shared + 1])].add("/".join(other[: shared + 1]))
    # Raises CycleError, which names the cycle.
    assert "cli" in graphlib.TopologicalSorter(graph).static_order()


def test_no_import_is_hidden_in_a_string():
    """Only programs that load other people's modules need importlib for it."""
    users = {"/".join(module) for module, path in MODULES.items() if "import_module(" in path.read_text()}
    assert {name for name in users if "/standalone/" not in name} == {"builders/repair/launcher"}


def test_no_folder_is_called_build():
    """pytest, git's usual ignores and search tools all pass over that name."""
    assert [*PACKAGE.rglob("build/"), *(CHECKOUT / "tests").rglob("build/")] == []
