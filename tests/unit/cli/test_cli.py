import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import wheelyard as package
from support.machine import wheelyard
from support.wheels import make_wheel
from wheelyard import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The CLI in this process, in a folder with a small project."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "My.Demo"\nversion = "1.0"\n')

    def run(*arguments, status=0):
        result = CliRunner().invoke(cli.wheelyard, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def test_plan(run):
    arguments = ("plan", "-t", "amd64", "--python", "3.12")
    (job,) = json.loads(run(*arguments, "--json").stdout)["jobs"]
    assert (job["file_name"], job["evidence"]) == ("my_demo-1.0-cp312-cp312-manylinux_2_28_x86_64.whl", "native")
    assert job["file_name"] in run(*arguments).stdout


def test_doctor(run, monkeypatch):
    assert "fetched on first use" in run("doctor").stdout
    monkeypatch.setenv("WHEELYARD_OFFLINE", "1")
    checks = json.loads(run("doctor", "--json", status=3).stdout)["checks"]
    assert {check["subject"] for check in checks if not check["works"] and check["mend"]} >= {"ziglang", "ninja"}


def test_audit_statuses(run, tmp_path):
    wheel = make_wheel(tmp_path)
    assert "passed" in run("audit", wheel).stdout
    assert "FAILED" in run("audit", wheel, "--max-size", "10", status=1).stdout
    missing, good = json.loads(run("audit", "no-1-py3-none-any.whl", wheel, "--json", status=2).stdout)["results"]
    assert (missing["passed"], missing["error"]["exit_status"], good["passed"]) == (False, 2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan", "absent"], "does not exist"),
        (["build", "-t", "aarch46"], "Unknown target"),
        (["build", "--no-test", "--require-run"], "contradict"),
        (["build", "--max-size", "big"], "not a size"),
        (["plan", "--tagret"], "--tagret"),
    ],
)
def test_errors_are_data_on_stdout_and_words_on_stderr(run, arguments, words):
    result = run(*arguments, "--json", status=2)
    error = json.loads(result.stdout)["error"]
    assert words in error["cause"]
    assert words in result.stderr
    assert error["exit_status"] == 2
    assert run(*arguments, status=2).stdout == ""


def test_traceback_only_when_verbose(run, monkeypatch):
    # A stand-in for a fault in wheelyard.
    monkeypatch.setattr("wheelyard.pipeline.doctor.diagnose", lambda: 1 / 0)
    quiet = run("doctor", status=1).stderr
    assert "--verbose shows where" in quiet
    assert "Traceback" not in quiet
    assert "Traceback" in run("doctor", "--verbose", status=1).stderr


def test_markup_in_names_stays_text(run, tmp_path):
    name = "[red]:smile:[/bold]"
    assert name in run("plan", name, status=2).stderr
    assert name in run("audit", make_wheel(tmp_path / name)).stdout
    (tmp_path / "pyproject.toml").write_text(f'[tool.wheelyard]\ntest-command = "{name}\\u001b[2J\\u009b"')
    assert f"`{name}[2J`" in run("plan").stdout


def test_a_name_that_stdout_cannot_encode(tmp_path):
    assert r"\u8f2a" in wheelyard("audit", make_wheel(tmp_path / "輪"), env={"PYTHONIOENCODING": "cp1252"}).stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "wheelyard", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    heavy = {"rich", "elftools", "packaging", "filelock", "rattler", "conan", "wheelyard.build", "wheelyard.audit"}
    assert imported & heavy == set()


def test_public_names_resolve():
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__


def test_a_second_interrupt_is_ignored_while_the_cleanup_handles_an_error_of_its_own():
    program = """\
import signal
from wheelyard import cli
cli.wheelyard = lambda **_: None
cli.main()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    try:
        int("self")
    except ValueError:
        signal.raise_signal(signal.SIGINT)
    print("cleaned up")
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=False).stdout == b"cleaned up\n"
