"""The probe's modules, joined into one file that can be carried to another machine."""

from __future__ import annotations

import ast

from wheelyard.installation import PACKAGE

_MODULES = (
    "platforms/standalone/platform_tags",
    *(f"deploy/probe/standalone/{name}" for name in ("python", "gpus", "main")),
)


def probe_script() -> str:
    """A script that prints the profile of the machine that runs it. ASCII, for Python 3.8 or later with no packages."""
    imports, bodies, summary = set(), [], None
    for module in _MODULES:
        source = (PACKAGE / f"{module}.py").read_text(encoding="ascii")
        tree = ast.parse(source)
        heads = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        imports |= {line for line in map(ast.unparse, heads) if not line.startswith(("from wheelyard", "from __"))}
        bodies.append("\n".join(source.splitlines()[heads[-1].end_lineno :]).strip())
        summary = ast.get_docstring(tree)
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    head = "\n".join([f'"""{summary}"""', "", "from __future__ import annotations", "", *ordered])
    return "\n\n\n".join([head, *bodies]) + "\n"
