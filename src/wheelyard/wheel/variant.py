"""Wheel variants, as PEP 825 has them: a wheel's `variant.json`, and the list of a release's variants."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelyard.errors import CheckFailedError
from wheelyard.files import write_text
from wheelyard.wheel.members import BadWheelError
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.reader import WheelReader

VARIANT_FILE = "variant.json"


def read_variant(reader: WheelReader) -> str | None:
    """The checked text of its `variant.json`. None for a wheel with no label."""
    label, member = reader.name.variant, f"{reader.dist_info}/{VARIANT_FILE}"
    if label is None:
        return None
    try:
        data = json.loads(reader.read(member)) if member in reader.members else {}
        namespaces, providers = data["default-priorities"]["namespace"], data.get("providers", {})
        is_sound = list(data["variants"]) == [label] and data["variants"][label].keys() <= {*namespaces}
        is_sound = is_sound and isinstance(data["$schema"], str) and isinstance(providers, dict)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        is_sound = False
    if not is_sound:
        raise BadWheelError(
            f"{reader.path.name} has the variant label {label!r}, and no {VARIANT_FILE} that describes just that one.",
            "Give the file its first name back, or build it again.",
            member=member,
        )
    return json.dumps(data, sort_keys=True)


def variant_lists(variants: Mapping[str, str]) -> dict[str, str]:
    """From each wheel's file name and `variant.json`: each release's NAME-VERSION-variants.json, by that name."""
    lists: dict[str, dict[str, Any]] = {}
    for filename, text in sorted(variants.items()):
        own, name = json.loads(text), _list_name(WheelName.parse(filename))
        merged = lists.setdefault(name, json.loads(text))
        shorter, longer = sorted((each["default-priorities"]["namespace"] for each in (own, merged)), key=len)
        pairs = [(own["$schema"], merged["$schema"]), (shorter, longer[: len(shorter)])]
        merged["default-priorities"]["namespace"] = longer
        for key in {"variants", "providers"} & own.keys():
            pairs += [(value, merged.setdefault(key, {}).setdefault(each, value)) for each, value in own[key].items()]
        for mine, theirs in pairs:
            if mine != theirs:
                raise CheckFailedError(
                    f"{filename} says {json.dumps(mine)} where another of its release says {json.dumps(theirs)}.",
                    "Make all of a release's variants with one tool, or give this one another version.",
                )
    return {name: json.dumps(merged, indent=2, sort_keys=True) + "\n" for name, merged in lists.items()}


def list_variants_beside(wheels: Iterable[Path]) -> None:
    """For `--find-links`: in their folders, list all the variants that are there of their releases."""
    names = {path: WheelName.parse(path.name) for path in wheels}
    for folder, start in {(path.parent, f"{n.distribution}-{n.version}-") for path, n in names.items() if n.variant}:
        variants = {}
        for path in (each for each in folder.glob("*.whl") if each.name.startswith(start)):
            with WheelReader(path) as reader:
                if text := read_variant(reader):
                    variants[path.name] = text
        for name, text in variant_lists(variants).items():
            write_text(folder / name, text)


def _list_name(name: WheelName) -> str:
    return f"{canonicalize_name(name.distribution).replace('-', '_')}-{Version(name.version)}-variants.json"
