"""The user's uv.toml files and [tool.uv], found and merged as `uv pip` does it."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from wheelyard.errors import BadInputError
from wheelyard.files import read_text

T = TypeVar("T")

_KINDS = {str: "a string", bool: "true or false", list: "a list", dict: "a table", int: "a number"}


@dataclass(frozen=True, kw_only=True)
class UvIndex:
    # A URL or a path.
    place: str
    name: str | None = None
    default: bool = False
    # Only for the projects that a lock file takes from it.
    explicit: bool = False
    # A page or a folder of files, as for find-links.
    flat: bool = False
    # The user says that 403 means "no such project" there.
    refuses_missing: bool = False


@dataclass(frozen=True)
class _Table:
    path: Path
    values: dict[str, Any]

    def get(self, key: str, kind: type[T]) -> T | None:
        return self._checked(key, self.values[key], kind) if key in self.values else None

    def each(self, key: str, kind: type[T]) -> list[T]:
        return [self._checked(f"each item of {key}", value, kind) for value in self.get(key, list) or ()]

    def place(self, text: str) -> str:
        return text if "://" in text else str(self.path.parent / text)

    def _checked(self, what: str, value: object, kind: type[T]) -> T:
        if not isinstance(value, kind):
            raise BadInputError(f"{self.path}: {what} must be {_KINDS[kind]}.", "Mend it, or set UV_NO_CONFIG=1.")
        return value


@dataclass(frozen=True)
class UvFiles:
    # The one that wins comes first.
    tables: tuple[_Table, ...] = ()

    @classmethod
    def find(cls) -> UvFiles:
        tables = list(_tables())
        return cls((*(_Table(each.path, each.get("pip", dict) or {}) for each in tables), *tables))

    def value(self, key: str, kind: type[T]) -> T | None:
        return next((value for table in self.tables if (value := table.get(key, kind)) is not None), None)

    def texts(self, key: str) -> list[str]:
        return [text for table in self.tables for text in table.each(key, str)]

    def places(self, key: str) -> list[str]:
        return [table.place(text) for table in self.tables for text in table.each(key, str)]

    def indexes(self) -> list[UvIndex]:
        found = [_index(_Table(table.path, each)) for table in self.tables for each in table.each("index", dict)]
        found += (UvIndex(place=place) for place in self.places("extra-index-url"))
        defaults = (table.place(url) for table in self.tables if (url := table.get("index-url", str)))
        return [*found, *(UvIndex(place=place, default=True) for place in defaults)]


def _index(table: _Table) -> UvIndex:
    if not (url := table.get("url", str)):
        raise BadInputError(f"{table.path}: an index has no url.", "Give it one.")
    return UvIndex(
        place=table.place(url),
        name=table.get("name", str),
        default=bool(table.get("default", bool)),
        explicit=bool(table.get("explicit", bool)),
        flat=table.get("format", str) == "flat",
        refuses_missing=403 in table.each("ignore-error-codes", int),
    )


def _tables() -> Iterator[_Table]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        yield _read(Path(named).absolute())
        return
    if _is_on("UV_NO_CONFIG"):
        return
    if project := _of_project():
        yield project
    if os.name == "nt":
        user, system = os.environ.get("APPDATA", ""), [os.environ.get("SYSTEMDRIVE", "C:") + "/ProgramData"]
    else:
        user = os.environ.get("XDG_CONFIG_HOME") or str(Path("~/.config").expanduser())
        system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    for folders in ([user], [] if _is_on("UV_NO_SYSTEM_CONFIG") else system):
        paths = (Path(folder, "uv/uv.toml") for folder in folders if folder)
        if path := next(filter(os.path.isfile, paths), None):
            yield _read(path)


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes", "on", "y", "t")


def _of_project() -> _Table | None:
    start = _workspace_root(Path.cwd())
    for folder in (start, *start.parents):
        if (folder / "uv.toml").is_file():
            return _read(folder / "uv.toml")
        if table := _tool_table(folder):
            return table
    return None


def _workspace_root(here: Path) -> Path:
    """A member's own settings do not count."""
    projects = [folder for folder in (here, *here.parents) if (folder / "pyproject.toml").is_file()]
    for folder in projects[:2]:
        if (table := _tool_table(folder)) and (values := table.get("workspace", dict)) is not None:
            members, excluded = (
                {path for pattern in _Table(table.path, values).each(key, str) for path in _matching(folder, pattern)}
                for key in ("members", "exclude")
            )
            return folder if projects[0] in {folder, *(members - excluded)} else projects[0]
    return projects[0] if projects else here


def _matching(folder: Path, pattern: str) -> list[Path]:
    return [folder / pattern] if Path(pattern).is_absolute() or not Path(pattern).parts else [*folder.glob(pattern)]


def _tool_table(folder: Path) -> _Table | None:
    if not (path := folder / "pyproject.toml").is_file():
        return None
    values = _Table(path, _read(path).get("tool", dict) or {}).get("uv", dict)
    return None if values is None else _Table(path, values)


def _read(path: Path) -> _Table:
    try:
        return _Table(path, tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(
            f"{path}, which may name indexes for uv, is not valid TOML: {error}.", "Mend it, or set UV_NO_CONFIG=1."
        ) from None
