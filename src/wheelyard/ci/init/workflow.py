"""The GitHub workflow that `init` writes: workflow.yml, filled in for one project."""

from __future__ import annotations

import json
import re
from pathlib import Path

from wheelyard.ci.init.published import Published
from wheelyard.config import is_identifier
from wheelyard.errors import BadInputError
from wheelyard.platforms.interpreter import supported_pythons
from wheelyard.platforms.targets import find_targets, is_pattern
from wheelyard.project.model import Project

# The oldest that wheelyard runs on, and the one in the Debian of the template's image.
_IMAGE_PYTHON = "3.11"


def workflow_path(folder: Path, root: Path) -> Path:
    """Each project of a repository has its own."""
    words = re.findall(r"\w+", folder.relative_to(root).as_posix())
    return root / ".github" / "workflows" / f"{'-'.join(['wheels', *words])}.yml"


def render_workflow(project: Project, root: Path, wheelyard_source: str | None, published: Published) -> str:
    """`project` has the table that `init` gives it."""
    supported = supported_pythons(project.setting("project", "requires-python"))
    python = next((each.version for each in supported if each.minor > 10), _IMAGE_PYTHON)
    variable = "${{ vars.WHEELYARD_SOURCE }}"
    values = {
        "NAME": _scalar(workflow_path(project.folder, root).stem),
        "PROJECT": _scalar(Path("source", project.folder.relative_to(root)).as_posix()),
        "TARGETS": _scalar(_targets(project, published)),
        "PYTHONS": _scalar(_pythons(project, published)),
        "SDIST": _scalar("yes" if published.has_sdist else ""),
        "CUDA": _scalar("all" if project.variants else ""),
        "SOURCE": variable if wheelyard_source is None else _scalar(_checked_source(wheelyard_source, root)),
        "PYTHON": python,
    }
    template = Path(__file__).with_suffix(".yml").read_text(encoding="utf-8")
    return re.sub(r"@([A-Z]+)@", lambda match: values[match[1]], template)


def _targets(project: Project, published: Published) -> str:
    if not (texts := project.config.targets or published.targets):
        return "all"
    names = []
    for text in texts:
        # A pattern leaves out what cannot be built, where a name is refused.
        names += [text] if is_pattern(text) or is_identifier(text) else [each.name for each in find_targets([text])]
    return ",".join(dict.fromkeys([*names, *(variant.target.name for variant in project.variants)]))


def _pythons(project: Project, published: Published) -> str:
    if project.config.python:
        return ""
    # A variant's requirements, like PyTorch, have wheels for only some Pythons.
    return ",".join(published.pythons) or ("" if project.variants else "all")


def _checked_source(source: str, root: Path) -> str:
    if re.match(r"[a-z+]+://[^/]*:[^/]*@|(git\+)?https?://[^/]*@", source):
        raise BadInputError(
            "The URL of wheelyard holds credentials, which would be committed with the workflow.",
            "Give a URL that needs none, or put wheelyard's wheel in the repository and give its path.",
        )
    if not re.match(r"\./|[a-z+]+://", source):
        raise BadInputError(
            f"{source!r} does not say where wheelyard is. It is not on PyPI, so a name would install another package.",
            "Give a URL like git+https://HOST/wheelyard@COMMIT, or a path in the repository like ./vendor/wheelyard.",
        )
    if source.startswith("./") and not (root / source).exists():
        raise BadInputError(f"{root / source} does not exist.", f"Give the path from the repository's root, {root}.")
    return source


def _scalar(text: str) -> str:
    """A JSON string is a YAML one. No quoting hides an expression from GitHub."""
    if "${{" in text or not text.isprintable():
        raise BadInputError(f"A workflow cannot hold {text!r}.", "Use a name without ${{ or unprintable characters.")
    return json.dumps(text, ensure_ascii=False)
