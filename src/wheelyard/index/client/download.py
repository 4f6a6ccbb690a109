"""Fetching an index's file into the cache: verified, with progress, and resumed after a break."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable
from pathlib import Path

from wheelyard.cache import Cache, fingerprint
from wheelyard.errors import CheckFailedError
from wheelyard.index.client.transport import BrokenOffError, Transport, local_path

_CHUNK_SIZE = 2**16

OnProgress = Callable[[int, int], None]


def download(
    transport: Transport,
    url: str,
    filename: str,
    digest: str | None,
    on_progress: OnProgress,
    *,
    algorithm: str = "sha256",
) -> Path:
    """Do not change the file. It is checked against `digest` at each call; one in a folder, where it lies.

    With no `digest`, nothing would show that the server's file has changed, so it is fetched at each call.
    """
    if path := local_path(url):
        if not path.is_file():
            raise CheckFailedError(f"The index lists {filename}, and {path} does not exist.", "Publish it again.")
        if digest and (found := _digest(path, algorithm)) != digest.lower():
            raise _mismatch(filename, algorithm, found, digest)
        return path
    cache, key = Cache.from_environment(), fingerprint(filename, digest or url)

    unfinished = cache.folder("unfinished") / key

    def cached(wanted: str, fetch: Callable[[], object]) -> Path:
        def fill(folder: Path) -> None:
            fetch()
            unfinished.rename(folder / filename)

        name = f"downloads/{fingerprint(filename, wanted)}"
        if not _has_digest(cache.root / name / filename, algorithm, wanted):
            cache.discard(name)
        return cache.entry(name, fill) / filename

    def fetch() -> str:
        # The first try may have gone on from a damaged part.
        for _ in range(2):
            _fetch(transport, url, unfinished, filename, on_progress)
            found = _digest(unfinished, algorithm)
            if not digest or found == digest.lower():
                return found
            unfinished.unlink()
        raise _mismatch(filename, algorithm, found, digest)

    # Else one run could discard what another has just mended.
    with cache.lock(f"unfinished/{key}", lambda: None), cache.naming_full_disk():
        if digest:
            return cached(digest, fetch)
        unfinished.unlink(missing_ok=True)
        path = cached(fetch(), lambda: None)
        unfinished.unlink(missing_ok=True)
        return path


def _fetch(transport: Transport, url: str, path: Path, filename: str, on_progress: OnProgress) -> None:
    longest = _size(path)
    for breaks in itertools.count():
        try:
            return _continue(transport, url, path, filename, on_progress)
        except BrokenOffError:
            # After the first break it goes on only while the file grows, so it ends.
            if breaks and _size(path) <= longest:
                raise
            longest = max(longest, _size(path))
    return None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _continue(transport: Transport, url: str, path: Path, filename: str, on_progress: OnProgress) -> None:
    have = _size(path)
    with transport.get(url, {"Accept-Encoding": "identity", **({"Range": f"bytes={have}-"} if have else {})}) as answer:
        if answer.status_code == 416 and have:
            return
        if not answer.ok:
            raise CheckFailedError(f"The index lists {filename}, and does not have it.", "Publish it again.")
        done = have if answer.status_code == 206 else 0
        total = done + int(answer.headers.get("Content-Length", 0))
        with path.open("ab" if done else "wb") as file:
            for chunk in answer.iter_content(_CHUNK_SIZE):
                done += file.write(chunk)
                on_progress(done, total)


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _has_digest(path: Path, algorithm: str, wanted: str) -> bool:
    try:
        return _digest(path, algorithm) == wanted.lower()
    except OSError:
        return False


def _mismatch(filename: str, algorithm: str, found: str, wanted: str | None) -> CheckFailedError:
    return CheckFailedError(
        f"{filename} has the {algorithm.upper().replace('SHA', 'SHA-')} {found}, and its index says {wanted}.",
        "Run it again; if that does not help, the index is damaged.",
    )
