"""The last change to a wheel's bytes: the target's tag, its libraries' licences, the SBOM, the normal form."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wheelyard.build.conan import NativePackage
from wheelyard.build.sbom import software_bill
from wheelyard.errors import BadInputError
from wheelyard.targets import Target
from wheelyard.wheel import WheelName, WheelReader, repack

# 1980, the first year that a zip archive can hold. A fixed time makes builds reproducible with no setting.
_DEFAULT_EPOCH = 315532800
_LAST_EPOCH = 4354819198


def source_date_epoch() -> int:
    text = os.environ.get("SOURCE_DATE_EPOCH", "").strip() or str(_DEFAULT_EPOCH)
    if not (text.isascii() and text.isdigit()) or int(text) > _LAST_EPOCH:
        raise BadInputError(
            f"SOURCE_DATE_EPOCH is {text!r}.",
            "Set it to whole seconds since 1970, as `date +%s` prints them.",
        )
    return max(int(text), _DEFAULT_EPOCH)


def finish_wheel(
    wheel: Path,
    folder: Path,
    *,
    target: Target,
    packages: tuple[NativePackage, ...],
    tools: Mapping[str, str],
    epoch: int,
) -> Path:
    with WheelReader(wheel) as reader:
        name = replace(reader.name, platform_tags=(target.platform_tag,))
        added = {
            f"{reader.dist_info}/WHEEL": _retagged(reader, name),
            f"{reader.dist_info}/sboms/wheelyard.cdx.json": software_bill(name, target, packages, tools),
            **{f"{reader.dist_info}/licenses/{path}": text for path, text in _licenses(packages)},
        }
    finished = folder / str(name)
    repack(wheel, finished, epoch=epoch, add=added)
    return finished


def _retagged(reader: WheelReader, name: WheelName) -> bytes:
    kept = [f"{key}: {value}\n" for key, value in reader.wheel_metadata.items() if key.lower() != "tag"]
    return "".join([*kept, *sorted(f"Tag: {tag}\n" for tag in name.tags)]).encode()


def _licenses(packages: tuple[NativePackage, ...]) -> Iterator[tuple[str, bytes]]:
    for package in packages:
        folder = package.folder / "licenses"
        for path in filter(Path.is_file, folder.rglob("*")):
            yield f"{package.name}/{path.relative_to(folder)}", path.read_bytes()
