"""Making a bundle: every wheel that a machine with no network needs, a lock file and an installer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import InvalidName, canonicalize_name

from wheelyard.deploy.bundle.folder import WHEELS, require_replaceable, write_lock
from wheelyard.deploy.bundle.gpu import Splitting, add_wheel
from wheelyard.deploy.bundle.record import write_installer
from wheelyard.deploy.bundle.warnings import gpu_code_elsewhere, shared_files
from wheelyard.deploy.probe.describe import describe_machine
from wheelyard.errors import BadInputError, suggest
from wheelyard.files import explaining_write_errors
from wheelyard.index.entries import GpuFacts
from wheelyard.progress import Progress, timed_step
from wheelyard.resolver.catalogue import Catalogue, Offer, connections
from wheelyard.resolver.choose import Choice, choices_of, open_private_index
from wheelyard.resolver.configured import configured_constraints, configured_indexes
from wheelyard.resolver.requirements import parse_requirements
from wheelyard.resolver.resolve import resolve
from wheelyard.staged_folder import staged_folder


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


def bundle_packages(
    requirements: Iterable[str],
    output: str | Path,
    *,
    index: str | Path | None = None,
    profile: str | Path | None = None,
    target: str | None = None,
    python_version: str | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    split: bool = False,
    shrink: bool = False,
    modify_licensed: bool = False,
    exclude: Iterable[str] = (),
    progress: Progress | None = None,
) -> Bundle:
    """Write a bundle into the folder `output`, which is new, empty or an earlier bundle: all of it, or nothing.

    It is for the machine that `profile` or the four arguments after it describe; by default, this one. A project that
    `index` has comes from there alone, and others from the user's configured indexes. With `split`, fat wheels are
    pruned for the machine's GPUs; `shrink` and `modify_licensed` are those of `split_wheels`, and imply it. The
    projects in `exclude` are left out, with what only they need.
    """
    progress, wanted, folder = progress or Progress(), parse_requirements(requirements), Path(output).resolve()
    machine = describe_machine(profile=profile, target=target, python_version=python_version, gpu=gpu, driver=driver)
    splitting = (
        Splitting(shrink=shrink, modify_licensed=modify_licensed) if split or shrink or modify_licensed else None
    )
    excluded = _excluded_names(exclude, wanted)
    if splitting and not machine.capabilities():
        raise BadInputError(
            f"--split prunes for the machine's GPUs. {machine.gpu_problem or 'It has none.'}",
            "Name them with --gpu, like --gpu 8.6; or leave out --split.",
        )
    notes = [f"The machine's GPUs are not known. {machine.gpu_problem}"] if machine.gpu_problem else []
    with staged_folder(folder, progress, "bundle", whole=[WHEELS], check=require_replaceable) as new:
        (new / WHEELS).mkdir()
        with connections(progress) as (pool, downloads):
            with timed_step(progress, "bundle", "resolve", []):
                private = open_private_index(index, machine, wanted, downloads) if index else None
                public = configured_indexes(downloads, expected=[each.name for each in wanted])
                catalogue = Catalogue(machine, private, public, wanted, pool)
                offers = resolve(catalogue, wanted, configured_constraints(), notes, excluded=excluded)
                notes += _unused_exclusions(excluded, offers)
            with timed_step(progress, "bundle", "download", []):
                fetched = catalogue.download(offers)
            with timed_step(progress, "bundle", "write", []), explaining_write_errors(folder):
                facts, wheels = {}, []
                for offer in offers:
                    source = fetched[offer]
                    path, facts[path] = add_wheel(
                        source,
                        offer.file.facts,
                        new / WHEELS,
                        machine,
                        splitting=splitting,
                        notes=notes,
                        progress=progress,
                    )
                    if facts[path].parts and machine.capabilities() and not offer.release:
                        notes.append(
                            f"{offer.project} has GPU parts, and they are chosen only from what --index names."
                        )
                    elif machine.capabilities() and facts[path] == GpuFacts():
                        notes += filter(None, [gpu_code_elsewhere(catalogue, offer)])
                    size = path.stat().st_size
                    wheels.append(
                        BundledWheel(
                            path=folder / WHEELS / path.name,
                            size=size,
                            saved=0 if offer.file.wheel and offer.file.wheel.variant else source.stat().st_size - size,
                        )
                    )
                notes += (*(splitting.warnings() if splitting else ()), *shared_files(facts))
                write_lock(new, machine, facts)
                write_installer(new, machine, list(map(str, wanted)), facts)
    choices = choices_of({offer.project: offer.release for offer in offers if offer.release})
    return Bundle(folder=folder, wheels=tuple(wheels), choices=choices, notes=tuple(dict.fromkeys(notes)))


def _excluded_names(exclude: Iterable[str], wanted: Iterable[Requirement]) -> set[str]:
    names: set[str] = set()
    for word in (word for text in ([exclude] if isinstance(exclude, str) else exclude) for word in text.split(",")):
        try:
            names.add(canonicalize_name(word.strip(), validate=True))
        except InvalidName as error:
            raise BadInputError(
                f"--exclude takes a project's name, and {word!r} is none.", "Give no version."
            ) from error
    for each in (each for each in wanted if canonicalize_name(each.name) in names):
        raise BadInputError(f"{each.name} is both asked for and excluded.", "Drop one of the two.")
    return names


def _unused_exclusions(excluded: set[str], offers: Iterable[Offer]) -> Iterator[str]:
    required = {canonicalize_name(each.name) for offer in offers for each in offer.requires}
    for name in sorted(excluded - required):
        yield f"Nothing requires {name}, so --exclude leaves nothing out. {suggest(name, sorted(required))}"
