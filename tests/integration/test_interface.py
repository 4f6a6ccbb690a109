"""Nothing of a released interface is gone or changed."""

import json
import re

import pytest

from support.interface import RECORDS, breaks, facts_from_child
from support.interface.parts import PARTS, describe
from support.machine import CHECKOUT

RELEASES = {path.stem: json.loads(path.read_text()) for path in RECORDS.glob("*.json")}
SAMPLE = """
from dataclasses import dataclass

__all__ = ["Result", "work"]

@dataclass
class _Inner:
    size: int

@dataclass
class Result:
    inner: _Inner
    def show(self) -> str: ...

def work(first, second=0, *, flag=False) -> Result: ...
"""


@pytest.mark.parametrize("part", PARTS)
def test_every_release_still_holds(part, felloe_build, tmp_path):
    present = describe(part, CHECKOUT, lambda: felloe_build("linux-x86_64")[0], tmp_path)
    assert RELEASES["a069ecf"][part]
    broken = [f"{name}: {each}" for name, record in RELEASES.items() for each in breaks(record[part], present)]
    assert not broken, "\n".join(["Users of a release rely on these. Keep them, and add beside them:", *broken])


@pytest.mark.parametrize("release", RELEASES)
def test_the_record_has_the_output_of_every_command_with_json(release):
    commands, outputs = RELEASES[release]["commands"], RELEASES[release]["outputs"]
    with_flag = {match[1] for name in commands if (match := re.fullmatch(r"wheelyard (.*) --json", name))}
    assert with_flag == {re.match("[^,:]+", name)[0] for name in outputs if name.endswith(": json")}


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("flag=False", "flag=False, more=1", None),
        ("first,", "first=1,", None),
        ("size: int", "size: int\n    more: str", None),
        ("_Inner", "_Renamed", None),
        ("flag=False", "flag=False, more", "sample.work requires"),
        ("flag=False", "flag=0", "sample.work(flag) default"),
        ("second=0", "more=0, second=0", "sample.work(second) position"),
        ("size: int", "length: int", "sample.Result.inner.size"),
        ("def show", "def _show", "sample.Result.show"),
        (', "work"', "", "sample.work"),
    ],
)
def test_additions_pass_and_changes_do_not(tmp_path, old, new, broken):
    def facts(name, source):
        (tmp_path / name).mkdir()
        (tmp_path / name / "sample.py").write_text(source)
        return facts_from_child("python_api", "sample", path=[tmp_path / name])

    found = breaks(facts("released", SAMPLE), facts("changed", SAMPLE.replace(old, new)))
    assert [each.partition(":")[0] for each in found[:1]] == ([broken] if broken else [])
