"""The named layout: one common wheel for each platform, and parts that its extras pick."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.errors import BadInputError
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.manifest import MANIFEST, Manifest, Part
from wheelyard.gpu.split.named import metadata as named_metadata
from wheelyard.gpu.split.named.naming import PartNaming
from wheelyard.gpu.split.outputs import Output, Source, fields_without, header_file
from wheelyard.wheel import WheelName

_KEPT_IN_PARTS = ("LICEN", "COPYING", "NOTICE", "SBOMS/")


@dataclass(frozen=True, kw_only=True)
class _Platform:
    """The inputs that install on one platform and Python: its CUDA variants, if it has any."""

    variants: list[Source]
    # The wheel that the common one is made from.
    origin: Source
    has_base: bool
    # The common wheel's members outside dist-info, as `_payload` names them.
    shared: set[str]
    required: list[str]

    @property
    def marker(self) -> str:
        return named_metadata.platform_marker(self.origin.name)


def named_outputs(
    sources: Sequence[Source], bases: Sequence[Source], naming: PartNaming, notes: list[str]
) -> list[Output]:
    project, version = _release([*bases, *sources])
    for source in (*bases, *sources):
        named_metadata.check_identity(source.wheel.reader)
    platforms = list(_platforms(sources, bases))
    # A base's own extras may name the variants, though only one of them is at hand.
    with_variants = len({source.cuda_major for source in sources}) > 1 or any(
        re.match(r"cu\d+-sm\d", extra) for base in bases for extra in named_metadata.extras_of(base.wheel.reader)
    )
    parts = [list(_part_outputs(platform, project, version, naming, with_variants)) for platform in platforms]
    offered = [
        (name, name.removeprefix(f"{project}-"), platform.marker)
        for platform, outputs in zip(platforms, parts, strict=True)
        for name in map(_project_of, outputs)
    ]
    required: dict[str, list[str]] = {}
    for platform in platforms:
        required.setdefault(platform.marker, []).extend(platform.required)
    metadata = named_metadata.common_metadata(platforms[0].origin.wheel.reader.metadata, version, required, offered)
    readers = [base.wheel.reader for base in bases]
    bases_are_ready = len({reader.read(f"{reader.dist_info}/METADATA") for reader in readers}) == 1 and all(
        named_metadata.offers_parts(reader, offered) and reader.name.version == version for reader in readers
    )
    outputs = []
    for platform, own_parts in zip(platforms, parts, strict=True):
        common = _common_output(platform, project, version, metadata, own_parts, side_by_side=bool(naming.folder))
        outputs += [replace(common, verbatim=True, copied={}, added={}) if bases_are_ready else common, *own_parts]
        if not platform.has_base:
            notes += _needed_without_gpu(platform)
    return outputs


def _release(sources: Sequence[Source]) -> tuple[str, str]:
    """The project and its version. Variants that differ in a local version, like 1.0+cu12, share the public one."""
    releases = {
        (canonicalize_name(each.name.distribution), Version(Version(each.name.version).public)) for each in sources
    }
    if len(releases) > 1:
        listing = ", ".join(sorted(f"{name} {version}" for name, version in releases))
        raise BadInputError(f"A named split is of one release, and these wheels are of {listing}.", "Split them apart.")
    ((project, public),) = releases
    versions = {source.name.version for source in sources}
    return project, versions.pop() if len(versions) == 1 else str(public)


def _payload(source: Source) -> dict[str, str]:
    """The members outside dist-info, by names in which the .data folder is the same for every wheel."""
    found = {}
    for member in source.members():
        top, slash, rest = member.partition("/")
        if top != source.wheel.reader.dist_info:
            found[f"*.data/{rest}" if slash and top.endswith(".data") else member] = member
    return found


def _platforms(sources: Sequence[Source], bases: Sequence[Source]) -> Iterator[_Platform]:
    def key(source: Source) -> tuple[object, ...]:
        name = source.name
        # No marker tells the two C libraries apart.
        musl = name.platform_tags[0].startswith("musl")
        return named_metadata.platform_marker(name), musl, name.python_tags, name.abi_tags

    # A base with no GPU wheel beside it, as for macOS, still needs the release's METADATA.
    for wanted in sorted(set(map(key, [*sources, *bases]))):
        variants = [source for source in sources if key(source) == wanted]
        given = [base for base in bases if key(base) == wanted]
        if len(given) > 1:
            raise BadInputError(
                f"{given[0].path} and {given[1].path} are bases for the same platform and Python.",
                "Give one --base for each.",
            )
        if bases and not given:
            raise BadInputError(f"No --base has the platform and Python of {variants[0].name}.", "Give one for each.")
        yield _with_base(variants, given[0]) if given else _without_base(variants)


def _with_base(variants: list[Source], base: Source) -> _Platform:
    own = _payload(base)
    for variant in variants:
        for name, member in _payload(variant).items():
            if name in own and variant.wheel.members[member].sha256 != base.wheel.members[own[name]].sha256:
                raise BadInputError(
                    f"{member} is in both {variant.name} and the base {base.name}, and they differ.",
                    "Pass --layout drop-in, which needs no CPU build; or build the GPU code into files of its own.",
                )
        if not any(member in variant.editable for name, member in _payload(variant).items() if name not in own):
            raise BadInputError(
                f"The base {base.name} already holds the GPU code of {variant.name}, so the parts would have none.",
                "Give a build without GPU code as --base, or leave --base out.",
            )
    required = named_metadata.requirements_of(base.wheel.reader)
    return _Platform(variants=variants, origin=base, has_base=True, shared=set(own), required=required)


def _without_base(variants: list[Source]) -> _Platform:
    def host_members(source: Source) -> set[tuple[str, bytes]]:
        scanned = ((name, source.wheel.members[member]) for name, member in _payload(source).items())
        return {(name, each.sha256) for name, each in scanned if not (each.library or each.other_gpu_code)}

    shared = {name for name, _ in set.intersection(*map(host_members, variants))}
    wishes = [named_metadata.requirements_of(variant.wheel.reader) for variant in variants]
    required = [
        text for texts in wishes for text in texts if named_metadata.is_optional(text) or all(text in w for w in wishes)
    ]
    return _Platform(variants=variants, origin=variants[0], has_base=False, shared=shared, required=required)


def _renamed(source: Source, name: WheelName, names: set[str], *, for_part: bool) -> tuple[str, dict[str, str]]:
    """The dist-info folder of the wheel `name`, and the source's members by their names in it."""
    stem, old = f"{name.distribution}-{name.version}", f"{source.wheel.reader.dist_info}/"
    copied = {
        key.replace("*.data/", f"{stem}.data/", 1): member for key, member in _payload(source).items() if key in names
    }
    for member in source.members():
        file = member.removeprefix(old)
        if member.startswith(old) and (not for_part or file.upper().startswith(_KEPT_IN_PARTS)):
            copied[f"{stem}.dist-info/{file}"] = member
    return f"{stem}.dist-info", copied


