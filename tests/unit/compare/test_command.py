"""`wheelyard compare` as users run it: finding the release, accepting losses, its output and its errors."""

import json
import os
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from support.file_server import file_server
from support.splits import gpu_wheel
from support.wheels import extension, make_wheel
from wheelyard import cli, init_project, split_wheels

LINUX = "cp311-cp311-manylinux_2_28_x86_64"
FULL, LESS = {"demo/a.py": "", "demo/b.py": ""}, {"demo/a.py": ""}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The only index that is set."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "TWINE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("WHEELYARD_OFFLINE", raising=False)
    monkeypatch.setattr("wheelyard.resolver.clients.pip_settings._all_settings", dict)
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)
    with file_server() as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple/")
        yield server


@pytest.fixture
def publish(server, tmp_path):
    def publish(version, files=FULL, tag=LINUX, attributes="", name="demo"):
        server.publish(make_wheel(tmp_path / "published", files, version=version, tag=tag, name=name), attributes)

    return publish


def run(*arguments, status=0):
    result = CliRunner().invoke(cli.wheelyard, ["compare", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def data(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def test_the_last_release_is_taken_and_only_one_of_its_wheels_is_fetched(server, publish, tmp_path):
    for tag in (LINUX, "cp312-cp312-manylinux_2_28_x86_64", "cp311-cp311-win_amd64"):
        publish("1.10", tag=tag)
    publish("1.9")
    publish("1.11", attributes="data-yanked")
    publish("2.0rc1")
    make_wheel(tmp_path / "wheels/deep", LESS, version="2.0", tag=LINUX)
    result = data("wheels", status=1)
    assert result["reference"] == "demo 1.10"
    assert [(each["id"], each["kind"], each["lost"]) for each in result["differences"]] == [
        ("platform:windows-amd64", "platform", True),
        ("python:3.12", "python", True),
        ("module:demo.b", "module", True),
    ]
    assert {path for path, _ in server.requests if ".whl" in path} == {f"/files/demo-1.10-{LINUX}.whl"}
    assert data("wheels", "--with", "Demo==1.11", status=1)["reference"] == "demo 1.11"


def test_previous_passes_a_first_release_and_keeps_a_fix_to_its_series(publish, tmp_path):
    make_wheel(tmp_path / "wheels", LESS, version="1.1", tag=LINUX)
    assert "no earlier release" in run("wheels", "--previous").stdout
    publish("1.0", LESS)
    publish("2.0")
    assert data("wheels", "--previous")["reference"] == "demo 1.0"
    assert "demo 2.0 is later" in run("wheels", status=1).stdout


def test_published_gpu_parts_are_found_under_their_own_names(server, tmp_path):
    split_wheels([gpu_wheel(tmp_path)], "split", architectures=["7.5", "8.6"], layout="named")
    for wheel in tmp_path.glob("split/**/*.whl"):
        server.publish(wheel)
    next(tmp_path.glob("split/**/demo_sm75-*.whl")).unlink()
    result = data("split", status=1)
    assert [each["part"] for each in result["wheels"]] == [None, "sm86"]
    assert [each["id"] for each in result["differences"]] == ["part:sm75"]


def test_accepting(publish, tmp_path):
    for tag in (LINUX, "cp311-cp311-win_amd64"):
        publish("0.9", tag=tag)
        make_wheel(tmp_path / "wheels", LESS, tag=tag)
    publish("0.9", tag="cp311-cp311-win32")
    (tmp_path / "accept.txt").write_text("# Gone.\n\nmodule:demo.b@windows-*  # Only there.\nmodule:typo\n")
    result = data("wheels", "--accept", "platform:*", "--accept-file", "accept.txt", status=1)
    assert {(each["id"], *each["platforms"]): each["accepted"] for each in result["differences"] if each["lost"]} == {
        ("platform:windows-x86", "windows-x86"): True,
        ("module:demo.b", "windows-amd64"): True,
        ("module:demo.b", "linux-x86_64"): False,
    }
    assert result["unmatched"] == ["module:typo"]
    shown = run("wheels", "--accept", "platform:*", "--accept", "module:demo.*", "--accept", "file:x").stdout
    assert "no such difference: file:x" in shown
    assert "Nothing is lost but the 2 accepted." in shown


def test_the_tables_fit_80_columns_and_fold_long_lists(publish, tmp_path):
    pythons = [f"cp3{minor}-cp3{minor}" for minor in range(6, 15)] + [f"pp3{n}-pypy3{n}_pp73" for n in range(7, 12)]
    for python in pythons:
        publish("0.9", {f"demo/m{number}.py": "" for number in range(30)}, tag=f"{python}-manylinux2014_x86_64")
    make_wheel(tmp_path / "wheels", LESS, tag=LINUX)
    shown = run("wheels", status=1).stdout
    assert max(map(len, shown.splitlines())) <= 80
    for words in ("glibc 2.28, was 2.17", "module:demo.m7 ", "22 more", "pypy3.11", "--accept 'python:*'"):
        assert words in shown
    assert "module:demo.m29" not in shown
    assert "module:demo.m29" in run("wheels", "--verbose", status=1).stdout


def test_a_folder_of_many_releases_gives_the_projects_last_other_one(server, tmp_path):
    for name, version in (("demo", "0.8"), ("demo", "0.9"), ("other", "3")):
        make_wheel(tmp_path / "old", name=name, version=version)
    assert data(make_wheel(tmp_path / "old"), "--with", "old")["reference"] == "demo 0.9"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["wheels", "--with", "absent"], "never been published"),
        (["wheels", "--with", "demo==7"], "The latest with wheels: 0.9."),
        (["wheels", "--with", "demo 7"], "neither a path nor"),
        (["wheels", "--with", "./absent"], "not a file or a folder"),
        (["wheels", "--with", "./wheels", "--previous"], "no release to look for"),
        (["wheels", "other"], "several projects"),
        (["wheels", "published"], "several versions"),
        (["wheels", "--accept-file", "absent.txt"], "absent.txt"),
        (["cut"], "demo-1.0-py3-none-any.whl"),
        (["corrupt"], f"demo-1.0-{LINUX}.whl: m.so"),
    ],
)
def test_errors(publish, tmp_path, arguments, words):
    publish("0.9")
    make_wheel(tmp_path / "wheels")
    make_wheel(tmp_path / "other", name="demo_tools")
    os.truncate(make_wheel(tmp_path / "cut"), 200)
    if arguments == ["corrupt"]:
        make_wheel(tmp_path / "corrupt", {"m.so": extension()[:200]}, tag=LINUX)
    assert words in run(*arguments, status=2).stderr


