"""Choosing, from a private index, the wheels of a project that a machine should get."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.errors import CheckFailedError
from wheelyard.gpu.arch import GpuSet, dotted
from wheelyard.gpu.choice import Verdict, judge
from wheelyard.gpu.compatibility import KNOWN_GPUS
from wheelyard.gpu.manifest import GpuSupport
from wheelyard.gpu.split.variants import is_own_label
from wheelyard.index.client import Index, IndexFile, Proof
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress
from wheelyard.resolver.configured import connection_for, default_index
from wheelyard.resolver.installable import installable
from wheelyard.resolver.listed import Locked
from wheelyard.resolver.requirements import is_pinned

YANKED = "it is yanked, so only == takes it"


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The files that were taken for one project of the private index."""

    project: str
    version: str
    files: tuple[str, ...]
    # Empty for a project that has no GPU code.
    reason: str
    # For each other build's file name, why it was not taken.
    passed_over: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Release:
    """What one version of a project offers a machine."""

    version: Version
    # None if nothing of this version fits.
    wheel: IndexFile | None
    # The GPU parts that go with a common wheel, each a project of the same version.
    parts: tuple[IndexFile, ...] = ()
    # Why this GPU build, or why none. Empty for a project that has no GPU code.
    reason: str = ""
    # Each other build, and why it was not taken.
    passed_over: tuple[tuple[str, str], ...] = ()

    @property
    def files(self) -> tuple[IndexFile, ...]:
        return (self.wheel, *self.parts) if self.wheel else ()

    @property
    def yanked(self) -> bool:
        return any(file.yanked for file in self.files)


def yanked_notes(files: Iterable[IndexFile]) -> Iterator[str]:
    for file in files:
        if file.yanked:
            yield f"{file.filename} is yanked. It is taken because its version is pinned."


def choices_of(releases: Mapping[str, Release]) -> tuple[Choice, ...]:
    """A GPU part is shown with its project, and not by itself."""
    parts = {part.project for release in releases.values() for part in release.parts}
    return tuple(
        Choice(
            project=project,
            version=str(release.version),
            files=tuple(file.filename for file in release.files),
            reason=release.reason,
            passed_over=dict(release.passed_over),
        )
        for project, release in releases.items()
        if project not in parts
    )


@dataclass(frozen=True, kw_only=True)
class _Build:
    wheel: IndexFile
    support: GpuSupport
    part: IndexFile | None = None
    side_by_side: bool = False

    @property
    def file(self) -> IndexFile:
        return self.part or self.wheel

    @property
    def size(self) -> int:
        """Where the index gives none, the number of architectures stands for it."""
        return self.file.size or len(self.support.architectures)


def open_private_index(
    location: str | Path, machine: Machine, wanted: Iterable[Requirement], progress: Progress | None = None
) -> Index:
    """For `{arch}`, the indexes of every split that could serve the machine."""
    gpus = machine.capabilities()
    singles = {gpu: GpuSet((gpu,)).label for gpu in sorted({*KNOWN_GPUS, *gpus})}
    together = [GpuSet(gpus).label] if len(gpus) > 1 else []
    return Index(
        location,
        arch_labels=[*(label for gpu, label in singles.items() if not gpus or gpu <= max(gpus)), *together],
        other_labels=[*singles.values(), *together],
        proof=Proof.FULL,
        expected=[each.name for each in wanted],
        public=default_index(),
        connection=connection_for(str(location)),
        progress=progress,
    )


