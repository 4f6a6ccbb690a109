import hashlib
import json

import pytest

from support.machine import CHECKOUT, wheelyard
from support.wheels import make_wheel
from wheelyard import BadInputError, CheckFailedError, import_results, read_report
from wheelyard.report import report_path
from wheelyard.testing.kit.format import read_results

# Users keep their results: never edit this sample. A new format gets a sample of its own.
SAMPLE = CHECKOUT / "tests/samples/results-v1.json"
VERSION_1 = json.loads(SAMPLE.read_text())
UNDER_ROSETTA = VERSION_1["machine"] | {"emulator": "Rosetta"}


@pytest.fixture
def wheel(tmp_path):
    return make_wheel(tmp_path / "wheels", tag="py3-none-macosx_11_0_x86_64")


def results_for(wheel, encoding="utf-8", newline="\n", **changes):
    path = wheel.parent.parent / "results.json"
    data = VERSION_1 | {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()} | changes
    path.write_text(json.dumps(data, indent=2), encoding=encoding, newline=newline)
    return path


def test_version_1_opens():
    results = read_results(SAMPLE)
    assert (results.passed, results.machine.system, results.loaded) == (True, "Darwin", ("demo/libdemo.dylib",))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_results_as_windows_tools_save_them(wheel, encoding):
    import_results(results_for(wheel, encoding, "\r\n"), [wheel])
    assert read_report(wheel).evidence == "native"


def test_evidence_rises_never_falls_and_a_repeat_changes_nothing(wheel):
    assert import_results(results_for(wheel, machine=UNDER_ROSETTA), [wheel]).report.evidence == "emulated"
    assert import_results(results_for(wheel), [wheel]).report.evidence == "native"
    before = report_path(wheel).read_bytes()
    assert import_results(results_for(wheel, machine=UNDER_ROSETTA), [wheel]).report.evidence == "native"
    assert report_path(wheel).read_bytes() == before


def test_a_universal_wheel_is_noted_until_both_macs_have_run_it(tmp_path):
    wheel = make_wheel(tmp_path / "wheels", tag="py3-none-macosx_11_0_universal2")

    def untried(cpu):
        report = import_results(results_for(wheel, machine=VERSION_1["machine"] | {"machine": cpu}), [wheel]).report
        return [each.message.partition(".")[0] for each in report.findings if " code" in each.message]

    assert untried("arm64") == ["Not tried with its x86_64 code"]
    assert untried("x86_64") == []


def test_the_wheel_is_chosen_by_its_bytes(wheel, tmp_path):
    namesake = make_wheel(tmp_path / "other", {"demo/__init__.py": ""}, tag="py3-none-macosx_11_0_x86_64")
    assert import_results(results_for(wheel), [namesake, wheel.parent]).wheel == wheel
    assert read_report(namesake) is None


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"sha256": "0" * 64}, BadInputError, "SHA-256 differs"),
        ({"passed": False, "failure": "It crashed."}, CheckFailedError, "It crashed"),
        ({"passed": "false"}, BadInputError, "must be true or false"),
        ({"format_version": 2, "new": 1}, BadInputError, "Upgrade wheelyard"),
        ({"machine": VERSION_1["machine"] | {"system": "Linux"}}, BadInputError, "come from Linux"),
    ],
    ids=["other bytes", "failed", "not a boolean", "newer", "other system"],
)
def test_refused(wheel, changes, kind, words):
    with pytest.raises(kind, match=words):
        import_results(results_for(wheel, **changes), [wheel])
    assert read_report(wheel) is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Missing argument"),
        (["--import", SAMPLE], "not in wheels/"),
        (["--import", SAMPLE.with_name("kit-v1.json")], "does not hold a kit's results"),
        (["--import", SAMPLE, "--export", "kit"], "contradict"),
        (["a.whl", "b.whl", "--export", "kit"], "A kit holds one wheel"),
    ],
)
def test_bad_usage(arguments, words, tmp_path):
    shown = wheelyard("test", *arguments, "--json", cwd=tmp_path, status=2).stdout
    assert words in json.loads(shown)["error"]["cause"]
