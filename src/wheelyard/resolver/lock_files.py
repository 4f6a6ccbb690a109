"""The packages that a pylock.toml or a uv.lock lists for one machine."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.pylock import PackageArchive, PackageSdist, PackageWheel, Pylock, PylockValidationError
from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.index.client import IndexFile
from wheelyard.platforms.machine import Machine
from wheelyard.resolver.installable import python_refusal
from wheelyard.resolver.listed import Listed, beside, file_at, lock_project, lock_tree, name_of

_UV_LOCK_VERSION = 1
_TOML_OR_JSON = re.compile(r"""(?m)\A\s*\{|^\s*(\[\[?[\w.-]+\]\]?\s*$|(lock-)?version\s*=\s*["'\d])""")
_TREES = ("editable", "directory", "git")
_EXPORT = "Give a requirements file, a pylock.toml or a uv.lock. Poetry, PDM and Pipenv can export the first."

_Table = Mapping[str, Any]


def is_lock_file(text: str) -> bool:
    """By its content: Rye's requirements.lock is a requirements file."""
    return bool(_TOML_OR_JSON.search(text))


def read_lock_file(place: str, text: str, machine: Machine, excluded: Collection[str]) -> Listed:
    name = name_of(place)
    try:
        table = {} if text.lstrip().startswith("{") else tomllib.loads(text)
        if "lock-version" in table:
            return _read_pylock(place, Pylock.from_dict(table), machine, excluded)
        if "version" in table and "requires-python" in table:
            return _read_uv_lock(place, table, machine, excluded)
    except (ValueError, LookupError, TypeError, AttributeError, PylockValidationError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise BadInputError(f"{name} is not a valid lock file: {fault}.", "Lock again.") from error
    raise BadInputError(f"{name} is in no format that -r reads.", _EXPORT)


def _require_machine(name: str, python: object, environments: Iterable[Marker], machine: Machine) -> None:
    mend = "Lock again for this machine, or describe another."
    if refusal := python_refusal(str(python or ""), machine):
        raise CheckFailedError(f"{name} is not for the machine: {refusal}.", mend)
    if (markers := list(environments)) and not any(each.evaluate(dict(machine.markers)) for each in markers):
        raise CheckFailedError(f"{name} is not for the machine, but for: {'; '.join(map(str, markers))}.", mend)


def _read_pylock(place: str, lock: Pylock, machine: Machine, excluded: Collection[str]) -> Listed:
    name = name_of(place)
    _require_machine(name, lock.requires_python, lock.environments or (), machine)
    listed, seen = Listed(closed=name, names={each.name for each in lock.packages}), set[str]()
    groups = {"extras": frozenset[str](), "dependency_groups": frozenset(lock.default_groups or ())}

    def file(project: str, entry: PackageWheel | PackageSdist | PackageArchive) -> IndexFile | None:
        path = beside(place, entry.path) if entry.path else ""
        where = entry.url if entry.url and not (path and Path(path).exists()) else path
        return file_at(project, beside(place, where), entry.hashes, getattr(entry, "name", None))

    for package in lock.packages:
        if package.marker and not package.marker.evaluate({**machine.markers, **groups}, context="lock_file"):
            continue
        if package.name in seen:
            raise BadInputError(f"{name} lists {package.name} twice for the machine.", "Lock again.")
        seen.add(package.name)
        if package.name in excluded:
            continue
        _require_machine(f"{package.name} in {name}", package.requires_python, (), machine)
        if package.vcs or package.directory:
            tree = (
                package.directory.path if package.directory else package.vcs and (package.vcs.url or package.vcs.path)
            )
            lock_tree(listed, name, package.name, package.version, str(tree))
        else:
            entries = [*(package.wheels or ()), package.sdist, package.archive]
            lock_project(listed, name, package.name, (file(package.name, each) for each in entries if each))
    return listed


def _read_uv_lock(place: str, lock: _Table, machine: Machine, excluded: Collection[str]) -> Listed:
    """uv exports a lock only beside its project, and a lock is often carried alone."""
    name, listed = name_of(place), Listed(names={each["name"] for each in lock.get("package", ())})
    if lock["version"] != _UV_LOCK_VERSION:
        raise BadInputError(
            f"{name} has version {lock['version']}, and only {_UV_LOCK_VERSION} is read.",
            "Give what `uv export -o pylock.toml` writes.",
        )
    _require_machine(name, lock["requires-python"], map(Marker, lock.get("supported-markers", ())), machine)
    for package in _needed(lock, machine, excluded):
        project, source = canonicalize_name(package["name"]), package["source"]
        if tree := next((source[kind] for kind in _TREES if kind in source), None):
            lock_tree(listed, name, project, package.get("version"), tree)
        elif "virtual" not in source:
            entries = filter(None, [*package.get("wheels", ()), package.get("sdist")])
            lock_project(listed, name, project, (_uv_file(place, project, source, each) for each in entries))
    return listed


def _uv_file(place: str, project: str, source: _Table, entry: _Table) -> IndexFile | None:
    in_registry = "path" in entry and str(Path(source.get("registry", ""), entry["path"]))
    where = entry.get("url") or in_registry or source.get("url") or source["path"]
    hashes = dict([entry["hash"].split(":")]) if "hash" in entry else {}
    return file_at(project, beside(place, where), hashes, entry.get("filename"))


def _needed(lock: _Table, machine: Machine, excluded: Collection[str]) -> Iterator[_Table]:
    """What `uv sync --no-default-groups` installs."""

    def holds(marker: str | None) -> bool:
        return not marker or Marker(marker).evaluate(dict(machine.markers))

    def meant(edge: _Table) -> _Table:
        """An edge has a version and a source only where the name is not enough."""
        found = [each for each in by_name[edge["name"]] if all(each.get(k) == edge[k] for k in edge.keys() & keys)]
        forks = (each for each in found if not found[1:] or any(map(holds, each.get("resolution-markers", ()))))
        if package := next(forks, None):
            return package
        raise KeyError(edge["name"])

    keys, packages, manifest = {"version", "source"}, lock.get("package", ()), lock.get("manifest", {})
    by_name: dict[str, list[_Table]] = {}
    for package in packages:
        by_name.setdefault(package["name"], []).append(package)
    roots = [each["name"] for each in packages if "." in map(each["source"].get, ("editable", "virtual"))]
    waiting: list[_Table] = [{"name": each} for each in roots or manifest.get("members", ())]
    # A script's lock has requirements in place of a project.
    waiting += ({**each, "extra": each.get("extras", ())} for each in manifest.get("requirements", ()))
    seen: set[tuple[int, str]] = set()
    while waiting:
        edge = waiting.pop()
        if edge["name"] in excluded or not holds(edge.get("marker")):
            continue
        package = meant(edge)
        for extra in ("", *edge.get("extra", ())):
            if (id(package), extra) not in seen:
                seen.add((id(package), extra))
                if extra:
                    waiting += package.get("optional-dependencies", {}).get(extra, ())
                else:
                    waiting += package.get("dependencies", ())
                    yield package
