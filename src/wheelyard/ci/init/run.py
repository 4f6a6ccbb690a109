"""Starting a project off with a config and a workflow."""

from __future__ import annotations

import os
import re
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml

from wheelyard.ci.init.config import starting_table
from wheelyard.ci.init.published import read_published
from wheelyard.ci.init.workflow import render_workflow, workflow_path
from wheelyard.config import parse_config
from wheelyard.errors import BadInputError
from wheelyard.files import explaining_write_errors, make_output_folder, read_text, replacing, write_text
from wheelyard.progress import Progress
from wheelyard.project.model import open_project

# The workflows of wheelyard 0.1.0 give these names to the project's build and tests.
_ONCE_UNPREFIXED = ("PROJECT", "TARGETS", "CUDA", "TARGET", "VARIANTS", "PYTHON_VERSION")


@dataclass(frozen=True, kw_only=True)
class InitialisedFile:
    path: Path
    outcome: Literal["created", "appended", "kept"]
    # What was guessed, and what is left to do.
    notes: tuple[str, ...]


def init_project(
    source: str | Path = ".", *, wheelyard_source: str | None = None, progress: Progress | None = None
) -> list[InitialisedFile]:
    """Add a starting `[tool.wheelyard]` to a project's folder, and a GitHub workflow to its repository.

    A table or a workflow that exists is kept. The workflow installs wheelyard from `wheelyard_source`, a URL or a
    path that starts with `./` in the repository; by default, from the repository variable WHEELYARD_SOURCE.
    Targets and Pythons that the config does not name are those of the last release on pip's or uv's indexes.
    """
    with open_project(source) as project:
        if project.source != project.folder:
            raise BadInputError(f"{source} is an sdist, which cannot be changed.", "Give the project's folder.")
    repository = next((path for path in (project.folder, *project.folder.parents) if (path / ".git").exists()), None)
    root = repository or project.folder
    pyproject, workflow = project.folder / "pyproject.toml", workflow_path(project.folder, root)
    # All that can be refused comes before the first write.
    published = read_published(project, progress or Progress())
    content, notes = None, ["It already has [tool.wheelyard]."]
    if project.setting("tool", "wheelyard") is None:
        table, notes = starting_table(project, root, published)
        content = _with_table(pyproject, table)
        project = project.with_table(tomllib.loads(table)["tool"]["wheelyard"])
    workflow_text = render_workflow(project, root, wheelyard_source, published)
    if content or not (project.config.targets or os.path.lexists(workflow)):
        notes += published.notes
    if not os.path.lexists(workflow):
        make_output_folder(workflow.parent)
    return [
        _write_config(pyproject, content, notes),
        _write_workflow(workflow, workflow_text, in_git=repository is not None, has_source=bool(wheelyard_source)),
    ]


def _with_table(path: Path, table: str) -> str:
    text = read_text(path) if path.exists() else ""
    if text and not os.access(path, os.W_OK):
        raise BadInputError(f"{path} is read-only.", "Make it writable.")
    text += ("" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n") + table
    try:
        parse_config(tomllib.loads(text), path)
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(
            f"[tool.wheelyard] cannot be appended to {path}: {error}.",
            "Write `tool` as [tool.NAME] tables, not inline.",
        ) from error
    return text


def _write_config(path: Path, content: str | None, notes: list[str]) -> InitialisedFile:
    if content is None:
        return InitialisedFile(path=path, outcome="kept", notes=tuple(notes))
    existed = path.exists()
    # Else git would show every line as changed.
    newline = "\r\n" if existed and b"\r" in path.read_bytes().partition(b"\n")[0] else "\n"
    # Resolved, so that a link stays a link.
    with explaining_write_errors(path), replacing(path.resolve()) as temporary:
        temporary.write_text(content, "utf-8", newline=newline)
        if existed:
            shutil.copymode(path, temporary)
    return InitialisedFile(path=path, outcome="appended" if existed else "created", notes=tuple(notes))


def _write_workflow(path: Path, text: str, *, in_git: bool, has_source: bool) -> InitialisedFile:
    if os.path.lexists(path):
        return InitialisedFile(path=path, outcome="kept", notes=_notes_on_kept_workflow(path, text))
    with explaining_write_errors(path):
        write_text(path, text)
    notes = [] if in_git else ["No git repository was found, so the project's folder is taken as its root."]
    if not has_source:
        notes.append("Set the repository variable WHEELYARD_SOURCE to wheelyard's URL: it is not on PyPI.")
    env = yaml.safe_load(text)["env"]
    targets, pythons = (env[name].replace(",", ", ") for name in ("WHEELYARD_TARGETS", "WHEELYARD_PYTHONS"))
    notes.append(f"Targets: {'the six main ones' if targets == 'all' else targets}.")
    notes.append(f"Pythons: {pythons or 'those of the config'}.")
    if env["WHEELYARD_SDIST"]:
        notes.append("It publishes the sdist too. To keep the sources to yourself, make WHEELYARD_SDIST empty.")
    notes += [
        "To publish on a tag, set the variable WHEELYARD_INDEX_URL.",
        f"For PyPI that is https://upload.pypi.org/legacy/, with a trusted publisher for {path.name} and the "
        "environment `index`.",
        "For another index, also set the secrets WHEELYARD_INDEX_USERNAME and WHEELYARD_INDEX_PASSWORD.",
    ]
    return InitialisedFile(path=path, outcome="created", notes=tuple(notes))


def _notes_on_kept_workflow(path: Path, text: str) -> tuple[str, ...]:
    kept = path.read_text("utf-8", "replace") if path.is_file() else ""
    if kept == text:
        return ("It is up to date.",)
    differs = "It differs from what init would write. For a new one, move it away."
    if bare := [name for name in _ONCE_UNPREFIXED if re.search(rf"(?m)^ +{name}:", kept)]:
        return differs, (
            f"It sets {', '.join(bare)}, which your build sees and may take for its own settings. "
            "Put WHEELYARD_ before each, wherever the workflow names it."
        )
    return (differs,)
