import json
from dataclasses import replace

import pytest

from support.machine import CHECKOUT
from wheelyard.errors import BadInputError
from wheelyard.report import FORMAT_VERSION, read_report, report_path, with_trial, write_report

# Users keep their reports: never edit this sample. A new format gets a sample of its own.
VERSION_1 = (CHECKOUT / "tests/samples/report-v1.json").read_text()


@pytest.fixture
def wheel(tmp_path):
    path = tmp_path / json.loads(VERSION_1)["wheel"]
    path.write_bytes(b"wheel")
    report_path(path).write_text(VERSION_1)
    return path


def test_version_1_opens(wheel):
    report = read_report(wheel)
    assert (report.target, report.evidence) == ("linux-aarch64", "emulated")
    assert report.trials[0].runner == "QEMU (cortex-a53)"
    assert report.inputs.config_settings["cmake.args"] == ("-DA=1", "-DB=2")


def test_round_trip(wheel):
    report = read_report(wheel)
    report_path(wheel).unlink()
    assert read_report(wheel) is None
    write_report(wheel, report)
    assert read_report(wheel) == report
    assert set(wheel.parent.iterdir()) == {wheel, report_path(wheel)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps({"format_version": FORMAT_VERSION + 1, "new": 1}), "Upgrade wheelyard"),
        (VERSION_1[:100], "not valid JSON"),
        ("[]", "not a wheelyard report"),
        ('{"format_version": 1}', "lacks the key 'wheel'"),
        (VERSION_1.replace('"emulated"', '"guessed"'), "cannot be 'guessed'"),
    ],
    ids=["newer", "cut", "other", "empty", "evidence"],
)
def test_refused(wheel, text, words):
    report_path(wheel).write_text(text)
    with pytest.raises(BadInputError, match=words):
        read_report(wheel)


def test_report_of_other_bytes_is_refused(wheel):
    wheel.write_bytes(b"other")
    with pytest.raises(BadInputError, match="SHA-256 differs"):
        read_report(wheel)


def test_best_evidence_stays_and_a_repeated_trial_counts_once(wheel):
    report = read_report(wheel)
    (emulated,) = report.trials
    native = replace(emulated, evidence="native")
    report = with_trial(with_trial(report, native), emulated)
    assert (report.evidence, report.trials) == ("native", (native, emulated))
