"""The file name, the dist-info folder, METADATA and WHEEL describe the same wheel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice, product

from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.audit.findings import Finding
from wheelyard.audit.subject import Subject

_MAX_TAGS_A_LINE = 1000
_RENAMED = "Give the file its first name back, or build it again: renaming a wheel does not change its content."
_RETAGGED = "Give the file its first name back. To change tags, use `wheel tags` or `auditwheel repair`."


def check_name_and_version(subject: Subject) -> Iterator[Finding]:
    name = subject.name
    expected = _identity(name.distribution, name.version)
    said = f"the file name says {name.distribution} {name.version}"
    project, _, version = subject.dist_info.removesuffix(".dist-info").rpartition("-")
    if _identity(project, version) != expected:
        message = f"The metadata folder is {subject.dist_info}, but {said}."
        yield Finding("dist-info-name", "error", subject.dist_info, message, _RENAMED)
    if subject.metadata is None:
        return
    member = f"{subject.dist_info}/METADATA"
    fields = {key: str(subject.metadata.get(key, "")).strip() for key in ("Metadata-Version", "Name", "Version")}
    if missing := [key for key, value in fields.items() if not value]:
        message = f"{member} has no {' and no '.join(missing)}."
        yield Finding("metadata", "error", member, message, "Build the wheel again with a current backend.")
    elif _identity(fields["Name"], fields["Version"]) != expected:
        message = f"{member} says {fields['Name']} {fields['Version']}, but {said}."
        yield Finding("metadata", "error", member, message, _RENAMED)


def check_wheel_file(subject: Subject) -> Iterator[Finding]:
    if (fields := subject.wheel_metadata) is None:
        return
    member = f"{subject.dist_info}/WHEEL"
    version = str(fields.get("Wheel-Version", "")).strip()
    if version.partition(".")[0] != "1":
        message = f"{member} has {f'Wheel-Version {version}' if version else 'no Wheel-Version'}; 1.x is known."
        yield Finding("wheel-version", "error", member, message, "Build it as Wheel-Version 1.0.")

    declared, named = _expand(fields.get_all("Tag", [])), {str(tag) for tag in subject.name.tags}
    if declared != named:
        message = f"{member} has the tags {_listing(declared)}, but the file name has {_listing(named)}."
        yield Finding("wheel-tags", "error", member, message, _RETAGGED)

    build = str(fields.get("Build", "")).strip() or None
    if build != subject.name.build:
        message = f"{member} has the build tag {build or 'none'}, but the file name {subject.name.build or 'none'}."
        # Publishers rename a file to upload it again, and installers read the build tag from the name alone.
        yield Finding("build-tag", subject.doubt, member, message, "Set it with `wheel tags --build`.")


def _identity(project: str, version: str) -> tuple[str, str]:
    return canonicalize_name(project), canonicalize_version(version)


def _expand(lines: Iterable[str]) -> set[str]:
    """Some backends write a compressed set, like `py2.py3-none-any`, on one line."""
    tags: set[str] = set()
    for line in lines:
        parts = [part.split(".") for part in str(line).strip().lower().split("-", 2)]
        tags.update(map("-".join, islice(product(*parts), _MAX_TAGS_A_LINE)))
    return tags


def _listing(tags: set[str]) -> str:
    return ", ".join(sorted(tags)) or "none"
