"""The workflow that `init` writes, run by act from a tag to a real index."""

import json
import shutil
import subprocess

import pytest

from support.act import run_act
from support.machine import CHECKOUT
from support.servers import PASSWORD, USER, pypiserver
from wheelyard import init_project

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("act"), reason="needs act, from conda-forge")]


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "repository"
    project = shutil.copytree(CHECKOUT / "tests/samples/tiny", root / "my tiny")
    with (project / "pyproject.toml").open("a") as pyproject:
        pyproject.write('targets = ["linux-x86_64"]\n')
    git = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    init_project(project)
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "--quiet", "--message", "Start"], check=True)
    return root


def push_tag(repository, tag, *options):
    event = repository.parent / "event.json"
    event.write_text(json.dumps({"ref": f"refs/tags/{tag}"}))
    workflow = repository / ".github/workflows/wheels-my-tiny.yml"
    return run_act(repository, workflow, repository.parent / "run", "--eventpath", event, *options)


@pytest.mark.parametrize(("tag", "published"), [("v1.0", 1), ("v2.0", 0)])
def test_only_the_tag_of_the_version_is_published(repository, tmp_path, tag, published):
    with pypiserver(tmp_path / "server") as server:
        options = ["--var", f"WHEELYARD_SOURCE={CHECKOUT.as_uri()}", "--var", f"WHEELYARD_INDEX_URL={server.url}"]
        options += ["--secret", f"WHEELYARD_INDEX_USERNAME={USER}", "--secret", f"WHEELYARD_INDEX_PASSWORD={PASSWORD}"]
        result = push_tag(repository, tag, *options)
        assert (len(server.file_names()), result.returncode) == (published, 1 - published), result.stdout
    assert ("it should be v1.0" in result.stdout) != published
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("run/artifacts/release/*.report.json")]
    assert [report["trials"][-1]["runner"].endswith("from a kit") for report in reports] == [True] * published


def test_wheelyard_is_not_installed_by_name(repository):
    result = push_tag(repository, "v1.0", "--var", "WHEELYARD_SOURCE=wheelyard")
    assert result.returncode == 1
    assert "Set the repository variable WHEELYARD_SOURCE" in result.stdout
    assert "Install wheelyard" not in result.stdout
