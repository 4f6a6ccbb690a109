"""The last change to a wheel's bytes: the target's tag, its libraries' licences, the SBOM, its parts' extras."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from wheelyard.audit.outside import SBOM, Outside
from wheelyard.builders.finish.common_wheel import common_members
from wheelyard.builders.finish.local_version import add_local_version
from wheelyard.builders.finish.sbom import software_bill
from wheelyard.errors import BadInputError
from wheelyard.platforms.targets import Target
from wheelyard.project.job import Job
from wheelyard.toolchain.package import NativePackage
from wheelyard.wheel import WheelName, WheelReader, repack


def finish_wheel(
    wheel: Path,
    folder: Path,
    *,
    job: Job,
    packages: tuple[NativePackage, ...],
    tools: Mapping[str, str],
    epoch: int,
    outside: Outside,
    cross_built: bool = True,
    stored: Sequence[Path] = (),
) -> Path:
    """A wheel that is not `cross_built` keeps the tags that its repair gave it. `stored` are earlier results."""
    target = job.target
    if job.variant and job.variant.settings.local_version:
        wheel = add_local_version(wheel, job.variant.settings.local_version, epoch)
    with WheelReader(wheel) as reader:
        name = replace(reader.name, platform_tags=target.platform_tags if cross_built else _kept(reader.name, target))
        name = reader.name if job.config.pure and reader.name.platform_tags == ("any",) else name
        compiler_target = " ".join(each.zig_triple for each in target.slices) if "ziglang" in tools else target.name
        added = {
            f"{reader.dist_info}/WHEEL": _retagged(reader, name),
            f"{reader.dist_info}/{SBOM}": software_bill(name, compiler_target, packages, tools, outside),
            **{f"{reader.dist_info}/licenses/{path}": text for path, text in _licenses(packages)},
            **common_members(reader, name, target, job.offered),
        }
    finished = folder / str(name)
    with ExitStack() as stack:
        earlier = None
        # It may be damaged, or evicted meanwhile.
        with suppress(StopIteration, OSError, BadInputError):
            earlier = stack.enter_context(WheelReader(next(path for path in stored if path.name == finished.name)))
        repack(wheel, finished, epoch=epoch, add=added, earlier=earlier)
    return finished


def _kept(name: WheelName, target: Target) -> tuple[str, ...]:
    has_older_glibc = len(target.platform_tags) > 1
    return tuple(sorted({*name.platform_tags, *target.platform_tags})) if has_older_glibc else name.platform_tags


def _retagged(reader: WheelReader, name: WheelName) -> bytes:
    kept = [f"{key}: {value}\n" for key, value in reader.wheel_metadata.items() if key.lower() != "tag"]
    return "".join([*kept, *sorted(f"Tag: {tag}\n" for tag in name.tags)]).encode()


def _licenses(packages: tuple[NativePackage, ...]) -> Iterator[tuple[str, bytes]]:
    for package in packages:
        folder = package.prefix / "licenses"
        for path in filter(Path.is_file, folder.rglob("*")):
            yield f"{package.part or package.name}/{path.relative_to(folder)}", path.read_bytes()
