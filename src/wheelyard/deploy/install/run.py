"""Installing from a private index: wheelyard chooses the GPU builds, and uv resolves and installs."""

from __future__ import annotations

import functools
import operator
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.cache import Cache, fingerprint
from wheelyard.deploy.install.installed import installed_in, python_to_install_into
from wheelyard.deploy.install.sdists import build_with_uv
from wheelyard.deploy.install.view import LiveView, write_view
from wheelyard.deploy.probe.describe import describe_machine
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.gpu.split.variants import without_label
from wheelyard.index.client import Index, IndexFile
from wheelyard.index.client.file import file_of
from wheelyard.platforms.machine import Machine
from wheelyard.progress import Progress, timed_step
from wheelyard.resolver.catalogue import ALL, Sdists, connections
from wheelyard.resolver.choose import Choice, Chooser, Release, choices_of, open_private_index, yanked_notes
from wheelyard.resolver.clients.uv import pinned_versions
from wheelyard.resolver.request import Request, read_request
from wheelyard.resolver.requirements import name_required_by, parse_requirements
from wheelyard.resolver.selection import select
from wheelyard.resolver.uv_with_views import UvWithViews


@dataclass(frozen=True, kw_only=True)
class Installation:
    # None where the choice was made for another machine.
    python: Path | None
    # One for each project that the private index supplies.
    choices: tuple[Choice, ...]
    # GPU parts that had to make way.
    removed: tuple[str, ...] = ()
    dry_run: bool = False
    # What the user should know, as that a yanked file was taken.
    notes: tuple[str, ...] = ()


