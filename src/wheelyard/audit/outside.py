"""The libraries that a build left out of its wheel on purpose, as the wheel's SBOM lists them."""

from __future__ import annotations

import json
from collections.abc import Mapping

from wheelyard.wheel import WheelReader

SBOM = "sboms/wheelyard.cdx.json"
_PROPERTY = "wheelyard:outside-library"
# By a library's file name: the dependency that installs it, or "" if the machine must have it.
Outside = Mapping[str, str]


def outside_properties(outside: Outside) -> list[dict[str, str]]:
    return [{"name": _PROPERTY, "value": f"{name} {project}".strip()} for name, project in sorted(outside.items())]


def read_outside(reader: WheelReader) -> Outside:
    """An SBOM that cannot be read excuses nothing."""
    member = f"{reader.dist_info}/{SBOM}"
    try:
        properties = json.loads(reader.read(member))["metadata"]["properties"] if member in reader.members else ()
        return dict(each["value"].partition(" ")[::2] for each in properties if each["name"] == _PROPERTY)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
