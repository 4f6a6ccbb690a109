"""The wheels that a request comes to on one machine. `bundle` and `install` both choose here."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from wheelyard.errors import CheckFailedError
from wheelyard.gpu.manifest import read_manifest
from wheelyard.index.client import Index
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress
from wheelyard.resolver.catalogue import Catalogue, Offer, Sdists
from wheelyard.resolver.listed import Locked
from wheelyard.resolver.request import Request
from wheelyard.resolver.resolve import resolve
from wheelyard.wheel import WheelReader

_MOST_SHOWN = 8


@dataclass(frozen=True)
class Selection:
    catalogue: Catalogue
    offers: list[Offer]


def select(
    request: Request,
    machine: Machine,
    private: Index | None,
    pool: Executor,
    progress: Progress,
    *,
    sdists: Sdists,
    excluded: Collection[str] = (),
) -> Selection:
    """`request.notes` gains what the user should know."""
    request.place_trees(private)
    catalogue = Catalogue(
        machine,
        private,
        request.public_indexes(progress),
        request.requirements,
        pool,
        locked=request.locked,
        sdists=sdists,
        prereleases=any(each.options.prereleases for each in request.files),
        progress=progress,
    )
    offers = resolve(catalogue, request.requirements, request.constraints, request.notes, excluded=excluded)
    for offer in offers:
        if (locked := request.locked.get(offer.project)) and not locked.admits(offer.file, offer.index):
            request.notes.append(_split_of_locked(offer, locked))
    if closed := " and ".join(each.closed for each in request.files if each.closed):
        _require_whole(closed, request, catalogue, {offer.project: offer for offer in offers}, excluded)
    if closed or any(each.with_dependencies for each in request.locked.values()):
        request.notes += _not_locked(request, offers)
    return Selection(catalogue, offers)


def _split_of_locked(offer: Offer, locked: Locked) -> str:
    """A lock cannot have a drop-in split's hash: an index's root does not list those."""
    with WheelReader(offer.index.download(offer.file)) as reader:
        manifest = read_manifest(reader)
    if not manifest or ("sha256", manifest.source_sha256) not in locked.hashes:
        raise CheckFailedError(
            f"{offer.file.filename} in {offer.index.location} is no file that {locked.source} locks, "
            "and is not split from one.",
            "Split the locked wheel and publish that, or lock again.",
        )
    return (
        f"{offer.file.filename} has no hash in {locked.source}. It is taken because it says that it was split from "
        f"the locked {manifest.source}, and the private index is trusted for that."
    )


def _require_whole(
    source: str, request: Request, catalogue: Catalogue, offers: Mapping[str, Offer], excluded: Collection[str]
) -> None:
    """A file that was locked on one platform may lack what another needs."""
    asked = list(filter(catalogue.applies, request.requirements))
    known = {*request.locked, *excluded, *(canonicalize_name(each.name) for each in asked)}
    waiting = [(canonicalize_name(each.name), extra) for each in asked for extra in ("", *each.extras)]
    seen, lacking = set(waiting), dict[str, str]()
    while waiting:
        project, extra = waiting.pop()
        if project not in offers or project not in request.locked:
            continue
        for each in (each for each in offers[project].requires if catalogue.applies(each, extra)):
            if (name := canonicalize_name(each.name)) not in known:
                lacking[name] = f"  {name}, which {project} {offers[project].version} needs"
            more = {(name, other) for other in ("", *each.extras)} - seen
            seen |= more
            waiting += more
    if lacking:
        raise CheckFailedError(
            "\n".join([f"{source} does not lock all that the machine needs. It lacks:", *sorted(lacking.values())]),
            "Lock again for that machine, as `uv pip compile --universal` does; or name those beside -r, "
            "to take them unlocked; or bundle with --exclude.",
        )


def _not_locked(request: Request, offers: Collection[Offer]) -> Iterator[str]:
    locked = {project for project, each in request.locked.items() if each.hashes}
    if names := [offer.file.filename for offer in offers if offer.project not in locked]:
        more = f" and {len(names) - _MOST_SHOWN} more" if names[_MOST_SHOWN:] else ""
        yield f"No hash is locked for {', '.join(names[:_MOST_SHOWN])}{more}, so the index is trusted for that."