def install_packages(
    requirements: Iterable[str],
    index: str | Path | None = None,
    *,
    files: Iterable[str | Path] = (),
    into: str | Path | None = None,
    profile: str | Path | None = None,
    target: str | None = None,
    python_version: str | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Installation:
    """Install into the Python `into`, with the GPU builds that fit this machine, or the `gpu` and `driver` given.

    A project that `index` has comes from there alone, and others from the user's configured indexes. With `profile`,
    `target` or `python_version`, it must be a `dry_run`, which then only chooses. Each of `files` is a requirements
    file, a pylock.toml or a uv.lock; with those, `index` may be left out.
    """
    places = [files] if isinstance(files, str | Path) else list(files)
    progress, typed = progress or Progress(), parse_requirements(requirements, with_files=bool(places))
    if not index and not places:
        raise BadInputError("No index is given.", "Name the private index with --index, or a lock file with -r.")
    elsewhere = bool(profile or target or python_version)
    if elsewhere and (into or not dry_run):
        raise BadInputError(
            "--for, --target and --python-version describe another machine, and nothing can be installed there.",
            "Pass --dry-run without --into to see the choice, or make a bundle with `wheelyard bundle`.",
        )
    python = None if elsewhere else python_to_install_into(into)
    machine = describe_machine(
        profile=profile, target=target, python_version=python_version, gpu=gpu, driver=driver, python=python
    )
    request = read_request(typed, places, machine)
    if not index or not request.is_plain:
        return _install_exactly(request, index, machine, python, progress, dry_run=dry_run)
    wanted = request.requirements
    chooser = Chooser(open_private_index(index, machine, wanted, progress), machine, wanted)
    wanted = [each for each in wanted if not each.marker or each.marker.evaluate(dict(machine.markers))]
    named = [canonicalize_name(each.name) for each in wanted if not each.url and chooser.index.files(each.name)]
    limits = [*wanted, *request.constraints]
    releases: dict[str, Release] = {name: _newest(chooser, name, limits, request.constraints) for name in named}
    stale = []
    if python and wanted:
        with timed_step(progress, "install", "resolve", []):
            releases, limited = _resolve(python, chooser, wanted, request.constraints, releases, progress)
        chosen = {file.project: file for release in releases.values() for file in release.files}
        stale = _stale_parts(python, releases, chosen)
        if not dry_run:
            with timed_step(progress, "install", "download", []):
                paths = {name: chooser.index.download(file) for name, file in chosen.items()}
            # uv resolves again, and must do so within the files' constraints too.
            held = limited if any(file.constraints for file in request.files) else []
            with timed_step(progress, "install", "install", []):
                _install(python, chooser, [*map(str, wanted), *held], chosen, paths, stale, progress)
    notes = (*request.notes, *yanked_notes(file for release in releases.values() for file in release.files))
    return Installation(python=python, choices=choices_of(releases), removed=tuple(stale), dry_run=dry_run, notes=notes)


def _newest(chooser: Chooser, name: str, limits: Iterable[Requirement], constraints: Iterable[Requirement]) -> Release:
    def of_project(requirements: Iterable[Requirement]) -> SpecifierSet:
        own = (each.specifier for each in requirements if canonicalize_name(each.name) == name)
        return functools.reduce(operator.and_, own, SpecifierSet())

    try:
        return chooser.newest(name, of_project(limits))
    except CheckFailedError as error:
        if not (limit := of_project(constraints)):
            raise
        raise CheckFailedError(f"{error.cause}\nYour constraints say {name}{limit}.", error.mend) from error


def _stale_parts(python: Path, projects: Collection[str], chosen: Collection[str]) -> list[str]:
    return [name for name, each in installed_in(python).items() if each.part_of in projects and name not in chosen]


def _install_exactly(
    request: Request,
    index: str | Path | None,
    machine: Machine,
    python: Path | None,
    progress: Progress,
    *,
    dry_run: bool,
) -> Installation:
    """Every file is chosen and checked as for a bundle, and uv only installs."""

    def build(sdist: Path) -> Path:
        if not python:
            raise CheckFailedError(
                f"{sdist.name} would have to be built for the other machine.", "Use `wheelyard bundle --build`."
            )
        return build_with_uv(sdist, Path(tempfile.mkdtemp(dir=scratch)), python, machine, private, progress)

    with tempfile.TemporaryDirectory(prefix="wheelyard-built-") as scratch, connections(progress) as (pool, downloads):
        with timed_step(progress, "install", "resolve", []):
            private: Index | None = (
                open_private_index(index, machine, request.requirements, downloads) if index else None
            )
            selection = select(request, machine, private, pool, downloads, sdists=Sdists(projects=[ALL], build=build))
        offers = {offer.project: offer for offer in selection.offers}
        releases = {name: offer.release for name, offer in offers.items() if offer.release}
        stale = _stale_parts(python, releases, offers) if python else []
        if python and not dry_run:
            with timed_step(progress, "install", "download", []):
                fetched = selection.catalogue.download(offers.values())
            paths = {name: offer.built or fetched[offer] for name, offer in offers.items()}
            files = {name: file for name, path in paths.items() if (file := file_of(name, path.name, path.as_uri()))}
            with timed_step(progress, "install", "install", []):
                _install(python, None, [], files, paths, stale, progress)
    notes = tuple(dict.fromkeys(request.notes))
    return Installation(python=python, choices=choices_of(releases), removed=tuple(stale), dry_run=dry_run, notes=notes)


def _resolve(
    python: Path,
    chooser: Chooser,
    wanted: Sequence[Requirement],
    constraints: Sequence[Requirement],
    newest: Mapping[str, Release],
    progress: Progress,
) -> tuple[dict[str, Release], list[str]]:
    """The release of each private project that the requirements need, however far down; and what is constrained."""
    view, excluded = LiveView(chooser), list(map(str, constraints))
    direct = {canonicalize_name(each.name) for each in wanted if each.url}
    with view.serving() as url:
        while True:
            with _explaining(view, chooser):
                pins = UvWithViews(progress, [url], [each.name for each in wanted]).resolve(
                    python, list(map(str, wanted)), constraints=excluded
                )
            resolved = {canonicalize_name(name): Version(v) for name, v in pinned_versions(pins).items()}
            private = {name: v for name, v in resolved.items() if name not in direct and chooser.index.files(name)}
            # uv also takes versions from the user's find-links, whatever index has the name.
            foreign = [f"{name}!={v}" for name, v in private.items() if not chooser.release(name, v).wheel]
            if not foreign:
                break
            excluded += foreign
    releases: dict[str, Release] = {name: chooser.release(name, version) for name, version in private.items()}
    # That one also says why newer versions were passed over.
    releases |= {name: each for name, each in newest.items() if _same_version(releases.get(name), each.version)}
    return releases, [str(each) for each in constraints if canonicalize_name(each.name) in resolved]


def _same_version(release: Release | None, version: Version) -> bool:
    return release is not None and release.version == version


@contextmanager
def _explaining(view: LiveView, chooser: Chooser) -> Iterator[None]:
    """uv would only say that a private dependency has no versions, or go on to an older one."""
    try:
        yield
    except CheckFailedError:
        view.raise_errors()
        for project in view.asked_for:
            chooser.newest(project, SpecifierSet())
        raise
    view.raise_errors()


def _install(
    python: Path,
    chooser: Chooser | None,
    wanted: Sequence[str],
    files: Mapping[str, IndexFile],
    paths: Mapping[str, Path],
    stale: list[str],
    progress: Progress,
) -> None:
    """The new files go in before the old parts go out, so a failure leaves what worked.

    With no `chooser`, the `files` are all that is installed.
    """
    folder = Cache.from_environment().folder(f"views/{fingerprint(sorted(map(str, paths.values())))}")
    paths = {name: without_label(path, folder) for name, path in paths.items()}
    # The download of a variant has been checked, and its copy has other bytes.
    chosen = {
        name: [replace(file, sha256=None) if paths[name].parent == folder else file] for name, file in files.items()
    }
    view = write_view(folder, chosen, lambda file: paths[file.project])
    pins = [f"{name}=={file.version}" for name, file in files.items()]

    def wrong() -> list[str]:
        present = installed_in(python)
        return [name for name, path in paths.items() if name not in present or not present[name].is_from(path)]

    # An installer never swaps wheels of one version by itself.
    if chooser:
        # uv resolves again, and what is installed or an sdist's build may need private projects that were not chosen.
        rest = LiveView(chooser, with_parts=False)
        with rest.serving() as url, _explaining(rest, chooser):
            UvWithViews(progress, [view, url], list(map(name_required_by, wanted))).install(
                python, [*wanted, *pins], reinstall=wrong()
            )
    else:
        UvWithViews(progress, [view]).install(python, pins, no_deps=True, reinstall=wrong())
    if stale:
        UvWithViews(progress).uninstall(python, stale)
    # An old part may have taken with it files that the new one has too.
    if broken := wrong():
        wheels = [str(paths[name]) for name in broken]
        UvWithViews(progress, [view]).install(python, wheels, no_deps=True, reinstall=broken)
    if broken := wrong():
        raise CheckFailedError(
            f"After installing, the files of {', '.join(broken)} are not those that were chosen.",
            "Uninstall whatever else writes to the same files, then run this again.",
        )
