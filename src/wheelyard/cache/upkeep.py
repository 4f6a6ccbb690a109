"""Listing, verifying and pruning the cache."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Literal

from wheelyard.cache.contents import CONTENTS_FILE, damage_to_conan, damage_to_entry, damage_to_uv, walk
from wheelyard.cache.leases import LEASES, leased_names
from wheelyard.cache.store import SHARED_MARK, Cache, remove_tree
from wheelyard.errors import BadInputError, CheckFailedError

DEFAULT_DAYS = 30

# The cache's folders.
KINDS = {
    "before-all": "what before-all commands have made",
    "benchmarks": "packages for wheelyard's own benchmarks",
    "build-environments": "build requirements, installed",
    "ccache": "compiled files",
    "cargo": "Cargo's downloads",
    "choices": "the versions that were chosen of conda-forge's packages",
    "cibuildwheel": "cibuildwheel's downloads",
    "conan": "Conan's recipes and packages",
    "conda": "compilers, Pythons and tools from conda-forge",
    "debian": "Pythons and emulators from Debian",
    "downloads": "wheels from indexes",
    "fat-wheels": "CUDA wheels from before their split",
    "jobs-v1": "finished jobs, for reuse",
    "libraries": "native libraries from conda-forge",
    "maven": "Maven's downloads, for the Java code in wheelyard's own repository",
    "objects-v1": "object files that nothing reads",
    "repodata": "conda-forge's lists of packages",
    "target-requirements": "targets' copies of build requirements",
    "target-wheels": "packages for test kits",
    "test-images": "container images for wheelyard's own tests",
    "test-wheels": "published wheels for wheelyard's own tests",
    "toolchains": "compiler wrappers",
    "tools": "compilers and build tools",
    "unfinished": "downloads that can be resumed",
    "uv": "uv's downloads",
    "views": "index pages for installs",
    "wine": "Wine prefixes",
    "work": "running and failed jobs",
    "zig": "zig's compiled runtime libraries",
}
# Their programs keep their insides consistent, so each is one entry.
_WHOLE_KINDS = frozenset({"cargo", "ccache", "cibuildwheel", "conan", "maven", "repodata", "uv"})
_OWN_CHECKS = {"uv": damage_to_uv, "conan": damage_to_conan}
_PARTIAL = re.compile(r"\.(.+)\.[0-9a-f]+\.partial")


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    kind: str
    # A file with several hard links counts in equal shares.
    size: int
    last_used: datetime
    in_use: bool


@dataclass(frozen=True, kw_only=True)
class Verdict:
    name: str
    # Unchecked: there is no record of what it should hold.
    state: Literal["whole", "damaged", "unchecked"]
    damage: str | None = None


def list_entries(cache: Cache, names: Sequence[str] = ()) -> list[Entry]:
    """All entries, or those with the given names or kinds; the one that was used longest ago first."""
    # Every cache that a command has written to has this folder.
    paths = list(_entry_paths(cache.root)) if cache.has("locks") else []
    if is_in_shared_folder(cache):
        paths = [path for path in paths if (path / CONTENTS_FILE).exists()]
    for name in names:
        if name not in KINDS and cache.root / name not in paths:
            raise BadInputError(f"The cache has no entry {name!r}.", "`wheelyard cache list --all` names them.")
    if not paths:
        return []
    with cache.lock(LEASES):
        leased = leased_names(cache.root / LEASES)
    entries = []
    for path in paths:
        name = path.relative_to(cache.root).as_posix()
        kind = _owner(name).parts[0]
        if not names or {kind, name} & {str(PurePosixPath(each)) for each in names}:
            with suppress(FileNotFoundError):
                used = datetime.fromtimestamp(path.lstat().st_mtime, UTC)
                entries.append(
                    Entry(name=name, kind=kind, size=_size(path), last_used=used, in_use=_is_leased(name, leased))
                )
    return sorted(entries, key=lambda entry: entry.last_used)


def is_in_shared_folder(cache: Cache) -> bool:
    """Then a folder named `tools` or `uv` may be the user's, and only an entry with a record is surely ours."""
    others = {path.name for path in cache.root.glob("[!.]*")} - {*KINDS, "locks", LEASES, "lost+found"}
    return bool(others) or (cache.root / "locks" / SHARED_MARK).exists()


def verify_entries(cache: Cache, names: Sequence[str] = ()) -> Iterator[Verdict]:
    """Read every file that has a record. Nothing is changed."""
    for entry in list_entries(cache, names):
        path = cache.root / entry.name
        if _PARTIAL.fullmatch(path.name):
            continue
        recorded = [record.parent for depth in ("", "installs/*/") for record in path.glob(depth + CONTENTS_FILE)]
        found = [damage_to_entry(folder, thorough=True) for folder in recorded]
        if entry.kind in _OWN_CHECKS:
            found.append(_OWN_CHECKS[entry.kind](path))
        damage = next(filter(None, found), None)
        if path.exists():
            yield Verdict(
                name=entry.name, state="damaged" if damage else "whole" if found else "unchecked", damage=damage
            )


def prune_entries(
    cache: Cache, names: Sequence[str], *, days: float | None, max_size: int | None, dry_run: bool = False
) -> tuple[list[Entry], list[Entry]]:
    """The entries that were removed, and those that are left. One that a running command uses is always left."""
    if days is None and max_size is None:
        days = 0 if names else DEFAULT_DAYS
    entries = list_entries(cache, names)
    size, now = sum(entry.size for entry in entries), time.time()
    removed, left = [], []
    for entry in sorted(entries, key=_is_of_use):
        too_old = days is not None and (days == 0 or now - entry.last_used.timestamp() > days * 24 * 3600)
        too_much = max_size is not None and size > max_size
        if (too_old or too_much or not _is_of_use(entry)) and (not entry.in_use if dry_run else _remove(cache, entry)):
            removed.append(entry)
            size -= entry.size
        else:
            left.append(entry)
    return removed, left


def _entry_paths(root: Path) -> Iterator[Path]:
    for kind in KINDS:
        folder = root / kind
        yield from root.glob(f".{kind}.*.partial")
        # A link leads to another cache, whose users are not known here.
        if folder.is_dir() and not folder.is_symlink():
            yield from [folder] if kind in _WHOLE_KINDS else folder.iterdir()


def _owner(name: str) -> PurePosixPath:
    """The entry itself, or the one that it is a half-made or half-removed copy of."""
    path = PurePosixPath(name)
    return path.with_name(partial[1]) if (partial := _PARTIAL.fullmatch(path.name)) else path


def _is_leased(name: str, leased: Collection[PurePosixPath]) -> bool:
    path = _owner(name)
    return any(path.is_relative_to(each) or each.is_relative_to(path) for each in leased)


def _is_of_use(entry: Entry) -> bool:
    return entry.kind != "objects-v1" and str(_owner(entry.name)) == entry.name


def _remove(cache: Cache, entry: Entry) -> bool:
    with cache.lock(LEASES):
        if _is_leased(entry.name, leased_names(cache.root / LEASES)):
            return False
        doomed = cache.set_aside(entry.name) if str(_owner(entry.name)) == entry.name else cache.root / entry.name
    remove_tree(doomed)
    if doomed.exists():
        raise CheckFailedError(f"Cannot remove all of {doomed}.", "Remove it as the user who owns its files.")
    return True


def _size(path: Path) -> int:
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size
    total = 0.0
    for file in walk(path):
        with suppress(FileNotFoundError):
            state = file.stat(follow_symlinks=False)
            total += state.st_size / max(state.st_nlink, 1)
    return round(total)
