"""Which of an index's files a command means: one by its name, or a project's releases with their GPU parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PureWindowsPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import Version

from wheelyard.errors import BadInputError
from wheelyard.index.static.simple_pages import version_of
from wheelyard.index.static.store import Record, Row
from wheelyard.wheel import WheelName

_FORMS = "Give NAME==VERSION, like demo==1.0, or the name of a wheel or an sdist."


@dataclass(frozen=True, kw_only=True)
class Selection:
    # Normalised.
    project: str
    versions: SpecifierSet
    filename: str | None = None

    @classmethod
    def parse(cls, text: str) -> Selection:
        text = text.strip()
        try:
            if text.endswith((".whl", ".tar.gz")):
                # It takes either kind of slash.
                filename = PureWindowsPath(text).name
                is_wheel = filename.endswith(".whl")
                name = WheelName.parse(filename).distribution if is_wheel else parse_sdist_filename(filename)[0]
                return cls(project=canonicalize_name(name), versions=SpecifierSet(), filename=filename)
            wanted = Requirement(text)
        except (InvalidRequirement, InvalidSdistFilename) as error:
            raise BadInputError(f"{text!r} names neither a release nor a file.", _FORMS) from error
        if wanted.extras or wanted.marker or wanted.url:
            raise BadInputError("A release is named without extras, a marker or a URL.", _FORMS)
        return cls(project=canonicalize_name(wanted.name), versions=wanted.specifier)

    @property
    def pinned(self) -> str | None:
        """The version, if just one is named."""
        pins = [each.version for each in self.versions if each.operator == "==" and "*" not in each.version]
        return str(Version(pins[0])) if pins and len(self.versions) == 1 else None

    def covers(self, filename: str) -> bool:
        if self.filename:
            return filename.lower() == self.filename.lower()
        return self.versions.contains(version_of(filename), prereleases=True)

    def rows(self, record_of: Callable[[str], Record]) -> dict[str, list[Row]]:
        """By project: its own first, and then those of its parts."""
        own = record_of(self.project).files
        found = {self.project: [row for row in own if self.covers(row["filename"])]}
        for name in () if self.filename else sorted({part["name"] for row in own for part in _parts(row)}):
            # The name comes from a wheel, and may be that of a project which is no part.
            is_name = name != self.project and name == canonicalize_name(name) and name.replace("-", "").isalnum()
            parts = [row for row in (record_of(name).files if is_name else ()) if row["facts"].get("role") == "part"]
            if covered := [row for row in parts if self.covers(row["filename"])]:
                found[name] = covered
        return found

    def beyond_newest(self, found: dict[str, list[Row]], keep: int) -> dict[str, list[Row]]:
        """The files of releases older than the `keep` newest that are not yanked, but for the one that pip takes."""

        def release(row: Row) -> Version:
            # 1.0+cu12 and 1.0+cu13 are one release, unless local versions are all that there is to count.
            version = Version(version_of(row["filename"]))
            return version if self.pinned else Version(version.public)

        live = sorted({release(row) for row in found[self.project] if "yanked" not in row}, reverse=True)
        final = next((version for version in live if not version.is_prerelease), None)
        old = {release(row) for row in found[self.project] if len(live) >= keep and release(row) < live[keep - 1]}
        old.discard(final)
        return {name: [row for row in rows if release(row) in old] for name, rows in found.items()}


def _parts(row: Row) -> Iterable[Row]:
    parts: Iterable[Row] = row["facts"].get("parts", ())
    return parts
