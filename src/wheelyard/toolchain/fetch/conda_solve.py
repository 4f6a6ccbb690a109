"""Chooses conda packages. It is a process of its own, for the reason that conda_install.py gives."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import SolverError


async def solve(request: dict[str, Any]) -> dict[str, str]:
    """The SHA-256 of each SUBDIR/FILE."""
    gateway = rattler.Gateway(cache_dir=Path(request["cache"]))
    # Not from the request, which is logged: a mirror's URL may hold a password.
    channels, platforms = (
        [os.environ.get("WHEELYARD_CONDA_CHANNEL") or "conda-forge"],
        [rattler.Subdir(request["subdir"]), rattler.Subdir("noarch")],
    )
    if request["alone"]:
        records = []
        for spec in request["specs"]:
            found = [
                each for part in await gateway.query(channels, platforms, [spec], recursive=False) for each in part
            ]
            if not found:
                raise SolverError(f"nothing matches {spec}")
            records.append(max(found, key=lambda record: (record.version, record.build_number, record.file_name)))
    else:
        machine = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in request["machine"].items()
        ]
        specs = [rattler.MatchSpec(spec, strict=False) for spec in request["specs"]]
        choose = partial(rattler.solve, channels, specs, gateway=gateway, platforms=platforms, virtual_packages=machine)
        try:
            records = await choose(constraints=[f"{name} <0.0a0" for name in request["avoid"]])
        except SolverError:
            records = await choose()
    return {f"{each.subdir}/{each.file_name}": (each.sha256 or b"").hex() for each in records}


def main() -> None:
    status = 0
    try:
        pins = asyncio.run(solve(json.loads(sys.argv[1])))
        Path(sys.argv[2]).write_text(json.dumps(pins, indent=1, sort_keys=True), encoding="utf-8")
    except Exception as error:
        print(f"{type(error).__name__}: {error}", flush=True)
        status = 1
    # rattler's threads must not call into an interpreter that is shutting down.
    os._exit(status)


if __name__ == "__main__":
    main()
