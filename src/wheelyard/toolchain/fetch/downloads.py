"""Running a package client, with its progress on the user's screen."""

from __future__ import annotations

import re
from collections.abc import Mapping

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.process import Command, CommandFailedError
from wheelyard.workspace import Workspace

# What pip prints with `--progress-bar raw`; conda_install.py prints the same.
_PROGRESS = re.compile(r"Progress (\d+) of (\d+)")
_WRONG_HASH = re.compile(r"DO NOT MATCH THE HASHES|hash mismatch", re.IGNORECASE)


def download(
    workspace: Workspace, what: str, command: Command, *, mend: str, env: Mapping[str, str] | None = None
) -> None:
    def on_line(line: str) -> None:
        if match := _PROGRESS.fullmatch(line):
            workspace.progress.downloading(workspace.label, what, int(match[1]), int(match[2]))

    workspace.progress.downloading(workspace.label, what, 0, 0)
    try:
        workspace.run(command, env=env, on_line=on_line)
    except CommandFailedError as error:
        if _WRONG_HASH.search(error.output):
            raise MissingPrerequisiteError(
                f"The download of {what} is refused: its SHA-256 is not the pinned one. {error.cause}",
                "Run this again. If it persists, the mirror or a proxy serves another file: use another mirror.",
            ) from error
        raise MissingPrerequisiteError(f"Cannot download {what}. {error.cause}", mend) from error
