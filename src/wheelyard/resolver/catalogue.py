"""Which wheels of a project a machine could get, and from where."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.errors import CheckFailedError
from wheelyard.index.client import Index, IndexFile
from wheelyard.index.client.file import file_of
from wheelyard.index.client.rate import Stoppable
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress
from wheelyard.resolver.choose import YANKED, Chooser, Release
from wheelyard.resolver.configured import ConfiguredIndexes
from wheelyard.resolver.installable import installable, python_refusal
from wheelyard.resolver.listed import Locked
from wheelyard.resolver.locked_files import LockedFiles
from wheelyard.resolver.requirements import is_pinned
from wheelyard.wheel import WheelReader

_PART_NAME = re.compile(r".+-sm\d+")
_MOST_LISTED = 6
_CONNECTIONS = 6
ALL = "all"


@dataclass(frozen=True, kw_only=True)
class Sdists:
    """The projects whose sdist stands in where no wheel fits, or `ALL`; and how one becomes a wheel."""

    projects: Collection[str]
    build: Callable[[Path], Path]


@dataclass(frozen=True, kw_only=True)
class Offer:
    """The best wheel of one version."""

    project: str
    file: IndexFile
    index: Index = field(compare=False)
    requires: tuple[Requirement, ...] = field(compare=False)
    extras: frozenset[str] = field(compare=False)
    # None for what is not from the private index.
    release: Release | None = field(compare=False)
    # The wheel that was built, where `file` is an sdist.
    built: Path | None = field(default=None, compare=False)

    @property
    def version(self) -> Version:
        return self.file.version


@contextmanager
def connections(progress: Progress) -> Iterator[tuple[Executor, Progress]]:
    """After a failure or Ctrl-C, each download ends at its next chunk, and the next run resumes it."""
    pool, downloads = ThreadPoolExecutor(_CONNECTIONS), Stoppable(progress)
    try:
        yield pool, downloads
    finally:
        downloads.stopped.set()
        pool.shutdown(cancel_futures=True)


class Catalogue:
    def __init__(
        self,
        machine: Machine,
        private: Index | None,
        public: ConfiguredIndexes,
        wanted: Sequence[Requirement],
        pool: Executor,
        *,
        locked: Mapping[str, Locked] | None = None,
        sdists: Sdists | None = None,
        prereleases: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.locked, self._sdists, self._prereleases = locked or {}, sdists, prereleases
        self._locked_files = LockedFiles(public, progress or Progress())
        self.machine, self._private, self._public, self._pool = machine, private, public, pool
        # A part that is asked for by its own name is as good as its extra.
        as_extras = [
            Requirement(f"{owner}[{name.removeprefix(f'{owner}-')}]")
            for name in (canonicalize_name(each.name) for each in wanted)
            if (owner := self._owner_of_part(name))
        ]
        self.chooser = Chooser(private, machine, [*wanted, *as_extras], locked) if private else None
        # Projects that come from one wheel's URL alone. Set each before it is asked for.
        self.by_url: dict[str, Index] = {}
        self._listings: dict[str, Future[dict[IndexFile, Index]]] = {}
        self._wheels: dict[str, dict[Version, list[IndexFile]]] = {}
        self._offers: dict[IndexFile, Offer | None] = {}
        self._refused: dict[tuple[str, Version], str] = {}

    def applies(self, requirement: Requirement, extra: str = "") -> bool:
        return not requirement.marker or requirement.marker.evaluate({**self.machine.markers, "extra": extra})

    def download(self, offers: Iterable[Offer]) -> dict[Offer, Path]:
        fetches = {self._pool.submit(offer.index.download, offer.file): offer for offer in offers}
        return {fetches[each]: each.result() for each in as_completed(fetches)}

    def is_private(self, project: str) -> bool:
        """Also for a private project's part that was never published: no other index may fill that gap."""
        return bool(self._private and (self._private.files(project) or self._owner_of_part(project)))

    def look_ahead(self, projects: Iterable[str]) -> None:
        for project in projects:
            if project not in self._listings:
                self._listings[project] = self._pool.submit(self._list, project)

    def versions(self, project: str, specifier: SpecifierSet) -> list[Version]:
        """Newest first, for any platform."""
        present = {file.version for file in self._files(project) if not file.yanked}
        return sorted(specifier.filter(present), reverse=True)

    def offers(self, project: str, specifier: SpecifierSet, exactly: Version | None = None) -> Iterator[Offer]:
        """Newest first. Pre-releases and yanked files are taken as pip takes them."""
        pinned = exactly or is_pinned(specifier)
        usable = {
            version: wheel
            for version, wheels in self._installable(project).items()
            if (wheel := min(wheels, key=lambda file: file.yanked)) and (pinned or not wheel.yanked)
            if exactly in (None, version)
        }
        allowed = specifier.filter(usable, prereleases=True if exactly or self._prereleases else None)
        for version in sorted(allowed, key=lambda each: (not usable[each].yanked, each), reverse=True):
            if usable[version] not in self._offers:
                self._offers[usable[version]] = self._examine(project, usable[version])
            offer = self._offers[usable[version]]
            if offer and not pinned and offer.release and offer.release.yanked:
                yanked = ", ".join(file.filename for file in offer.release.files if file.yanked)
                self._refused[project, version] = f"it takes {yanked}: {YANKED}"
            elif offer:
                yield offer

    def why_not(self, project: str, version: Version) -> str | None:
        """None if nothing is known against that version by itself."""
        files = [file for file in self._files(project) if file.version == version]
        wheels = [file for file in files if file.wheel]
        if fitting := self._installable(project).get(version):
            return YANKED if all(file.yanked for file in fitting) else self._refused.get((project, version))
        if (locked := self.locked.get(project)) and (fitting := self._fitting(project, files)):
            return f"no hash in {locked.source} is that of {_shortened([file.filename for file in fitting])}"
        if not wheels:
            return "it has only an sdist"
        if refusal := python_refusal(wheels[0].requires_python, self.machine):
            return refusal
        tags = {tag for file in wheels if file.wheel for tag in file.wheel.tags}
        platforms = {tag.rpartition("-")[2] for tag in self.machine.tags}
        if pythons := sorted({tag.interpreter for tag in tags if tag.platform in platforms}):
            return f"its wheels for this platform are for {', '.join(pythons)}"
        others = sorted({tag.platform for tag in tags})
        of_this_system = [other for other in others if other[:3] in {platform[:3] for platform in platforms}]
        return f"its wheels {'for this OS ' if of_this_system else ''}are for {_shortened(of_this_system or others)}"

    def why_none(self, project: str, specifier: SpecifierSet) -> list[str]:
        """What exists, for a requirement that has no offer."""
        private = self._private if self.is_private(project) else None
        present = sorted({file.version for file in self._files(project)}, reverse=True)
        if not present:
            places = [private.location] if private else [each.location for each in [self._private] if each]
            places += [] if private else self._public.locations
            return [f"It is not in {', '.join(places) or 'any index: none is configured'}."]
        lines = [f"It comes from {private.location} alone."] if private else []
        if not (matching := list(specifier.filter(present))):
            return [*lines, f"Its versions are {_shortened(list(map(str, present)))}."]
        lines += (f"{version}: {self.why_not(project, version)}" for version in matching[:_MOST_LISTED])
        return lines + ([f"and {older} older versions"] if (older := len(matching[_MOST_LISTED:])) else [])

    def mend_for(self, project: str, specifier: SpecifierSet) -> str:
        """For a requirement that has no offer."""
        files = [file for file in self._files(project) if specifier.contains(file.version, prereleases=True)]
        if project in self.locked and self._fitting(project, files):
            return f"If the index's files of {project} are the right ones, lock again against that index."
        mend = f"Build a wheel of {project} for it and put that in --index, or change the requirement."
        if self._sdists and not self._may_build(project) and any(not file.wheel for file in files):
            return f"Pass --build {project} to build its sdist, which runs its code here. Or: {mend}"
        return mend

    def _owner_of_part(self, name: str) -> str | None:
        if not self._private or not _PART_NAME.fullmatch(name):
            return None
        starts = [name[: dash.start()] for dash in re.finditer("-", name)]
        return next((start for start in reversed(starts) if self._private.files(start)), None)

    def _list(self, project: str) -> dict[IndexFile, Index]:
        if index := self.by_url.get(project):
            return dict.fromkeys(index.files(project), index)
        if self._private and self.is_private(project):
            return dict.fromkeys(self._private.files(project), self._private)
        if not (locked := self.locked.get(project)) or not locked.files:
            return self._public.files(project)
        files = self._locked_files.files(locked)
        # There is no choice to make, so the download starts at once, beside the others.
        for file in self._fitting(project, files)[:1]:
            files[file].download(file)
        return files

    def _files(self, project: str) -> dict[IndexFile, Index]:
        self.look_ahead([project])
        return self._listings[project].result()

    def _may_build(self, project: str) -> bool:
        return bool(self._sdists and (ALL in self._sdists.projects or project in self._sdists.projects))

    def _fitting(self, project: str, files: Collection[IndexFile]) -> list[IndexFile]:
        """The wheels, and then the sdists that may be built."""
        sdists = [file for file in files if not file.wheel] if self._may_build(project) else []
        wheels = installable(files, self.machine, with_splits=self.is_private(project))
        return wheels + [file for file in sdists if not python_refusal(file.requires_python, self.machine)]

    def _installable(self, project: str) -> dict[Version, list[IndexFile]]:
        if project not in self._wheels:
            files = self._files(project)
            found: dict[Version, list[IndexFile]] = {}
            for file in self._fitting(project, files):
                has_wheel = any(each.wheel for each in found.get(file.version, ()))
                if (file.wheel or not has_wheel) and self._keeps_to_lock(file, files[file]):
                    found.setdefault(file.version, []).append(file)
            self._wheels[project] = found
        return self._wheels[project]

    def _keeps_to_lock(self, file: IndexFile, index: Index) -> bool:
        if not (locked := self.locked.get(file.project)):
            return True
        return locked.admits(file, index) or (index is self._private and locked.may_be_split_into(file, index))

    def _build(self, sdist: IndexFile, index: Index) -> tuple[Path, bytes]:
        """The wheel and its metadata."""
        assert self._sdists
        path = self._sdists.build(index.download(sdist))
        made = file_of(sdist.project, path.name, path.as_uri())
        if not made or made.version != sdist.version or not installable([made], self.machine):
            raise CheckFailedError(
                f"{sdist.filename} was built into {path.name}, which is not its wheel for {self.machine.tags[0]}.",
                "Build it with `wheelyard build`, and put the wheel in --index.",
            )
        with WheelReader(path) as reader:
            return path, reader.read(f"{reader.dist_info}/METADATA")

    def _examine(self, project: str, wheel: IndexFile) -> Offer | None:
        key, index = (project, wheel.version), self._files(project)[wheel]
        release = self.chooser.release(*key) if self.chooser and index is self._private and wheel.wheel else None
        if release and not release.wheel:
            self._refused[key] = "".join(f"\n  {name}: {why}" for name, why in release.passed_over).lstrip(" ")
            return None
        wheel = (release and release.wheel) or wheel
        built, metadata = (None, index.metadata(wheel)) if wheel.wheel else self._build(wheel, index)
        fields, _unparsed = parse_email(metadata)
        if refusal := python_refusal(fields.get("requires_python"), self.machine):
            self._refused[key] = refusal
            return None
        try:
            requires = tuple(map(Requirement, fields.get("requires_dist", ())))
        except InvalidRequirement as error:
            self._refused[key] = f"it has an invalid requirement ({str(error).splitlines()[0]})"
            return None
        if "name" not in fields or canonicalize_name(fields["name"]) != project:
            raise CheckFailedError(f"The METADATA of {wheel.filename} in {index.location} is not {project}'s.")
        extras = frozenset(map(canonicalize_name, fields.get("provides_extra", ())))
        return Offer(
            project=project, file=wheel, index=index, requires=requires, extras=extras, release=release, built=built
        )


def _shortened(words: Sequence[str]) -> str:
    more = len(words[_MOST_LISTED:])
    return ", ".join(words[:_MOST_LISTED]) + (f" and {more} more" if more else "")
