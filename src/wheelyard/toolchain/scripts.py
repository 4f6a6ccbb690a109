"""Small shell scripts that stand where a build or a test expects a program."""

from __future__ import annotations

from pathlib import Path


def write_script(path: Path, body: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n", errors="surrogateescape")
    path.chmod(0o755)
