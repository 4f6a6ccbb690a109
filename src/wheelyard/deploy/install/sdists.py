"""Building a dependency's sdist on this machine."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from wheelyard.deploy.install.view import LiveView
from wheelyard.errors import CheckFailedError
from wheelyard.index.client import Index
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress
from wheelyard.resolver.choose import Chooser
from wheelyard.resolver.uv_with_views import UvWithViews


def build_with_uv(
    sdist: Path, folder: Path, python: Path, machine: Machine, private: Index | None, progress: Progress
) -> Path:
    """`machine` is that of `python`. Build requirements that `private` has come from there alone."""
    view = LiveView(Chooser(private, machine), with_parts=False) if private else None
    with ExitStack() as stack:
        uv = UvWithViews(progress, [stack.enter_context(view.serving())] if view else [])
        try:
            uv.run(["build"], ["--wheel", "--no-sources", "--python", python, "--out-dir", folder, "--", sdist])
        except CheckFailedError as error:
            if view:
                view.raise_errors()
            raise CheckFailedError(
                f"{sdist.name} could not be built. {error.cause}", "Build its wheel yourself, and put that in --index."
            ) from error
    (wheel,) = folder.glob("*.whl")
    return wheel
