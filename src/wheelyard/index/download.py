"""Fetching an index's file into the cache: verified, with progress, and resumed after a break."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from wheelyard.cache import Cache, fingerprint
from wheelyard.errors import CheckFailedError
from wheelyard.files import sha256_of
from wheelyard.index.transport import Transport, UnreachableError, local_path

_CHUNK_SIZE = 2**16

OnProgress = Callable[[int, int], None]


def download(transport: Transport, url: str, filename: str, sha256: str | None, on_progress: OnProgress) -> Path:
    """Do not change the file. One in a folder is checked where it lies."""
    if path := local_path(url):
        if not path.is_file():
            raise CheckFailedError(f"The index lists {filename}, and {path} does not exist.", "Publish it again.")
        _verify(path, filename, sha256)
        return path
    cache, key = Cache.from_environment(), fingerprint(filename, sha256 or url)

    def fill(folder: Path) -> None:
        unfinished = cache.folder("unfinished") / key
        if not sha256:
            # Nothing would show if the file had changed in between.
            unfinished.unlink(missing_ok=True)
        while True:
            before = _size(unfinished)
            try:
                _continue(transport, url, unfinished, filename, on_progress)
                break
            except UnreachableError:
                # It goes on only while the file grows, so it ends.
                if _size(unfinished) <= before:
                    raise
        _verify(unfinished.rename(folder / filename), filename, sha256)

    return cache.entry(f"downloads/{key}", fill) / filename


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _continue(transport: Transport, url: str, path: Path, filename: str, on_progress: OnProgress) -> None:
    have = _size(path)
    with transport.get(url, {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}) as answer:
        if answer.status_code == 416:
            return
        if not answer.ok:
            raise CheckFailedError(f"The index lists {filename}, and does not have it.", "Publish it again.")
        done = have if answer.status_code == 206 else 0
        total = done + int(answer.headers.get("Content-Length", 0))
        with path.open("ab" if done else "wb") as file:
            for chunk in answer.iter_content(_CHUNK_SIZE):
                done += file.write(chunk)
                on_progress(done, total)


def _verify(path: Path, filename: str, sha256: str | None) -> None:
    if sha256 and (found := sha256_of(path)) != sha256.lower():
        raise CheckFailedError(
            f"{filename} has the SHA-256 {found}, and its index says {sha256}.",
            "Run it again; if that does not help, the index is damaged.",
        )
