"""Installs pinned conda packages. It is a process of its own, because rattler's threads cannot be interrupted."""

from __future__ import annotations

import asyncio
import itertools
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import rattler


class ProgressLines(rattler.InstallerReporter):
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._downloads: dict[int, tuple[int, int]] = {}
        self._printed_at = 0.0

    def on_download_start(self, cache_entry: int) -> int:
        return next(self._numbers)

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._downloads[download_idx] = (progress, total or progress)
        if progress == total or time.monotonic() - self._printed_at > 0.1:
            self._printed_at = time.monotonic()
            done, expected = map(sum, zip(*self._downloads.values(), strict=True))
            print(f"Progress {done} of {expected}", flush=True)


def pinned_record(channel: str, location: str, sha256: str) -> rattler.RepoDataRecord:
    subdir, file_name = location.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256))
    return rattler.RepoDataRecord(package, file_name, f"{channel}/{location}", channel)


def install(request: dict[str, Any]) -> None:
    channel = rattler.Channel(request["channel"]).base_url.rstrip("/")
    asyncio.run(
        rattler.install(
            [pinned_record(channel, *pin) for pin in request["packages"].items()],
            request["prefix"],
            cache_dir=Path(request["package_cache"]),
            platform=rattler.Subdir(request["subdir"]),
            execute_link_scripts=False,
            show_progress=False,
            reporter=ProgressLines(),  # type: ignore[abstract]  # The protocol's own methods do nothing.
            alternative_target_prefix=request["final_prefix"],
        )
    )


def main() -> None:
    status = 0
    try:
        install(json.loads(Path(sys.argv[1]).read_text()))
    except Exception as error:
        # The user reads this, and a traceback would bury it.
        print(f"{type(error).__name__}: {error}", flush=True)
        status = 1
    # rattler's threads must not call into an interpreter that is shutting down.
    os._exit(status)


if __name__ == "__main__":
    main()
