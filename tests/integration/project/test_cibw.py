"""Real builds that need their [tool.cibuildwheel] table to compile and to pass."""

import json
import shutil
from pathlib import Path

import tomli_w
from cibuildwheel.frontend import prepare_config_settings

from support.machine import CHECKOUT, wheelyard
from support.projects import build_one, c_module, extension_project, failed_build
from wheelyard.cache import Cache

TABLE = """
[tool.cibuildwheel]
environment-pass = ["A"]
before-build = ["pip install markupsafe", "python {project}/generate.py", "$CC -c extra.c -o extra.o"]
environment = { BASE = "$(echo 30)", CFLAGS = "$CFLAGS -DBASE=$BASE", PATH = "$PATH:/nowhere" }
test-command = "python check.py"
test-sources = ["check.py"]
test-groups = ["test"]
[dependency-groups]
test = ["six"]
"""
FILES = {
    # A compiled module: pip must fetch this machine's, and not the target's.
    "generate.py": "import markupsafe._speedups\nopen('extra.c', 'w').write('int extra(void) { return 12; }')\n",
    "check.py": "import os, six, demo._native as n\nassert (n.answer(), os.environ['BASE']) == (42, '30')\n",
}


def test_a_cross_build_and_a_later_test_follow_the_table(tmp_path):
    source = c_module("return PyLong_FromLong(BASE + extra());", "int extra(void);")
    options = 'extra_objects=["extra.o"]'
    project = extension_project(tmp_path / "demo", source=source, options=options, config=TABLE, files=FILES)
    shared = Cache.from_environment().root / "build-environments"
    before = set(shared.glob("*/lib/*/site-packages/markupsafe"))
    built = wheelyard("build", project, "--output", tmp_path / "wheels", "--target", "linux-aarch64", "--json")
    (result,) = json.loads(built.stdout)["results"]
    assert "Rust" not in built.stderr
    assert built.stderr.count("environment-pass") == 1
    assert set(shared.glob("*/lib/*/site-packages/markupsafe")) == before
    assert not (project / "extra.c").exists()

    wheelyard("test", result["wheel"])
    (stored,) = Path(result["wheel"]).parent.rglob("*.json")
    report = json.loads(stored.read_text())
    assert {trial["command"] for trial in report["trials"]} == {"python check.py"}
    assert [each["message"] for each in report["findings"] if each["rule"] == "cibuildwheel-key"] == [
        "Not honoured in [tool.cibuildwheel], and may change the wheel: environment-pass."
    ]
    (project / "check.py").write_text("raise SystemExit(1)")
    wheelyard("test", result["wheel"], status=1)


def test_a_failing_before_build_says_how_to_replace_it(tmp_path):
    project = extension_project(tmp_path / "demo", config='[tool.cibuildwheel]\nbefore-build = "no-such-tool x"\n')
    step, text = failed_build(project, tmp_path / "wheels")
    assert step == "build"
    assert "no-such-tool" in text
    assert "[tool.wheelyard]" in text


def test_config_settings_reach_the_backend_as_cibuildwheel_expands_them(tmp_path):
    settings = {
        "cmake.define.A": "{project}/a b:{package}",
        "list": ["-I{package}/include", "'{project}'"],
        "escaped": "#{project} ##{package} {{project}}",
        "build-dir": "{wheel_tag}/{project.version}/{wheel}/{ project }",
        "{project}": "keys stay",
    }
    project, seen = shutil.copytree(CHECKOUT / "tests/samples/tiny", tmp_path / "tiny"), tmp_path / "seen.json"
    with (project / "pyproject.toml").open("a") as pyproject:
        pyproject.write(tomli_w.dumps({"tool": {"cibuildwheel": {"config-settings": settings}}}))
    with (project / "backend.py").open("a") as backend:
        backend.write(f"""
def get_requires_for_build_wheel(config_settings):
    import json
    Path({str(seen)!r}).write_text(json.dumps([os.getcwd(), config_settings]))
    return []
""")
    _, report = build_one(project, tmp_path / "wheels", "--no-test")
    copy, given = json.loads(seen.read_text())
    assert given == prepare_config_settings(settings, project=copy, package=copy) | {"wheel.py-api": "py3"}
    # The copy's path differs in every build.
    assert report["inputs"]["config_settings"]["list"] == settings["list"]
