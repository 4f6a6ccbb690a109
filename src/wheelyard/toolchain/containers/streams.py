"""What goes to and comes from a container engine: archives, and output that a job must be able to walk away from."""

from __future__ import annotations

import io
import queue
import tarfile
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

from wheelyard.passwords import hide_logins
from wheelyard.workspace import Workspace

Item = TypeVar("Item")


def add_bytes(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))


def log_line(workspace: Workspace, line: str) -> str:
    """Show and log a line of output. Returns it as it was shown."""
    line = hide_logins(line)
    workspace.progress.output(workspace.label, line)
    with workspace.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
        log.write(f"{line}\n")
    return line


def until_cancelled(workspace: Workspace, stream: Iterable[Item]) -> Iterator[Item]:
    """The items of a stream that may block for minutes. Another thread waits for them, so Ctrl-C acts at once."""
    arrived: queue.SimpleQueue[tuple[Item] | Exception | None] = queue.SimpleQueue()

    def read() -> None:
        try:
            for item in stream:
                arrived.put((item,))
        except Exception as error:
            arrived.put(error)
        arrived.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        workspace.stop_if_cancelled()
        try:
            next_one = arrived.get(timeout=0.1)
        except queue.Empty:
            continue
        if next_one is None:
            return
        if isinstance(next_one, Exception):
            raise next_one
        yield next_one[0]
