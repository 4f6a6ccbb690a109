"""All that the user asks for, on the command line and in files, as it bears on one machine."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.client import Index, PageOfLinks, Proof
from wheelyard.index.client.connection import Connection
from wheelyard.index.client.transport import local_path
from wheelyard.index.client.urls import is_url
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress
from wheelyard.resolver.configured import ConfiguredIndexes, configured_constraints, configured_indexes, connection_for
from wheelyard.resolver.listed import IndexOptions, Listed, Locked
from wheelyard.resolver.lock_files import is_lock_file, read_lock_file
from wheelyard.resolver.requirements_file import read_requirements_file, text_at


@dataclass(kw_only=True)
class Request:
    requirements: list[Requirement]
    # Those of the files, and the user's configured ones.
    constraints: list[Requirement]
    locked: dict[str, Locked] = field(default_factory=dict)
    files: list[Listed] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_plain(self) -> bool:
        """Whether its requirements and constraints say all."""
        return not self.locked and all(each.options == IndexOptions() for each in self.files)

    def place_trees(self, private: Index | None) -> None:
        """What a lock takes from a folder or a repository must come from the private index."""
        for each in (each for file in self.files for each in file.own):
            if private and private.files(each.name):
                self.requirements.append(each)
            else:
                source = self.locked.pop(each.name).source
                self.notes.append(f"{each.name}, the project of {source} itself, is left out: --index lacks its wheel.")
        for project, locked in self.locked.items():
            if locked.tree and not (private and private.files(project)):
                raise CheckFailedError(
                    f"{locked.source} takes {project} from {locked.tree}, which is a source tree.",
                    f"Build its wheel and put that in --index, or bundle with --exclude {project}.",
                )

    def public_indexes(self, progress: Progress) -> ConfiguredIndexes:
        """The user's configured ones, as the files' options change them."""
        expected = [each.name for each in self.requirements]
        indexes = configured_indexes(progress, expected=expected)
        for options in (each.options for each in self.files):
            indexes = _with_options(indexes, options, expected, progress)
        return indexes


def read_request(
    typed: Iterable[Requirement], places: Iterable[str | Path], machine: Machine, excluded: Collection[str] = ()
) -> Request:
    def applies(each: Requirement) -> bool:
        return not each.marker or each.marker.evaluate(dict(machine.markers))

    request = Request(requirements=list(typed), constraints=configured_constraints())
    for place in map(str, places):
        text = text_at(place, connection_for)
        if is_lock_file(text):
            listed = read_lock_file(place, text, machine, excluded)
        else:
            listed = read_requirements_file(place, connection_for, text=text)
        request.files.append(listed)
        request.requirements += (each for each in listed.requirements if canonicalize_name(each.name) not in excluded)
        request.constraints += listed.constraints
        request.notes += listed.notes
        for each, locked in (pair for pair in listed.locked if applies(pair[0])):
            project = canonicalize_name(each.name)
            request.locked[project] = _both(project, request.locked.get(project), locked)
    if not request.requirements and not any(each.own for each in request.files):
        raise BadInputError("The files that -r names hold no requirement for the machine.", "Check their names.")
    request.constraints = list(filter(applies, request.constraints))
    return request


def _both(project: str, first: Locked | None, second: Locked) -> Locked:
    if not first:
        return second
    hashes = first.hashes & second.hashes if first.hashes and second.hashes else first.hashes | second.hashes
    if first.hashes and not hashes:
        raise BadInputError(
            f"{project} is locked to different files: {first.specifier} in {first.source}, "
            f"and {second.specifier} in {second.source}.",
            "Lock both together.",
        )
    return replace(first, hashes=hashes, files=first.files or second.files)


def _with_options(
    indexes: ConfiguredIndexes, options: IndexOptions, expected: Sequence[str], progress: Progress
) -> ConfiguredIndexes:
    def connection(place: str) -> Connection:
        own = connection_for(place)
        return replace(own, trusted_hosts=(*own.trusted_hosts, *options.trusted_hosts))

    def simple(place: str) -> Index:
        return Index(
            place, exact=True, proof=Proof.NONE, expected=expected, connection=connection(place), progress=progress
        )

    def listing(place: str) -> Index:
        path = local_path(place) or Path(place)
        if is_url(place) or path.is_file():
            url = place if is_url(place) else path.as_uri()
            return PageOfLinks(url, connection=connection(url), progress=progress)
        return simple(place)

    links, extra = (*indexes.links, *map(listing, options.links)), tuple(map(simple, options.extra))
    if options.no_index:
        return ConfiguredIndexes(links=links)
    # Indexes that hide others stay ahead, so that a file does not send a private name to a public index.
    merged = (simple(options.default),) if options.default else indexes.merged
    return replace(indexes, merged=(*extra, *merged), links=links)
