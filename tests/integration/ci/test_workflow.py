"""The workflow that `init` writes and the one that it wrote in the first release: their steps, and whole under act."""

import json
import os
import re
import shutil
import subprocess
import sysconfig

import pytest
import yaml

from support.act import run_act
from support.machine import CHECKOUT
from support.servers import PASSWORD, USER, pypiserver
from wheelyard import init_project

WORKFLOW = ".github/workflows/wheels-my-tiny.yml"
BUILD_SDIST = """
def build_sdist(sdist_directory, config_settings=None):
    import tarfile

    Path("PKG-INFO").write_text("Metadata-Version: 2.2\\nName: tiny\\nVersion: 1.0\\n")
    with tarfile.open(Path(sdist_directory, "tiny-1.0.tar.gz"), "w:gz") as archive:
        archive.add(".", "tiny-1.0")
    return "tiny-1.0.tar.gz"
"""
needs_act = pytest.mark.skipif(not shutil.which("act"), reason="needs act, from conda-forge")


@pytest.fixture(params=["current", "released"])
def age(request):
    return request.param


@pytest.fixture
def repository(tmp_path, age, monkeypatch):
    root = tmp_path / "source"
    project = shutil.copytree(CHECKOUT / "tests/samples/tiny", root / "my tiny")
    with (project / "pyproject.toml").open("a") as pyproject:
        pyproject.write('targets = ["linux-x86_64"]\n')
    with (project / "backend.py").open("a") as backend:
        backend.write(BUILD_SDIST)
    git = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    with monkeypatch.context() as patch:
        patch.setenv("WHEELYARD_OFFLINE", "1")
        init_project(project)
    if age == "released":
        shutil.copyfile(CHECKOUT / "tests/samples/workflow-v1.yml", root / WORKFLOW)
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "--quiet", "--message", "Start"], check=True)
    return root


def push_tag(repository, tag, *options):
    event = repository.parent / "event.json"
    event.write_text(json.dumps({"ref": f"refs/tags/{tag}"}))
    return run_act(repository, repository / WORKFLOW, repository.parent / "run", "--eventpath", event, *options)


def run_steps(workflow, job, names, folder, matrix):
    """A stand-in for GitHub's runner, on a push of the tag v1.0. All jobs share one folder."""
    context = {f"matrix.{key}": value for key, value in matrix.items()} | {
        "vars.WHEELYARD_SOURCE": "./",
        "github.ref_type == 'tag' && github.ref_name || ''": "v1.0",
    }
    runner = {"PATH": f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}", "GITHUB_OUTPUT": str(folder / "output")}
    steps = {step.get("name"): step for step in workflow["jobs"][job]["steps"]}
    for step in (steps[name] for name in names):
        given = workflow["env"] | workflow["jobs"][job].get("env", {}) | step.get("env", {})
        env = {name: re.sub(r"\${{ (.*) }}", lambda match: context[match[1]], str(given[name])) for name in given}
        command = ["bash", "-euo", "pipefail", "-c", step["run"]]
        subprocess.run(command, env=os.environ | runner | env, cwd=folder, check=True)


def test_the_steps_lead_from_a_plan_to_a_checked_release(repository, age, tmp_path):
    with (repository / "my tiny/backend.py").open("a") as backend:
        backend.write(f"Path({str(tmp_path / 'seen')!r}).write_text(' '.join(os.environ))\n")
    workflow = yaml.safe_load((repository / WORKFLOW).read_text())
    (tmp_path / "plan").mkdir()
    run_steps(workflow, "plan", ["Plan"], tmp_path, {})
    outputs = dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
    (build,), (hardware,) = json.loads(outputs["build"]), json.loads(outputs["hardware"])
    if age == "current":
        run_steps(workflow, "sdist", ["Make the sdist"], tmp_path, {})
        shutil.copytree(tmp_path / "sdist", tmp_path / "wheels")
    run_steps(workflow, "build", ["Build", "Export the tests"], tmp_path, build)
    run_steps(workflow, "hardware", ["Run the kit"], tmp_path, hardware)
    run_steps(workflow, "collect", ["Import the results", "Check that the matrix is complete"], tmp_path, {})

    (report,) = tmp_path.glob("wheels/*.whl.report.json")
    assert json.loads(report.read_text())["trials"][-1]["runner"].endswith("from a kit")
    bare = {"PROJECT", "TARGETS", "TARGET", "CUDA", "VARIANTS"} - os.environ.keys()
    assert bare & {*(tmp_path / "seen").read_text().split()} == (bare if age == "released" else set())


@pytest.mark.parametrize("age", ["current"])
@pytest.mark.parametrize(
    ("url", "password", "is_trusted"),
    [
        ("https://upload.pypi.org/legacy/", "", True),
        ("https://upload.pypi.org/legacy/", "token", False),
        ("https://index.example/", "", False),
    ],
)
def test_only_pypi_with_no_password_gets_the_jobs_identity(repository, tmp_path, url, password, is_trusted):
    """A shell function that prints its arguments stands in for wheelyard."""
    job = yaml.safe_load((repository / WORKFLOW).read_text())["jobs"]["publish"]
    (tmp_path / "plan").mkdir()
    script = 'wheelyard() { echo "$@"; }\n' + job["steps"][-1]["run"]
    env = os.environ | {"WHEELYARD_INDEX_URL": url, "TWINE_PASSWORD": password}
    printed = subprocess.check_output(["bash", "-ec", script], env=env, cwd=tmp_path, text=True)
    assert printed.endswith(f"publish wheels --index {url}{' --trusted-publishing --attest' * is_trusted}\n")
    assert job["permissions"] == {"id-token": "write"}


@pytest.mark.slow
@needs_act
@pytest.mark.parametrize(("tag", "published"), [("v1.0", 1), ("v2.0", 0)])
def test_only_the_tag_of_the_version_is_published(repository, age, tmp_path, tag, published):
    with pypiserver(tmp_path / "server") as server:
        options = ["--var", f"WHEELYARD_SOURCE={CHECKOUT.as_uri()}", "--var", f"WHEELYARD_INDEX_URL={server.url}"]
        options += ["--secret", f"WHEELYARD_INDEX_USERNAME={USER}", "--secret", f"WHEELYARD_INDEX_PASSWORD={PASSWORD}"]
        result = push_tag(repository, tag, *options)
        files = published * (2 if age == "current" else 1)
        assert (len(server.file_names()), result.returncode) == (files, 1 - published), result.stdout
    assert ("it should be v1.0" in result.stdout) != published
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("run/artifacts/release/*.whl.report.json")]
    assert [report["trials"][-1]["runner"].endswith("from a kit") for report in reports] == [True] * published


@pytest.mark.slow
@needs_act
def test_wheelyard_is_not_installed_by_name(repository):
    result = push_tag(repository, "v1.0", "--var", "WHEELYARD_SOURCE=wheelyard")
    assert result.returncode == 1
    assert "Set the repository variable WHEELYARD_SOURCE" in result.stdout
    assert "Install wheelyard" not in result.stdout
