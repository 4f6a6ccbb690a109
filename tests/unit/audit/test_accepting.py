import json
import re

import pytest
from click.testing import CliRunner

from support.machine import CHECKOUT
from support.wheels import make_wheel
from wheelyard import BadInputError, CheckFailedError, audit_wheel, publish_wheels
from wheelyard.audit.accepting import ACCEPTABLE, UNUSABLE
from wheelyard.cli import wheelyard


@pytest.fixture
def wheel(tmp_path):
    """It has seven errors of `install-path`, and one of `wheel-tags`."""
    path = make_wheel(tmp_path, files={f"demo-1.0.data/odd{number}/file": "" for number in range(7)})
    return path.rename(path.with_name(path.name.replace("py3", "py2")))


def test_only_the_named_rules_are_let_through_and_they_are_still_shown(wheel):
    def audit(*words):
        return CliRunner().invoke(wheelyard, ["audit", str(wheel), *words])

    one = audit("--accept", "install-path")
    assert (one.exit_code, "error [wheel-tags]" in one.stdout, "accepted [install-path]" in one.stdout) == (
        1,
        True,
        True,
    )
    both = audit("--accept", "[install-path]", "--accept", "wheel-tags,cpu-level", "--json")
    assert both.exit_code == 0
    assert {(each["severity"], each["accepted"]) for each in json.loads(both.stdout)["results"][0]["findings"]} == {
        ("warning", True)
    }
    assert both.stderr == "--accept cpu-level matches no error.\n"


def test_the_index_records_what_was_accepted(tmp_path, wheel):
    with pytest.raises(CheckFailedError, match=r"(?s)wheel-tags.*--accept RULE"):
        publish_wheels(wheel, tmp_path / "index", accept=["install-path"])
    publish_wheels(wheel, tmp_path / "index", accept=["install-path", "wheel-tags"])
    (row,) = json.loads((tmp_path / "index/projects/demo.json").read_text())["files"]
    assert [each["rule"] for each in row["accepted"]] == ["wheel-tags", *["install-path"] * 6]
    assert row["accepted"][0]["message"] == audit_wheel(wheel).findings[0].message
    assert row["accepted"][-1]["message"] == "and 2 more"


@pytest.mark.parametrize(("rule", "message"), [("wheel-tag", "Did you mean 'wheel-tags'"), ("archive", "cannot be")])
def test_a_rule_that_cannot_be_accepted_is_refused(wheel, rule, message):
    with pytest.raises(BadInputError, match=message):
        audit_wheel(wheel, accept=rule)


def test_every_documented_rule_is_known():
    table = (CHECKOUT / "docs/reference/audit.md").read_text().partition("| rule | severity | finds |")[2]
    cells = [line.split("|")[1] for line in table.partition("\n\n")[0].strip().splitlines()]
    assert {*re.findall(r"`(.+?)`", "".join(cells))} == {*ACCEPTABLE, *UNUSABLE}
