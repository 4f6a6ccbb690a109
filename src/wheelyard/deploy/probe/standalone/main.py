"""Prints this machine's profile, for `wheelyard bundle --for`. It needs only Python 3.8 or later."""

from __future__ import annotations

import argparse
import json
import mmap
import os
import sys
from pathlib import Path
from typing import Any

from wheelyard.deploy.probe.standalone.gpus import find_gpus
from wheelyard.deploy.probe.standalone.python import running_libc, running_markers, running_tags


def probe(*, with_gpus: bool = True) -> dict[str, Any]:
    return {
        "format_version": 1,
        **(find_gpus() if with_gpus else {}),
        "libc": running_libc(),
        "page_size": mmap.PAGESIZE,
        "markers": running_markers(),
        "tags": running_tags(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Print this machine's profile, for `wheelyard bundle --for`.")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="write it to this file")
    parser.add_argument("--no-gpus", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    profile = probe(with_gpus=not options.no_gpus)
    if profile.get("gpu_problem"):
        print(f"warning: {profile['gpu_problem']}", file=sys.stderr)
    text = json.dumps(profile, indent=2)
    if not options.output:
        print(text)
        return
    temporary = options.output.parent / f".{os.getpid()}.partial"
    try:
        temporary.write_text(text + "\n", encoding="ascii")
        temporary.replace(options.output)
    except OSError as error:
        if temporary.exists():
            temporary.unlink()
        parser.error(f"cannot write {options.output}: {error.strerror}")


if __name__ == "__main__":
    main()
