"""What a requirements file or a lock file says, whichever its format."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin, urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from wheelyard.errors import BadInputError
from wheelyard.index.client import Index, IndexFile
from wheelyard.index.client.file import file_of, known_hashes
from wheelyard.index.client.transport import local_path
from wheelyard.index.client.urls import is_url, shown

# An algorithm and a value, both in lower case.
Hash = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Locked:
    """The files of one project that may be taken."""

    # The file that says so, as it is shown.
    source: str
    specifier: SpecifierSet
    # If there are none, any bytes will do.
    hashes: frozenset[Hash] = frozenset()
    # Where the source says that they are.
    files: tuple[IndexFile, ...] = ()
    # A lock file lists the dependencies itself, and may have overridden those of the wheel.
    with_dependencies: bool = False
    # It is from a folder or a repository, so only the private index can have its wheel.
    tree: str | None = None

    def admits(self, file: IndexFile, index: Index) -> bool:
        """A file is fetched only if its index gives no hash that can be compared."""
        if not self.specifier.contains(file.version, prereleases=True):
            return False
        if not self.hashes:
            return not self.files or any(file.filename == each.filename for each in self.files)
        # This is the one that a download is checked against.
        told = ("sha256", file.sha256) if file.sha256 else file.other_hash
        algorithms = {algorithm for algorithm, _ in self.hashes}
        if told and (told[0], told[1].lower()) in self.hashes:
            return True
        others = algorithms - {told[0]} if told else algorithms
        return any((each, _digest(index.download(file), each)) in self.hashes for each in others)

    def may_be_split_into(self, file: IndexFile, index: Index) -> bool:
        """Only its manifest tells what a split was made from, and that is read once one is chosen."""
        is_same_version = self.specifier.contains(file.version, prereleases=True)
        return bool(self.hashes) and is_same_version and index.facts(file).role in ("drop-in", "common")


@dataclass(kw_only=True)
class IndexOptions:
    """Those of a requirements file."""

    default: str | None = None
    extra: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    trusted_hosts: list[str] = field(default_factory=list)
    no_index: bool = False
    prereleases: bool = False


@dataclass(kw_only=True)
class Listed:
    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    # Each counts where the marker of its requirement holds.
    locked: list[tuple[Requirement, Locked]] = field(default_factory=list)
    options: IndexOptions = field(default_factory=IndexOptions)
    # Every project that it has, for whichever machine.
    names: set[str] = field(default_factory=set)
    # The source's name, if every dependency must be in it.
    closed: str | None = None
    # The lock's own project, which is taken only if the private index has it.
    own: list[Requirement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def beside(place: str, other: str) -> str:
    """`other`, as the file `place` means it."""
    if "://" in other or other.startswith("file:"):
        if is_url(place) and not is_url(other):
            raise BadInputError(f"{shown(place)} is on a server, and must not name {shown(other)}.")
        return other
    if is_url(place):
        return urljoin(place, other)
    folder = (local_path(place) or Path(place)).parent
    # A file that was written on Windows.
    spelled = other if (folder / other).exists() else other.replace("\\", "/")
    return str((folder / Path(spelled).expanduser()).resolve())


def name_of(place: str) -> str:
    return shown(place) if "://" in place else place


def file_name_in(place: str) -> str:
    return unquote(urlsplit(place).path).rpartition("/")[2] if "://" in place else Path(place).name


def file_at(project: str, place: str, hashes: Mapping[str, str], filename: str | None = None) -> IndexFile | None:
    """None for what is not named as a wheel or an sdist of the project. The URL keeps any login."""
    url, fragment = urldefrag(place if "://" in place else Path(place).as_uri())
    known = known_hashes({**dict(parse_qsl(fragment)), **{name.lower(): each for name, each in hashes.items()}})
    return file_of(project, filename or file_name_in(url), url, **known)


def hashes_of(files: Iterable[IndexFile]) -> frozenset[Hash]:
    told = (("sha256", file.sha256) if file.sha256 else file.other_hash for file in files)
    return frozenset((each[0], each[1].lower()) for each in told if each)


def lock_project(listed: Listed, source: str, project: str, files: Iterable[IndexFile | None]) -> None:
    """Add one package of a lock file."""
    if not (found := tuple(filter(None, files))):
        raise BadInputError(
            f"{source} has no file of {project} that is named as a wheel or an sdist.",
            f"Build its wheel, put that in your index, and lock again; or bundle with --exclude {project}.",
        )
    requirement = Requirement(f"{project}=={found[0].version}")
    locked = Locked(
        source=source, specifier=requirement.specifier, hashes=hashes_of(found), files=found, with_dependencies=True
    )
    listed.requirements.append(requirement)
    listed.locked.append((requirement, locked))


def lock_tree(listed: Listed, source: str, project: str, version: object, tree: str) -> None:
    """Add a package that a lock file takes from a folder or a repository."""
    requirement = Requirement(f"{project}=={version}" if version else project)
    (listed.own if Path(tree) == Path() else listed.requirements).append(requirement)
    locked = Locked(source=source, specifier=requirement.specifier, with_dependencies=True, tree=name_of(tree))
    listed.locked.append((requirement, locked))


def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