class Chooser:
    def __init__(
        self,
        index: Index,
        machine: Machine,
        requirements: Iterable[Requirement] = (),
        locked: Mapping[str, Locked] | None = None,
    ) -> None:
        """An extra of `requirements` that names a GPU part forces that part."""
        self.index, self.machine, self._locked = index, machine, locked or {}
        self._named_parts = {
            canonicalize_name(f"{each.name}-{extra}") for each in requirements for extra in each.extras
        }
        self._releases: dict[tuple[str, Version], Release] = {}

    def versions(self, project: str) -> list[Version]:
        """Newest first, for any platform, yanked or not. Empty if the index does not have the project."""
        return sorted({file.version for file in self.index.files(project)}, reverse=True)

    def release(self, project: str, version: Version) -> Release:
        """It has yanked files only where nothing else fits, and is then only for a requirement that pins it."""
        if (project, version) not in self._releases:
            release = self._choose(project, version, yanked=False)
            if not release.wheel and (pinned := self._choose(project, version, yanked=True)).wheel:
                release = pinned
            self._releases[project, version] = release
        return self._releases[project, version]

    def newest(self, project: str, specifier: SpecifierSet) -> Release:
        """Raises CheckFailedError, which lists what exists, if no version fits."""
        refused: list[tuple[str, str]] = []
        # Where every final release is yanked, a pre-release is taken.
        living = {file.version for file in self.index.files(project) if not file.yanked}
        allowed = {*specifier.filter(self.versions(project)), *specifier.filter(living)}
        for version in sorted(
            allowed, key=lambda each: (each in living or not is_pinned(specifier), each), reverse=True
        ):
            release = self.release(project, version)
            if release.wheel and (is_pinned(specifier) or not release.yanked):
                return replace(release, passed_over=(*release.passed_over, *refused))
            refused += [(file.filename, YANKED) for file in release.files if file.yanked] or release.passed_over
        versions = ", ".join(map(str, self.versions(project)))
        lines = [f"  {name}: {why}" for name, why in refused] or [f"  only these versions: {versions}"]
        gpus = " and ".join(map(dotted, self.machine.capabilities()))
        with_gpus = f", with {'GPUs' if ' ' in gpus else 'a GPU'} of compute capability {gpus}" if gpus else ""
        for_both = f" One wheel for all: wheelyard split --arch {gpus.replace(' and ', '/')}." if " " in gpus else ""
        raise CheckFailedError(
            "\n".join(
                [f"Nothing of {project}{specifier} in {self.index.location} fits the machine{with_gpus}:", *lines]
            ),
            f"Publish a build for it.{for_both}" + (" For the CPU alone, pass --gpu none." if gpus else ""),
        )

    def _files_of(self, project: str, version: Version, *, yanked: bool) -> list[IndexFile]:
        files = [file for file in self.index.files(project) if file.version == version and (yanked or not file.yanked)]
        if not (locked := self._locked.get(project)):
            return files
        wheels = installable(files, self.machine, with_splits=True)
        exact = [file for file in wheels if locked.admits(file, self.index)]
        return exact or [file for file in wheels if locked.may_be_split_into(file, self.index)]

    def _choose(self, project: str, version: Version, *, yanked: bool) -> Release:
        files = self._files_of(project, version, yanked=yanked)
        wheels = installable(files, self.machine, with_splits=True)
        if not wheels:
            others = tuple((file.filename, _why_not_installable(file)) for file in files)
            return Release(version=version, wheel=None, passed_over=others)
        if self.index.facts(wheels[0]).role == "part" or not self._has_gpu_builds(project, wheels):
            return Release(version=version, wheel=wheels[0])
        if named := [part.name for part in self.index.facts(wheels[0]).parts if part.name in self._named_parts]:
            return self._with_named_parts(wheels[0], named, yanked=yanked)
        if self.machine.gpu_problem:
            raise CheckFailedError(
                f"{project} has GPU builds, and the machine's GPUs are not known. {self.machine.gpu_problem}",
                "Name them with --gpu, like --gpu 8.6; or pass --gpu none for the CPU alone.",
            )
        builds = [build for wheel in wheels for build in self._builds(wheel, yanked=yanked)]
        release = self._for_gpus(wheels, builds, self.machine.capabilities())
        unmasked = self._for_gpus(wheels, builds, self.machine.capabilities(with_hidden=True))
        if unmasked.files == release.files:
            return release
        otherwise = " and ".join(file.filename for file in unmasked.parts or unmasked.files) or "nothing"
        return replace(release, reason=f"{release.reason}. Without CUDA_VISIBLE_DEVICES, {otherwise} would fit")

    def _with_named_parts(self, wheel: IndexFile, names: Sequence[str], *, yanked: bool) -> Release:
        found = {name: installable(self._files_of(name, wheel.version, yanked=yanked), self.machine) for name in names}
        if lacking := [(f"{name} {wheel.version}", "it is not published") for name in names if not found[name]]:
            return Release(version=wheel.version, wheel=None, passed_over=tuple(lacking))
        parts = tuple(files[0] for files in found.values())
        return Release(version=wheel.version, wheel=wheel, parts=parts, reason="the part was asked for by name")

    def _has_gpu_builds(self, project: str, wheels: Sequence[IndexFile]) -> bool:
        """In any version, as far as the index's pages tell: a new CPU wheel must not quietly replace a GPU build."""
        files = self.index.files(project)
        facts = [*map(self.index.facts, wheels), *(file.facts for file in files if file.facts)]
        tagged = any(
            file.wheel and ((file.wheel.build or "").startswith("1sm") or is_own_label(file.wheel.variant or ""))
            for file in files
        )
        return tagged or any(each.gpu or each.role == "common" for each in facts)

    def _builds(self, wheel: IndexFile, *, yanked: bool) -> Iterator[_Build]:
        facts = self.index.facts(wheel)
        if facts.gpu:
            yield _Build(wheel=wheel, support=facts.gpu)
        # A common wheel lists what its config promises, and not all of that need have been published.
        for part in facts.parts:
            for file in installable(self._files_of(part.name, wheel.version, yanked=yanked), self.machine)[:1]:
                support = (file.facts and file.facts.gpu) or part.gpu
                yield _Build(wheel=wheel, support=support, part=file, side_by_side=part.side_by_side)

    def _for_gpus(self, wheels: Sequence[IndexFile], builds: Sequence[_Build], gpus: Sequence[int]) -> Release:
        if not gpus:
            return self._for_cpu(wheels)
        verdicts = {build: judge(build.support, gpus, self.machine.driver_cuda) for build in builds}
        taken = self._best(builds, gpus) or self._one_for_each(builds, gpus)
        best = next((verdict for build, verdict in verdicts.items() if build in taken), None)
        others = [
            (build.file.filename, _why_passed(each, best)) for build, each in verdicts.items() if build not in taken
        ]
        if not builds:
            others = [(wheel.filename, "no GPU build of it is published for this platform") for wheel in wheels]
        return Release(
            version=wheels[0].version,
            wheel=next((build.wheel for build in taken), None),
            parts=tuple(build.part for build in taken if build.part),
            reason="; ".join(taken.values()) or "nothing runs on these GPUs",
            passed_over=tuple(others),
        )

    def _best(self, builds: Iterable[_Build], gpus: Sequence[int]) -> dict[_Build, str]:
        """The one build that is best for all of `gpus`, and how they run it; or nothing."""
        judged = ((build, judge(build.support, gpus, self.machine.driver_cuda)) for build in builds)
        running = [(verdict.rank, -build.size, build, verdict) for build, verdict in judged if verdict.rank]
        if not running:
            return {}
        *_, build, verdict = max(running, key=lambda each: each[:2])
        return {build: verdict.reason}

    def _one_for_each(self, builds: Sequence[_Build], gpus: Sequence[int]) -> dict[_Build, str]:
        together = [build for build in builds if build.side_by_side and build.wheel == builds[0].wheel]
        each = [self._best(together, [gpu]) for gpu in gpus]
        return dict(itertools.chain.from_iterable(found.items() for found in each)) if all(each) else {}

    def _for_cpu(self, wheels: Sequence[IndexFile]) -> Release:
        plain = [wheel for wheel in wheels if not self.index.facts(wheel).gpu]
        if plain:
            return Release(
                version=plain[0].version, wheel=plain[0], reason="no GPU is in use, so this is the CPU wheel"
            )
        smallest = min(wheels, key=lambda wheel: wheel.size or 0)
        reason = "no GPU is in use, and there is no CPU wheel, so this is the smallest GPU build"
        return Release(version=smallest.version, wheel=smallest, reason=reason)


def _why_passed(verdict: Verdict, best: Verdict | None) -> str:
    if not verdict.rank or not best or not best.rank:
        return verdict.reason
    grounds = ("it runs only through PTX", "its toolkit is older", "its architecture is further off")
    worse = (ground for ground, own, theirs in zip(grounds, verdict.rank, best.rank, strict=True) if own != theirs)
    return next(worse, "it is no smaller")


def _why_not_installable(file: IndexFile) -> str:
    if file.wheel and file.wheel.variant and not is_own_label(file.wheel.variant):
        return "it is a wheel variant that is no split of wheelyard's, so its properties cannot be judged"
    return "it is for another platform or Python" if file.wheel else "it is not a wheel"
