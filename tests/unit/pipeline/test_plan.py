import pytest

from support.projects import write_files
from wheelyard.binary import BinaryFacts
from wheelyard.errors import BadInputError
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.project.model import open_project
from wheelyard.testing.load import plan_loading
from wheelyard.wheel.writer import source_date_epoch

API = '[tool.scikit-build]\nwheel.py-api = "%s"'


@pytest.fixture
def plan(tmp_path):
    def plan(text="", targets=("aarch64",), pythons=()):
        write_files(tmp_path, {"pyproject.toml": f'[project]\nname = "My.Demo"\nversion = "1.0-RC1"\n{text}'})
        with open_project(tmp_path) as project:
            return plan_jobs(project, targets, pythons)

    return plan


@pytest.mark.parametrize(
    ("text", "pythons", "tags"),
    [
        ("", ["3.10", "cp313"], ["cp310-cp310", "cp313-cp313"]),
        (API % "py3", ["3.10", "3.13"], ["py3-none"]),
        (API % "cp310", ["3.13", "3.11"], ["cp310-abi3"]),
        # scikit-build-core makes an ordinary wheel for a Python older than the stable ABI asked for.
        (API % "cp312", ["3.11", "3.12", "3.13"], ["cp311-cp311", "cp312-abi3"]),
    ],
)
def test_file_names(plan, text, pythons, tags):
    names = [job.file_name for job in plan(text, pythons=pythons)]
    assert names == [f"my_demo-1.0rc1-{tag}-manylinux_2_28_aarch64.whl" for tag in tags]


def test_stable_abi_is_built_by_a_python_that_has_it(plan):
    assert [job.python_version for job in plan(API % "cp314")] == ["3.14"]


def test_arguments_replace_the_config(plan):
    text = '[tool.wheelyard]\ntargets = ["ppc64le"]\npython = ["3.12", "3.13"]'
    assert [job.label for job in plan(text, targets=())] == ["linux-ppc64le 3.12", "linux-ppc64le 3.13"]
    assert [(job.label, job.python_version) for job in plan(text, pythons=["3.10"])] == [("linux-aarch64", "3.10")]


@pytest.mark.parametrize(
    ("text", "pythons", "message"),
    [
        ('requires-python = ">=3.12"', ["3.10"], "leaves out Python 3.10"),
        ('requires-python = "<3"\n' + API % "py3", [], "leaves out every Python"),
        ('requires-python = "three"', [], "not valid"),
    ],
)
def test_requires_python(plan, text, pythons, message):
    with pytest.raises(BadInputError, match=message):
        plan(text, pythons=pythons)


@pytest.mark.parametrize("text", ["yesterday", "-1", "1.5", "1700000000000"])
def test_bad_source_date_epoch(monkeypatch, text):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", text)
    with pytest.raises(BadInputError, match="whole seconds"):
        source_date_epoch()


def test_plan_loading():
    def binary(*modules, kind="library", needed=()):
        return BinaryFacts(format="elf", architectures=("aarch64",), kind=kind, python_modules=modules, needed=needed)

    modules = {"p/_a.abi3.so": "p._a", "p/b/__init__.abi3.so": "p.b", "p-1.data/platlib/c.so": "c"}
    libraries = {"p.libs/d.so": binary("d"), "p/libplain.so": binary()}
    others = {"p/tool": binary(kind="executable"), "p/gpu.so": binary("gpu", needed=("libcuda.so.1",))}
    plan = plan_loading({path: binary(name.split(".")[-1]) for path, name in modules.items()} | libraries | others)
    assert (plan.modules, set(plan.libraries)) == (modules, set(libraries))
    assert plan.not_loaded == {"p/tool": "it is an executable", "p/gpu.so": "it needs a driver (libcuda.so.1)"}
