"""Making a bundle: every wheel that a machine with no network needs, a lock file and an installer."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelyard.deploy.bundle.earlier import Earlier, made_with
from wheelyard.deploy.bundle.folder import WHEELS, require_replaceable, write_lock
from wheelyard.deploy.bundle.gpu import Splitting, add_wheel
from wheelyard.deploy.bundle.record import Entry, describe_wheel, write_installer
from wheelyard.deploy.bundle.warnings import gpu_code_elsewhere, shared_files
from wheelyard.errors import suggest
from wheelyard.files import explaining_write_errors, sha256_of
from wheelyard.index.client import Index
from wheelyard.index.entries import GpuFacts
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress, timed_step
from wheelyard.resolver.catalogue import Catalogue, Offer, Sdists, connections
from wheelyard.resolver.choose import Choice, choices_of, open_private_index
from wheelyard.resolver.request import Request
from wheelyard.resolver.selection import select
from wheelyard.staged_folder import staged_folder

# From an sdist, an empty folder to work in and the private index, to the wheel for the machine.
BuildSdist = Callable[[Path, Path, Index | None], Path]


@dataclass(frozen=True, kw_only=True)
class BundledWheel:
    path: Path
    size: int
    # The bytes that splitting took off.
    saved: int = 0


@dataclass(frozen=True, kw_only=True)
class Bundle:
    folder: Path
    wheels: tuple[BundledWheel, ...]
    # One for each project that the private index supplies.
    choices: tuple[Choice, ...]
    # What the user should know: GPU code that will not run, wheels left whole, versions held back.
    notes: tuple[str, ...]
    # Of an update: the names of the wheels that it takes from the old bundle. `wheels` has the others.
    unchanged: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Order:
    """The bundle that is wanted."""

    request: Request
    folder: Path
    machine: Machine
    index: str | Path | None
    splitting: Splitting | None
    excluded: Collection[str]
    # The projects whose sdists may be built.
    buildable: Collection[str]
    earlier: Earlier | None


def write_bundle(order: Order, build: BuildSdist, progress: Progress) -> Bundle:
    request, folder, machine, notes = order.request, order.folder, order.machine, order.request.notes
    notes += [f"The machine's GPUs are not known. {machine.gpu_problem}"] if machine.gpu_problem else []
    with (
        staged_folder(folder, progress, "bundle", whole=[WHEELS], check=require_replaceable) as new,
        tempfile.TemporaryDirectory(dir=new) as scratch,
        connections(progress) as (pool, downloads),
    ):
        (new / WHEELS).mkdir()
        with timed_step(progress, "bundle", "resolve", []):
            private = open_private_index(order.index, machine, request.requirements, downloads) if order.index else None
            sdists = Sdists(
                projects=order.buildable, build=lambda sdist: build(sdist, Path(tempfile.mkdtemp(dir=scratch)), private)
            )
            selection = select(request, machine, private, pool, downloads, sdists=sdists, excluded=order.excluded)
            offers = selection.offers
            notes += _unused_exclusions(order, offers)
        with timed_step(progress, "bundle", "download", []):
            fetched = selection.catalogue.download(offers)
        with timed_step(progress, "bundle", "write", []), explaining_write_errors(folder):
            added = [_add(order, selection.catalogue, each, fetched[each], new / WHEELS, progress) for each in offers]
            notes += order.splitting.warnings() if order.splitting else ()
            notes += shared_files(offer.built or fetched[offer] for offer in offers)
            entries = [entry for entry, _ in added]
            write_lock(new, machine, entries)
            more = {"base": order.earlier.base} if order.earlier else {}
            asked = list(map(str, request.requirements))
            write_installer(new, machine, asked, entries, made_with=made_with(machine, order.splitting), **more)
    return Bundle(
        folder=folder,
        wheels=tuple(replace(wheel, path=folder / WHEELS / wheel.path.name) for _, wheel in added if wheel),
        choices=choices_of({offer.project: offer.release for offer in offers if offer.release}),
        notes=tuple(dict.fromkeys(notes)),
        unchanged=tuple(entry["filename"] for entry, wheel in added if not wheel),
    )


def _add(
    order: Order, catalogue: Catalogue, offer: Offer, fetched: Path, folder: Path, progress: Progress
) -> tuple[Entry, BundledWheel | None]:
    """The wheel is None, and not in `folder`, if the earlier bundle has it."""
    machine, earlier, notes = order.machine, order.earlier, order.request.notes
    # Its download was checked against the index's hash.
    source = {"filename": offer.file.filename, "sha256": (offer.file.sha256 or sha256_of(fetched)).lower()}
    if earlier and (entry := earlier.made_from(source, made_with(machine, order.splitting))):
        return entry, None
    wheel = offer.built or fetched
    known = None if offer.built else offer.file.facts
    path, facts = add_wheel(wheel, known, folder, machine, splitting=order.splitting, notes=notes, progress=progress)
    if offer.built:
        notes.append(f"{wheel.name} was built from {offer.file.filename}, and has not been run.")
    if facts.parts and machine.capabilities() and not offer.release:
        notes.append(f"{offer.project} has GPU parts, and they are chosen only from what --index names.")
    elif machine.capabilities() and facts == GpuFacts():
        notes += filter(None, [gpu_code_elsewhere(catalogue, offer)])
    entry = describe_wheel(path, facts) | {"source": source}
    if earlier and earlier.has(entry):
        path.unlink()
        return entry, None
    saved = 0 if offer.file.wheel and offer.file.wheel.variant else wheel.stat().st_size - entry["size"]
    return entry, BundledWheel(path=path, size=entry["size"], saved=saved)


def _unused_exclusions(order: Order, offers: Iterable[Offer]) -> Iterator[str]:
    required: set[str] = {canonicalize_name(each.name) for offer in offers for each in offer.requires}
    listed = {name for file in order.request.files for name in file.names}
    for name in sorted(set(order.excluded) - required - listed):
        yield f"Nothing requires {name}, so --exclude leaves nothing out. {suggest(name, sorted(required | listed))}"