def _binaries(source: Source, members: list[str]) -> list[str]:
    return [member for member in members if source.wheel.members[member].is_binary]


def _project_of(part: Output) -> str:
    return canonicalize_name(WheelName.parse(part.path.name).distribution)


def _part_outputs(
    platform: _Platform, project: str, version: str, given: PartNaming, with_variants: bool
) -> Iterator[Output]:
    common = [member for name, member in _payload(platform.origin).items() if name in platform.shared]
    for source in platform.variants:
        reader = source.wheel.reader
        own = set(_payload(source)) - platform.shared
        required = [
            text
            for text in named_metadata.requirements_of(reader)
            if text not in platform.required and not named_metadata.is_optional(text)
        ]
        naming = replace(given, variant=f"cu{source.cuda_major}") if with_variants and not given.variant else given
        for wanted in source.gpu_sets:
            part = f"{project}-{naming.extra(wanted)}"
            name = replace(source.name, distribution=part.replace("-", "_"), version=version)
            dist_info, copied = _renamed(source, name, own, for_part=True)
            support = source.support(wanted)
            summary = f"The GPU code of {project} for compute capability {' and '.join(support.architectures)}"
            manifest = Manifest(
                role="part",
                source=str(source.name),
                source_sha256=source.sha256,
                gpu=support,
                elsewhere=tuple(sorted(_binaries(platform.origin, common))),
            )
            added = {
                "METADATA": named_metadata.part_metadata(reader.metadata, part, version, summary, required),
                "WHEEL": header_file(fields_without(reader.wheel_metadata)),
                MANIFEST: manifest.encode(),
            }
            yield Output(
                path=Path(str(name)),
                role="part",
                source=source,
                dist_info=dist_info,
                wanted=wanted,
                support=support,
                copied=_placed(copied, naming, wanted),
                added={f"{dist_info}/{file}": content for file, content in added.items()},
            )


def _placed(copied: dict[str, str], naming: PartNaming, wanted: GpuSet) -> dict[str, str]:
    placed: dict[str, str] = {}
    for name, member in copied.items():
        place = naming.place(name, wanted)
        if placed.setdefault(place, member) != member:
            raise BadInputError(f"{placed[place]} and {member} would both move to {place}.", "Rename one of them.")
    return placed


def _common_output(
    platform: _Platform, project: str, version: str, metadata: bytes, parts: list[Output], *, side_by_side: bool
) -> Output:
    origin = platform.origin
    name = replace(origin.name, version=version)
    dist_info, copied = _renamed(origin, name, platform.shared, for_part=False)
    manifest = Manifest(
        role="common",
        source=str(origin.name),
        source_sha256=origin.sha256,
        parts=tuple(
            Part(
                name=_project_of(part),
                extra=_project_of(part).removeprefix(f"{project}-"),
                gpu=part.support,
                side_by_side=side_by_side,
            )
            for part in parts
            if part.support
        ),
        elsewhere=tuple(sorted({each for part in parts for each in _binaries(part.source, [*part.copied.values()])})),
    )
    added = {f"{dist_info}/METADATA": metadata, f"{dist_info}/{MANIFEST}": manifest.encode()}
    return Output(path=Path(str(name)), role="common", source=origin, dist_info=dist_info, copied=copied, added=added)


def _needed_without_gpu(platform: _Platform) -> Iterator[str]:
    """A library counts as needed if it is a Python module, or if the common wheel's code names it.

    So does Python code that the variants do not share.
    """
    wheel, payload = platform.origin.wheel, _payload(platform.origin)
    common = [member for name, member in payload.items() if name in platform.shared]
    linked = {needed.lower() for member in common for needed in wheel.members[member].needed}
    moved = [member for name, member in payload.items() if name not in platform.shared]
    names = {member: posixpath.basename(member) for member in _binaries(platform.origin, moved)}
    needed = {member for member, name in names.items() if name.lower() in linked or wheel.members[member].is_module}
    needed |= {member for member in moved if member.endswith(".py")}
    for script in (member for member in common if member.endswith(".py")):
        text = wheel.reader.read(script)
        needed |= {member for member, name in names.items() if name.encode() in text}
    if needed:
        yield (
            f"The common wheel of {platform.origin.name} lacks {', '.join(sorted(needed))}, which the package seems to "
            "need even without a GPU: it will work only with a part installed. For a common wheel that works alone, "
            "give a CPU build as --base, or use the drop-in layout."
        )
