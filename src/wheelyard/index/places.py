"""What kind of index `--index` names, for the commands that write to one."""

from __future__ import annotations

from pathlib import Path

from wheelyard.errors import BadInputError
from wheelyard.index.client import ARCH_PLACEHOLDER
from wheelyard.index.client.transport import local_path
from wheelyard.index.client.urls import MEANT_AS_URL
from wheelyard.index.s3 import is_s3
from wheelyard.index.static.s3_store import S3Store
from wheelyard.index.static.store import FolderStore, Store


def store_at(index: str | Path) -> Store | None:
    """None for a server that takes uploads."""
    text = str(index)
    if text.lower().startswith("file:"):
        return FolderStore((local_path(text) or Path(text)).resolve())
    if MEANT_AS_URL.match(text) and not is_s3(text):
        return None
    if not text.strip():
        raise BadInputError("The index is empty text.", "Give a folder or a URL.")
    if ARCH_PLACEHOLDER in text:
        raise BadInputError(
            f"{ARCH_PLACEHOLDER} is for a server's URL: a folder or a bucket has an index for each GPU.",
            "Leave it out.",
        )
    return S3Store(text) if is_s3(text) else FolderStore(Path(text).resolve())
