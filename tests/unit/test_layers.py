import ast

from support.machine import CHECKOUT

# From the top down. What is not named, the modules beside these folders, is the lowest group.
GROUPS = [{"cli"}, {"build", "deploy"}, {"toolchain", "index"}, {"audit"}, {"gpu"}, {"wheel", "binary"}]
PACKAGE = CHECKOUT / "src/wheelyard"


def depth(name):
    return next((index for index, group in enumerate(GROUPS) if name in group), len(GROUPS))


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        names = []
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("wheelyard."))


def test_a_folder_imports_only_from_the_groups_below_it():
    upward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}:
        own = path.relative_to(PACKAGE).parts[0]
        assert own.endswith(".py") or own == "cache" or depth(own) < len(GROUPS), f"{own} has no group"
        for part in imported_parts(path):
            if part != own and depth(part) <= depth(own) and depth(part) < len(GROUPS):
                upward.append(f"{path.relative_to(PACKAGE)} imports {part}")
    assert upward == []
