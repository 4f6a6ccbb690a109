"""The METADATA of a named split. Lock files need every common wheel of a release to have the same."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from email.message import Message

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.errors import BadInputError
from wheelyard.gpu.split.outputs import fields_without, header_file
from wheelyard.wheel import WheelName, WheelReader

_WINDOWS_MACHINES = {"win_amd64": "AMD64", "win_arm64": "ARM64", "win32": "x86"}
_SHARED_WITH_PARTS = ("author", "author-email", "license", "license-expression", "license-file", "requires-python")


def platform_marker(name: WheelName) -> str:
    """The marker that is true where the wheel installs; empty for any platform."""
    tag = name.platform_tags[0]
    if tag in _WINDOWS_MACHINES:
        return f'sys_platform == "win32" and platform_machine == "{_WINDOWS_MACHINES[tag]}"'
    if match := re.fullmatch(r"(?:(?:many|musl)linux(?:\d+|_\d+_\d+)|linux)_(\w+)", tag):
        return f'sys_platform == "linux" and platform_machine == "{match[1]}"'
    if match := re.fullmatch(r"macosx_\d+_\d+_(?:(arm64|x86_64)|\w+)", tag):
        return 'sys_platform == "darwin"' + (f' and platform_machine == "{match[1]}"' if match[1] else "")
    return ""


def requirements_of(reader: WheelReader) -> list[str]:
    try:
        return [str(Requirement(text)) for text in reader.metadata.get_all("Requires-Dist", [])]
    except InvalidRequirement as error:
        raise BadInputError(
            f"{reader.path.name}: METADATA has a bad Requires-Dist: {error}", "Correct it and build the wheel again."
        ) from error


def is_optional(requirement: str) -> bool:
    return bool(re.search(r"\bextra\b", str(Requirement(requirement).marker)))


def only_where(requirement: str, *markers: str) -> str:
    parsed = Requirement(requirement)
    conditions = [f"({parsed.marker})"] if parsed.marker else []
    parsed.marker = None
    conditions += filter(None, markers)
    return str(Requirement(f"{parsed} ; {' and '.join(conditions)}")) if conditions else requirement


def common_metadata(
    template: Message, version: str, required: Mapping[str, Sequence[str]], parts: Iterable[tuple[str, str, str]]
) -> bytes:
    """`required` has the requirements for each platform's marker; `parts` each part's name, extra and marker."""
    everywhere = set.intersection(*map(set, required.values()))
    requirements = [
        text if text in everywhere else only_where(text, marker) for marker, texts in required.items() for text in texts
    ]
    extras = template.get_all("Provides-Extra", [])
    for name, extra, marker in parts:
        requirements.append(only_where(f"{name}=={version}", marker, f'extra == "{extra}"'))
        extras.append(extra)
    fields = [
        # Extras came with 2.1.
        ("Metadata-Version", max(str(template["Metadata-Version"]), "2.1")),
        ("Name", template["Name"]),
        ("Version", version),
        *fields_without(template, "metadata-version", "name", "version", "requires-dist", "provides-extra"),
        *(("Provides-Extra", extra) for extra in dict.fromkeys(extras)),
        *(("Requires-Dist", text) for text in dict.fromkeys(requirements)),
    ]
    return header_file(fields, str(template.get_payload()))


def part_metadata(template: Message, name: str, version: str, summary: str, required: Iterable[str]) -> bytes:
    return header_file(
        [
            ("Metadata-Version", max(str(template["Metadata-Version"]), "2.1")),
            ("Name", name),
            ("Version", version),
            ("Summary", summary),
            *((key, value) for key, value in template.raw_items() if key.lower() in _SHARED_WITH_PARTS),
            *(("Requires-Dist", text) for text in (f"{template['Name']}=={version}", *required)),
        ]
    )


def extras_of(reader: WheelReader) -> set[str]:
    return set(map(canonicalize_name, reader.metadata.get_all("Provides-Extra", [])))


def offers_parts(reader: WheelReader, parts: Iterable[tuple[str, str, str]]) -> bool:
    """Whether a wheel's own extras already bring in these parts, at its own version."""
    requirements = map(Requirement, requirements_of(reader))
    required = {
        canonicalize_name(each.name)
        for each in requirements
        if each.specifier.contains(reader.name.version, prereleases=True)
    }
    return all(extra in extras_of(reader) and name in required for name, extra, _ in parts)


def check_identity(reader: WheelReader) -> None:
    for key in ("Metadata-Version", "Name"):
        if not reader.metadata[key]:
            raise BadInputError(f"{reader.path.name}: METADATA has no {key}.", "Build the wheel again.")
