"""A static index under a prefix of a bucket.

Writers take turns through a lease. Each write also names the version of the object that it replaces, so a run that
stalled until its lease was taken cannot undo the work of the next.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from wheelyard.cache import Cache
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.files import sha256_of
from wheelyard.index.s3.bucket import CONFLICTS, CONNECTIONS, NOT_FOUND, Bucket, StatusError, condition, split_url
from wheelyard.index.s3.lease import Lease
from wheelyard.index.static.simple_pages import HTML_PAGE
from wheelyard.index.static.store import WORK_FOLDER, Store, changed_since_check
from wheelyard.progress import Progress

_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json"}
_BYTES = "application/octet-stream"


class S3Store(Store):
    # What S3 takes in one request. Only so does it check the SHA-256 of the whole, and a kill leaves no parts.
    max_file_size = 5 * 2**30

    def __init__(self, url: str) -> None:
        name, prefix = split_url(url)
        self.place, self._prefix = f"s3://{name}/{prefix}".rstrip("/"), f"{prefix}/" if prefix else ""
        if Cache.from_environment().offline:
            raise MissingPrerequisiteError(f"WHEELYARD_OFFLINE is set, so {self.place} cannot be used.", "Unset it.")
        self._bucket = Bucket(name)
        self._lease = Lease(self._bucket, f"{self._prefix}{WORK_FOLDER}/lock")
        # Of each object as this turn first read it or last wrote it. None if it was not there.
        self._etags: dict[str, str | None] = {}
        self._has_folder_keys = False

    @contextmanager
    def locked(self, progress: Progress, job: str) -> Iterator[None]:
        with self._lease.held(
            lambda: progress.message(job, f"Waiting for another publisher to finish with {self.place}.")
        ):
            self._etags.clear()
            self._has_folder_keys = self._try_folder_key()
            if job == "publish" and not self._has_folder_keys:
                progress.message(
                    job,
                    "This store cannot serve a page at simple/NAME/. Without a web server in front of it, give pip "
                    "--find-links URL/simple/NAME/index.html in place of --index-url.",
                )
            yield

    def names_in(self, folder: str) -> list[str]:
        start, keys = f"{self._prefix}{folder}/" if folder else self._prefix, []
        onward: dict[str, Any] = {}
        while True:
            page = self._bucket.call("list_objects_v2", Prefix=start, Delimiter="/", **onward)
            keys += [each["Key"] for each in page.get("Contents", ())]
            keys += [each["Prefix"] for each in page.get("CommonPrefixes", ())]
            if not page.get("IsTruncated"):
                return [name for key in keys if (name := key.removeprefix(start).rstrip("/"))]
            onward = {"ContinuationToken": page["NextContinuationToken"]}

    def read(self, location: str) -> bytes | None:
        data, etag = self._bucket.get(self._prefix + location) or (None, None)
        self._etags.setdefault(location, etag)
        return data

    def write(self, data: bytes, *locations: str) -> None:
        if self._has_folder_keys:
            # pip asks for `simple/NAME/`, and S3 looks for a key of just that name.
            locations += tuple(each.removesuffix(HTML_PAGE) for each in locations if each.endswith(f"/{HTML_PAGE}"))
        if len(locations) == 1:
            self._write(data, locations[0])
            return
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(lambda location: self._write(data, location), locations))

    def copy_in(self, source: Path, location: str, sha256: str) -> None:
        head = self._head(location)
        if head and self._sha256(location, head) == sha256:
            return
        if sha256_of(source) != sha256:
            raise changed_since_check(source)
        self._lease.confirm()
        # After a conflict, what is there decides.
        with source.open("rb") as file, suppress(StatusError):
            self._bucket.call(
                "put_object",
                Key=self._prefix + location,
                Body=file,
                ContentType=_BYTES,
                ChecksumSHA256=base64.b64encode(bytes.fromhex(sha256)).decode(),
                handled=CONFLICTS,
                **condition(head.get("ETag")),
            )
        if not (head := self._head(location)) or self._sha256(location, head) != sha256:
            raise changed_since_check(source)

    def delete(self, location: str) -> None:
        self._lease.confirm()
        self._bucket.call("delete_object", Key=self._prefix + location)
        self._etags[location] = None

    def _try_folder_key(self) -> bool:
        """Amazon's keys may end in a slash. A store that has real folders refuses those, or drops their content."""
        key, data = f"{self._prefix}{WORK_FOLDER}/probe/", b" " * 4096
        with suppress(StatusError):
            self._bucket.call("put_object", Key=key, Body=data, handled=(400, 409, 501))
            return (self._bucket.get(key) or (None,))[0] == data
        return False

    def _write(self, data: bytes, location: str) -> None:
        # A cache in front of the bucket must ask again, or it would go on offering what was yanked.
        suffix = ".html" if location.endswith("/") else PurePosixPath(location).suffix
        headers = {"ContentType": _TYPES.get(suffix, _BYTES), "CacheControl": "no-cache"}
        etag = self._etags[location] if location in self._etags else self._head(location).get("ETag")
        # An ETag is the MD5 of the content, unless the bucket encrypts with its own key. Then every page is written.
        if etag == f'"{hashlib.md5(data, usedforsecurity=False).hexdigest()}"':
            return
        self._lease.confirm()
        if not (written := self._bucket.put(self._prefix + location, data, etag, **headers)):
            raise self._lease.lost()
        self._etags[location] = written

    def _head(self, location: str) -> dict[str, Any]:
        """Empty if there is no such object."""
        with suppress(StatusError):
            key = self._prefix + location
            return dict(self._bucket.call("head_object", Key=key, ChecksumMode="ENABLED", handled=[NOT_FOUND]))
        return {}

    def _sha256(self, location: str, head: dict[str, Any]) -> str:
        """The store's own, where it keeps one of the whole object."""
        if (checksum := head.get("ChecksumSHA256")) and "-" not in checksum:
            return base64.b64decode(checksum).hex()
        key, digest = self._prefix + location, hashlib.sha256()
        with self._bucket.explaining(key):
            for chunk in self._bucket.call("get_object", Key=key)["Body"].iter_chunks(2**20):
                digest.update(chunk)
        return digest.hexdigest()
