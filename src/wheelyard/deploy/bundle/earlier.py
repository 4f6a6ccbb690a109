"""The bundle that an update is made against, known by its record alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from wheelyard.deploy.bundle.gpu import Splitting
from wheelyard.deploy.bundle.record import Entry
from wheelyard.deploy.bundle.standalone.record import FORMAT_VERSION, RECORD, InstallError, parse_record
from wheelyard.errors import BadInputError
from wheelyard.files import read_text
from wheelyard.platforms.machine import Machine
from wheelyard.report import parse_versioned_json


def made_with(machine: Machine, splitting: Splitting | None) -> dict[str, object]:
    """All that shapes a bundle's wheel and its entry, but the file that it comes from."""
    return {
        "tag": machine.tags[0],
        "gpus": list(machine.capabilities()),
        "gpus_with_hidden": list(machine.capabilities(with_hidden=True)),
        "driver_cuda": machine.driver and machine.driver.cuda,
        "split": splitting and {"shrink": splitting.shrink, "modify_licensed": splitting.modify_licensed},
    }


class Earlier:
    def __init__(self, place: Path, output: Path) -> None:
        path = place / RECORD if place.is_dir() else place
        if path.resolve() == output / RECORD:
            raise BadInputError(f"The update would replace its own base, {output}.", "Give -o another folder.")
        text = read_text(path)
        parse_versioned_json(text, str(path), "bundle", FORMAT_VERSION)
        record = json.loads(text)
        try:
            self._wheels = {wheel.identity for wheel in parse_record(record, path).wheels}
        except InstallError as error:
            raise BadInputError(f"{path} is not a bundle's record.", f"Give --since the old {RECORD}.") from error
        self._made_with = record.get("made_with")
        self._by_source = {_key(each["source"]): each for each in record["wheels"] if "source" in each}

    @property
    def base(self) -> list[dict[str, str]]:
        return [{"filename": name, "sha256": sha256} for name, sha256 in sorted(self._wheels)]

    def has(self, entry: Entry) -> bool:
        return _key(entry) in self._wheels

    def made_from(self, source: Mapping[str, str], how: Mapping[str, object]) -> Entry | None:
        return self._by_source.get(_key(source)) if how == self._made_with else None


def _key(file: Mapping[str, str]) -> tuple[str, str]:
    return file["filename"], file["sha256"]
