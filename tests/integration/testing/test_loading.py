"""Each way to test a wheel loads a binary alike: here, from a kit, and inside cibuildwheel's build."""

import json
import subprocess
import sys

import pytest

from support.projects import extension_project
from support.wheels import MANYLINUX, library, make_wheel
from wheelyard import CheckFailedError, check_wheel, export_kit
from wheelyard.builders.cibuildwheel.answers import Answers
from wheelyard.builders.cibuildwheel.in_build.steps import MARK
from wheelyard.builders.cibuildwheel.settings import prepare
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.project.cibw.table import read_table
from wheelyard.project.model import open_project
from wheelyard.workspace import open_workspace


def loaded_here(wheel, folder):
    return check_wheel(wheel).trials[-1].loaded


def loaded_by_a_kit(wheel, folder):
    export_kit(wheel, folder, python=str(RUNNING_PYTHON))
    subprocess.run([sys.executable, folder / "run.py"], check=False)
    results = json.loads((folder / "results.json").read_text())
    if not results["passed"]:
        raise CheckFailedError(results["failure"])
    return results["loaded"]


def loaded_in_a_build(wheel, folder):
    """As cibuildwheel does it: the steps run in a virtual environment that has the wheel."""
    with open_project(extension_project(folder, config="")) as project:
        (job,) = plan_jobs(project, ["linux-x86_64"], [str(RUNNING_PYTHON)], builder="cibuildwheel")
        own = read_table(project, job.target, RUNNING_PYTHON)
        settings = prepare(project, job, own, folder, folder, test=True, contained=False)
    python = folder / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel], check=True)
    shown = subprocess.check_output([python, settings.steps_folder / "steps.py", "test", wheel], text=True)
    return loaded_by_its_answers(wheel, shown.splitlines())


def loaded_by_its_answers(wheel, lines):
    with open_workspace("tests") as workspace:
        answers = Answers(workspace)
        for line in lines:
            answers.hear(line)
        return answers.trial(wheel, evidence="native", ran_on="this machine", command=None).loaded


every_way = pytest.mark.parametrize("loaded", [loaded_here, loaded_by_a_kit, loaded_in_a_build])


@pytest.fixture
def broken_module(tmp_path):
    """It loads as a library. No Python imports it: an older one lacks the hook, and a newer one gets nothing."""
    module = library(source="void *PyModExport_new(void) { return 0; }")
    return make_wheel(tmp_path, {"demo/__init__.py": "", "demo/new.so": module}, tag=MANYLINUX)


@every_way
def test_a_module_with_only_an_export_hook_is_imported(loaded, broken_module, tmp_path):
    with pytest.raises(CheckFailedError, match=r"ImportError|SystemError"):
        loaded(broken_module, tmp_path / "folder")


@every_way
def test_a_library_is_found_wherever_it_is_installed(loaded, tmp_path):
    members = ["demo/liba.so", *(f"demo-1.0.data/{scheme}/lib{scheme}.so" for scheme in ("platlib", "scripts", "data"))]
    wheel = make_wheel(tmp_path, dict.fromkeys(members, library()), tag=MANYLINUX)
    assert set(loaded(wheel, tmp_path / "folder")) == set(members)


@pytest.mark.parametrize("tried", [{}, {"demo/new.so": None}], ids=["missed", "taken for a library"])
def test_a_module_that_a_build_did_not_import_has_not_passed(broken_module, tried):
    facts = {"python": "3.11.0", "tried": tried, "load_errors": {}}
    with pytest.raises(CheckFailedError, match=r"demo/new\.so was not tried"):
        loaded_by_its_answers(broken_module, [MARK + json.dumps(facts)])
