import codecs
import json
import tarfile
import tomllib

import pytest
import yaml

from support.machine import CHECKOUT, wheelyard
from wheelyard import BadInputError, init_project, plan_wheels

PYPROJECT = '# Café\n[project]\nname = "My.Demo"\nversion = "1.0"\n'


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("WHEELYARD_OFFLINE", "1")


def make_project(folder, files=(), pyproject=PYPROJECT):
    for name in ["pyproject.toml", *files]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(pyproject if name == "pyproject.toml" else "", encoding="utf-8")
    return folder


def table(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["wheelyard"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def settings(workflow):
    return yaml.safe_load(workflow.read_text(encoding="utf-8"))["env"]


@pytest.mark.parametrize("ends_in_newline", [True, False])
@pytest.mark.parametrize(
    ("mark", "encoding", "ending"),
    [
        (b"", "utf-8", "\n"),
        (b"", "utf-8", "\r\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\n"),
    ],
)
def test_the_file_keeps_its_lines_and_is_saved_as_pip_reads_it(tmp_path, mark, encoding, ending, ends_in_newline):
    path = make_project(tmp_path, ["tests/test_a.py"]) / "pyproject.toml"
    before = (PYPROJECT if ends_in_newline else PYPROJECT.strip()).replace("\n", ending)
    path.write_bytes(mark + before.encode(encoding))
    path.chmod(0o640)
    assert [file.outcome for file in init_project(tmp_path)] == ["appended", "created"]
    after = path.read_bytes()
    assert after.startswith(before.encode())
    assert not {"\r", "\n"} & {*after.decode().replace(ending, "")}
    assert path.stat().st_mode & 0o777 == 0o640
    assert plan_wheels(tmp_path)[0].how_tested.endswith("`python -m pytest tests`")


def test_a_second_run_changes_nothing_and_says_so(tmp_path):
    make_project(tmp_path)
    assert "Added [tool.wheelyard] to" in wheelyard("init", tmp_path).stdout
    assert init_project(tmp_path)[1].notes == ("It is up to date.",)
    (tmp_path / ".github/workflows/wheels.yml").write_text("mine")
    before = contents(tmp_path)
    files = json.loads(wheelyard("init", "--json", cwd=tmp_path).stdout)["files"]
    assert [file["outcome"] for file in files] == ["kept", "kept"]
    assert "differs" in files[1]["notes"][0]
    assert contents(tmp_path) == before


def test_a_released_workflow_is_kept_and_its_bare_variables_are_named(tmp_path):
    workflow = init_project(make_project(tmp_path))[1].path
    workflow.write_bytes(workflow.read_bytes() + b"# Mine.\n")
    assert len(init_project(tmp_path)[1].notes) == 1
    workflow.write_bytes((CHECKOUT / "tests/samples/workflow-v1.yml").read_bytes())
    before = contents(tmp_path)
    assert "It sets PROJECT, TARGETS, CUDA, TARGET, VARIANTS, PYTHON_VERSION," in wheelyard("init", tmp_path).stdout
    assert contents(tmp_path) == before


def test_every_variable_of_the_workflows_has_its_readers_prefix(tmp_path):
    for path in (init_project(make_project(tmp_path))[1].path, CHECKOUT / ".github/workflows/ci.yml"):
        workflow = yaml.safe_load(path.read_text())
        jobs = workflow["jobs"].values()
        scopes = [workflow, *jobs, *(step for job in jobs for step in job["steps"])]
        names = {name for scope in scopes for name in scope.get("env", {})}
        assert {name.partition("_")[0] for name in names} == {"WHEELYARD", "GIT", "TWINE"}


def test_a_project_with_only_setup_py(tmp_path):
    (tmp_path / "setup.py").touch()
    assert init_project(tmp_path)[0].outcome == "created"
    assert table(tmp_path) == {}
    assert plan_wheels(tmp_path)[0].file_name.startswith("*-*-cp3")


def test_a_linked_pyproject_stays_a_link(tmp_path):
    real = make_project(tmp_path / "real")
    (tmp_path / "pyproject.toml").symlink_to(real / "pyproject.toml")
    init_project(tmp_path)
    assert table(real) == {}


def test_pytest_gets_the_projects_groups_and_extras(tmp_path):
    more = """optional-dependencies.testing = ["scipy"]
[dependency-groups]
test = ["numpy>=2", { include-group = "base" }]
base = ["pytest", "attrs", { include-group = "test" }]
"""
    init_project(make_project(tmp_path, ["tests/data.txt", "test/unit/a_test.py", "conftest.py"], PYPROJECT + more))
    assert table(tmp_path) == {
        "test-command": "python -m pytest test",
        "test-requires": ["pytest", "numpy>=2", "attrs"],
        "test-extras": ["testing"],
        "test-sources": ["test", "conftest.py"],
    }


def test_without_tests_the_package_is_imported(tmp_path):
    init_project(make_project(tmp_path, ["src/my_demo/__init__.py"]))
    assert table(tmp_path) == {"test-command": 'python -c "import my_demo"'}


@pytest.mark.parametrize(
    "heading", ["[tool.cibuildwheel]", "[tool.cibuildwheel.linux]", "[[tool.cibuildwheel.overrides]]"]
)
def test_what_cibuildwheel_sets_is_not_overridden(tmp_path, heading):
    init_project(make_project(tmp_path, ["tests/test_a.py"], f'{PYPROJECT}{heading}\ntest-command = "true"\n'))
    assert table(tmp_path) == {}


def test_each_project_gets_a_workflow_at_the_git_root(tmp_path):
    # A worktree's .git is a file.
    (tmp_path / ".git").touch()
    first = init_project(make_project(tmp_path / "libs" / 'a: "b" $(c) @CUDA@ é'))[1].path
    second = init_project(make_project(tmp_path / "other"), wheelyard_source="./libs")[1].path
    assert {first, second} == {*(tmp_path / ".github/workflows").iterdir()}
    assert settings(first)["WHEELYARD_PROJECT"] == 'source/libs/a: "b" $(c) @CUDA@ é'
    assert settings(first)["WHEELYARD_SOURCE"] == "${{ vars.WHEELYARD_SOURCE }}"
    assert settings(second)["WHEELYARD_SOURCE"] == "./libs"


def test_the_workflow_follows_the_projects_python_and_targets(tmp_path):
    workflow = init_project(make_project(tmp_path / "a", pyproject=PYPROJECT + 'requires-python = ">=3.13"\n'))[1].path
    assert yaml.safe_load(workflow.read_text())["jobs"]["plan"]["container"] == "python:3.13-bookworm"
    assert settings(workflow)["WHEELYARD_TARGETS"] == settings(workflow)["WHEELYARD_PYTHONS"] == "all"
    configured = make_project(
        tmp_path / "b", pyproject=PYPROJECT + '[tool.wheelyard]\ntargets = ["aarch64", "musl*"]\n'
    )
    assert settings(init_project(configured)[1].path)["WHEELYARD_TARGETS"] == "linux-aarch64,musl*"


@pytest.mark.parametrize(
    ("pyproject", "source", "message"),
    [
        (PYPROJECT, "wheelyard", "not on PyPI"),
        (PYPROJECT, "", "not on PyPI"),
        (PYPROJECT, "./missing", "does not exist"),
        (PYPROJECT, "git+https://token@git.example/wheelyard", "credentials"),
        (PYPROJECT, "https://git.example/${{ github.actor }}", "cannot hold"),
        ("tool = { ruff = {} }\n", None, "cannot be appended"),
        ("[project\n", None, "not valid TOML"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, pyproject, source, message):
    before = contents(make_project(tmp_path, pyproject=pyproject))
    with pytest.raises(BadInputError, match=message):
        init_project(tmp_path, wheelyard_source=source)
    assert contents(tmp_path) == before


def test_a_workflow_that_has_no_place_leaves_the_config_alone(tmp_path):
    before = contents(make_project(tmp_path, [".github"]))
    with pytest.raises(BadInputError, match="Cannot write"):
        init_project(tmp_path)
    assert contents(tmp_path) == before


def test_an_sdist_is_refused(tmp_path):
    with tarfile.open(tmp_path / "demo-1.0.tar.gz", "w:gz") as archive:
        archive.add(make_project(tmp_path / "demo-1.0"), "demo-1.0")
    with pytest.raises(BadInputError, match="is an sdist"):
        init_project(tmp_path / "demo-1.0.tar.gz")


def test_this_repository_runs_the_jobs_that_init_writes(tmp_path):
    written = yaml.safe_load(init_project(make_project(tmp_path))[1].path.read_text())["jobs"]
    own = yaml.safe_load((CHECKOUT / ".github/workflows/ci.yml").read_text())["jobs"]
    written["publish"]["needs"][:0] = [name for name in own if name not in written]
    assert {name: own[name] for name in written} == written


OTHER_LINUX = [f"linux-{cpu}" for cpu in ("x86_64", "ppc64le", "armv7l", "i686", "s390x", "riscv64")]
WITH_VARIABLES = """\
env:
  CIBW_BUILD: cp312-* cp313-*
  CIBW_BUILD_VERBOSITY: 1
jobs:
  wheels:
    steps:
      - uses: pypa/cibuildwheel@v3
        env:
          CIBW_ARCHS: ${{ matrix.arch }}
          CIBW_BEFORE_ALL_LINUX: yum install -y "libyaml-devel"
          CIBW_ENVIRONMENT: FLAGS="-a -b" HERE=$(pwd)
          CIBW_CONFIG_SETTINGS: cmake.build-type=Release
          CIBW_MANYLINUX_AARCH64_IMAGE: manylinux2014
          CIBW_TEST_COMMAND: pytest {project}/tests
          CIBW_TEST_REQUIRES: pytest numpy
"""


def test_the_workflows_variables_become_keys_and_the_rest_is_named(tmp_path):
    make_project(tmp_path, [".github/workflows/old.yml", ".github/workflows/broken.yaml", "tests/test_a.py"])
    (tmp_path / ".github/workflows/old.yml").write_text(WITH_VARIABLES)
    (tmp_path / ".github/workflows/broken.yaml").write_text("a: [")
    notes = " ".join(init_project(tmp_path)[0].notes)
    before_all = {"before-all": 'yum install -y "libyaml-devel"'}
    assert table(tmp_path) == {
        "python": ["3.12", "3.13"],
        "config-settings": {"cmake.build-type": "Release"},
        "test-command": "pytest {project}/tests",
        "test-requires": ["pytest", "numpy"],
        "environment": {"FLAGS": "-a -b"},
        "overrides": [
            {"targets": [*OTHER_LINUX, "musllinux-*"], **before_all},
            {"targets": ["linux-aarch64"], **before_all, "glibc": "2.17"},
        ],
    }
    assert all(word in notes for word in ("archs", "environment.HERE", "build-verbosity", "broken.yaml"))


def test_a_variable_of_one_job_stays_with_its_platform_or_is_named(tmp_path):
    def job(runner, **env):
        return {"runs-on": runner, "steps": [{"run": "python -m cibuildwheel", "env": env}]}

    jobs = {
        "mac": job("macos-15", CIBW_BEFORE_ALL="xcode-select -p"),
        "pypy": job("ubuntu-24.04", CIBW_BUILD="pp*", CIBW_MANYLINUX_X86_64_IMAGE="own/image"),
        "linux": job("ubuntu-24.04", CIBW_MANYLINUX_X86_64_IMAGE="own/image"),
    }
    make_project(tmp_path, [".github/workflows/old.yml"])
    (tmp_path / ".github/workflows/old.yml").write_text(yaml.safe_dump({"jobs": jobs}))
    notes = " ".join(init_project(tmp_path)[0].notes)
    assert table(tmp_path) == {"overrides": [{"targets": ["macos-*"], "before-all": "xcode-select -p"}]}
    assert "depend on the job: build." in notes
    assert "manylinux-x86_64-image" in notes
