import zipfile

import pytest

from support.wheels import DIST_INFO, findings_of, make_wheel, record_row
from wheelyard.audit import audit_wheel
from wheelyard.errors import BadInputError

INIT = "demo/__init__.py"
METADATA, RECORD, WHEEL = (f"{DIST_INFO}/{name}" for name in ("METADATA", "RECORD", "WHEEL"))


def with_row(tmp_path, row):
    with zipfile.ZipFile(make_wheel(tmp_path, {INIT: b"x"})) as archive:
        rows = [line for line in archive.read(RECORD).decode().splitlines() if not line.startswith(INIT)]
    return make_wheel(tmp_path, {INIT: b"x"}, after_record={RECORD: "\n".join([*rows, ",".join(row)])})


def test_a_sound_wheel_has_no_finding(tmp_path):
    files = {"demo/a, b.py": b"", "demo-1.0.data/scripts/tool": b"#!python"}
    path = make_wheel(tmp_path, files, after_record={"demo/": b"", f"{RECORD}.jws": b"{}"})
    result = audit_wheel(path, own_build=True)
    assert (result.path, result.passed, result.findings, result.binaries) == (path, True, (), {})


def test_only_a_path_that_is_no_file_raises(tmp_path):
    with pytest.raises(BadInputError, match="Cannot read"):
        audit_wheel(tmp_path / "demo-1.0-py3-none-any.whl")


@pytest.mark.parametrize(
    ("change", "rule", "member"),
    [
        ({INIT: b"answer = 43\n"}, "record-hash", INIT),
        ({"demo/extra.py": b""}, "record-unlisted", "demo/extra.py"),
        ({INIT: None}, "record-absent", INIT),
        ({RECORD: None}, "archive", RECORD),
        ({RECORD: b"two,fields"}, "archive", RECORD),
        ({RECORD: b"\xff"}, "archive", RECORD),
        ({"../escaped.py": b""}, "archive", "../escaped.py"),
    ],
)
def test_a_changed_wheel_fails_naming_the_member(tmp_path, change, rule, member):
    path = make_wheel(tmp_path / "work", after_record=change)
    result = audit_wheel(path)
    assert not result.passed
    assert findings_of(result) == [(rule, "error", member)]
    assert member in result.findings[0].message
    assert set(tmp_path.rglob("*")) == {path.parent, path}


@pytest.mark.parametrize(
    ("row", "rules"),
    [
        (record_row(INIT, b"x", "sha512"), []),
        (record_row(INIT, b"x", "md5"), ["record-hash"]),
        ([INIT, "", ""], ["record-hash"]),
        ([*record_row(INIT, b"x")[:2], "2"], ["record-size"]),
    ],
)
def test_record_rows(tmp_path, row, rules):
    assert [finding.rule for finding in audit_wheel(with_row(tmp_path, row)).findings] == rules


def test_a_truncated_wheel_is_a_finding(tmp_path):
    path = make_wheel(tmp_path)
    path.write_bytes(path.read_bytes()[:-40])
    (finding,) = audit_wheel(path).findings
    assert (finding.rule, finding.severity) == ("archive", "error")
    assert f"{path.name} is truncated" in finding.message


def test_a_damaged_member_does_not_hide_other_faults(tmp_path):
    files = {"demo/a": b"sound" * 100_000}
    path = make_wheel(tmp_path, files, after_record={"demo/b": b""}, compression=zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"sound", b"wound", 1))
    assert findings_of(audit_wheel(path)) == [
        ("archive", "error", "demo/a"),
        ("record-unlisted", "error", "demo/b"),
    ]


@pytest.mark.parametrize(
    ("new_name", "rules"),
    [
        ("Demo-1.0.0-py3-none-any.whl", []),
        ("other-1.0-py3-none-any.whl", ["dist-info-name", "metadata"]),
        ("demo-1.0+sm86-py3-none-any.whl", ["dist-info-name", "metadata"]),
        ("demo-1.0-py3-none-manylinux_2_28_aarch64.whl", ["wheel-tags"]),
        ("demo-1.0-py2.py3-none-any.whl", ["wheel-tags"]),
        ("demo-1.0-1sm86-py3-none-any.whl", ["build-tag"]),
        ("demo.whl", ["archive"]),
    ],
)
def test_a_renamed_or_retagged_wheel(tmp_path, new_name, rules):
    path = make_wheel(tmp_path / "made").rename(tmp_path / new_name)
    assert [finding.rule for finding in audit_wheel(path).findings] == rules


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        ({METADATA: "Metadata-Version: 2.1\nName: demo\nVersion: 2.0\n"}, ["metadata"]),
        ({METADATA: ""}, ["metadata"]),
        ({WHEEL: "Wheel-Version: 2.0\nTag: py2.py3-none-any\n"}, ["wheel-version"]),
        ({WHEEL: ""}, ["wheel-version", "wheel-tags"]),
        ({"demo-1.0.data/nowhere/a": ""}, ["install-path"]),
        ({"demo/a": "1", "demo-1.0.data/purelib/demo/a": "2"}, ["install-path"]),
    ],
)
def test_what_installers_would_trip_on(tmp_path, files, rules):
    result = audit_wheel(make_wheel(tmp_path, files, tag="py2.py3-none-any"))
    assert [finding.rule for finding in result.findings] == rules
    assert not result.passed


@pytest.mark.parametrize(("platform", "passed"), [("manylinux_2_28_x86_64", True), ("win_amd64", False)])
def test_names_that_differ_only_in_case(tmp_path, platform, passed):
    path = make_wheel(tmp_path, {"demo/a": "1", "demo/A": "2"}, tag=f"py3-none-{platform}")
    assert audit_wheel(path).passed == passed


def test_unusual_compression_warns(tmp_path):
    result = audit_wheel(make_wheel(tmp_path, compression=zipfile.ZIP_LZMA))
    assert findings_of(result) == [("compression", "warning", METADATA)]


def test_a_wheel_over_the_size_limit_says_what_fills_it(tmp_path):
    path = make_wheel(tmp_path, {"demo/large": bytes(50_000)}, compression=zipfile.ZIP_STORED)
    assert audit_wheel(path, max_size=path.stat().st_size).passed
    (finding,) = audit_wheel(path, max_size=path.stat().st_size - 1).findings
    assert (finding.rule, finding.severity) == ("max-size", "error")
    assert "demo/large (50.0 kB)" in finding.message