def test_offline(server, tmp_path, monkeypatch):
    wheel = make_wheel(tmp_path)
    monkeypatch.setenv("WHEELYARD_OFFLINE", "1")
    assert "--with PATH" in run(wheel, status=3).stderr
    run(wheel, "--with", wheel)
    assert server.requests == []


def test_the_workflow_compares_with_its_own_index_before_it_publishes(server, publish, tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "demo"\nversion = "1.0"\n')
    jobs = yaml.safe_load(init_project(tmp_path)[1].path.read_text())["jobs"]
    (plan,) = (step for step in jobs["plan"]["steps"] if step.get("name") == "Plan")
    make_wheel(tmp_path / "wheels", LESS, tag=LINUX)
    (tmp_path / "plan").mkdir()
    server.login, server.files["/simple/"] = b"me:secret", b"<title>Simple index</title>"
    variables = {"WHEELYARD_PROJECT": ".", "WHEELYARD_INDEX_URL": server.url, "GITHUB_OUTPUT": "output"}
    variables |= {"UV_DEFAULT_INDEX": f"{server.url}/public/", "TWINE_USERNAME": "me", "TWINE_PASSWORD": "secret"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    def comparison():
        """The steps run with stand-ins that print their arguments."""
        script = 'wheelyard() { echo "$@"; }; python() { :; }\n' + plan["run"] + jobs["publish"]["steps"][-1]["run"]
        first, second = map(str.split, subprocess.check_output(["bash", "-ec", script], text=True).splitlines())
        assert (first[0], second[0]) == ("compare", "publish")
        return first[1:]

    run(*comparison())
    publish("0.9")
    run(*comparison(), status=1)
    (tmp_path / "wheelyard-accept.txt").write_text("module:demo.b\n")
    run(*comparison())
    assert not any(path.startswith("/public") for path, _ in server.requests)
