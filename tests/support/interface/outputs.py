"""Real runs of the commands: each one's exit status, and every key of its JSON with the type of its value."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from support.machine import CHECKOUT, WHEELYARD
from support.splits import gpu_wheel
from support.standin_cuda import build_standin_driver, standin_settings
from support.wheels import MANYLINUX, library, make_wheel

# Tables whose keys are data.
_OPEN = {"tools", "config_settings", "not_loaded", "left_out", "passed_over", "splits", "gpus"}
_MACHINE = ("--target", "linux-x86_64", "--python-version", "3.11", "--gpu", "8.6", "--driver", "580")


def key_facts(path, value):
    """A null shows only that its key is there, as another machine may have a value for it."""
    yield path, "key"
    if value is not None:
        yield f"{path} is {'number' if type(value) in (int, float) else type(value).__name__}", True
    if isinstance(value, list):
        for item in value:
            yield from key_facts(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from key_facts(f"{path}.{'NAME' if path.rpartition('.')[2] in _OPEN else key}", item)


class Runs:
    def __init__(self, folder):
        self.folder, self.facts = folder, {}

    def status(self, name, *command, **env):
        result = subprocess.run(command, cwd=self.folder, env=os.environ | env, stdout=subprocess.PIPE, check=False)
        self.facts[f"{name}: exit status"] = result.returncode
        return result.stdout

    def json(self, name, *arguments, **env):
        """`name` starts with the command."""
        data = json.loads(self.status(name, *WHEELYARD, name.partition(",")[0], *arguments, "--json", **env))
        self.facts |= key_facts(f"{name}: json", data)
        return data


def output_facts(folder):
    runs = Runs(folder)
    for scene in (_machine, _plans, _builds, _gpu_wheels):
        scene(runs, folder)
    return runs.facts


def _machine(runs, folder):
    runs.json("doctor, offline with an empty cache", WHEELYARD_OFFLINE="1", WHEELYARD_CACHE_DIR=str(folder / "empty"))
    runs.json("probe, with a stand-in driver", **standin_settings(build_standin_driver(folder), "8.6"))
    runs.json("plan, with bad usage", "--no-such-option")


def _plans(runs, folder):
    (folder / "every-key/recipes").mkdir(parents=True)
    shutil.copyfile(CHECKOUT / "tests/samples/config-v1.toml", folder / "every-key/pyproject.toml")
    jobs = runs.json("plan, with every config key", "every-key", "--cuda", "all")["jobs"]
    runs.facts["plan, with every config key: files"] = sorted(job["file_name"] for job in jobs)
    jobs = runs.json("plan, for all targets", "every-key", "--target", "all", "--python", "3.11")["jobs"]
    runs.facts["plan, for all targets: targets"] = sorted(job["target"] for job in jobs)
    runs.json("plan, with no project", "absent")


def _builds(runs, folder):
    project = shutil.copytree(CHECKOUT / "tests/samples/tiny", folder / "tiny")
    with (project / "pyproject.toml").open("a") as pyproject:
        # The second gives the report a finding.
        pyproject.write('environment.NAME = "value"\n[tool.cibuildwheel]\ncontainer-engine = "podman"\n')
    runs.json("init", "tiny")
    plan = runs.json("plan", "tiny")
    (built,) = runs.json("build", "tiny", SOURCE_DATE_EPOCH="1700000000")["results"]
    runs.facts["build: SOURCE_DATE_EPOCH"] = built["report"]["inputs"]["source_date_epoch"]
    wheel = built["wheel"]
    runs.json("test", wheel)
    runs.json("test, failing", wheel, "--command", "false")
    runs.json("test, exporting", wheel, "--export", "kit", "--python", "{}.{}".format(*sys.version_info))
    runs.status("a kit's run.py", sys.executable, "kit/run.py", "--results", "results.json")
    runs.json("test, importing", "--import", "results.json")
    runs.status("run, a child that ends with 7", *WHEELYARD, "run", wheel, "--", "-c", "raise SystemExit(7)")

    (folder / "plan.json").write_text(json.dumps(plan))
    workflow = (sys.executable, "-m", "wheelyard.cli.workflow")
    for line in runs.status("workflow matrix", *workflow, "matrix", "plan.json").decode().splitlines():
        name, _, rows = line.partition("=")
        runs.facts |= key_facts(f"workflow matrix: {name}", json.loads(rows))
    runs.status("workflow check, with a wrong tag", *workflow, "check", "plan.json", "wheels", "--tag", "v2")

    (project / "backend.py").write_text("raise SystemExit(1)")
    failed = runs.json("build, failing", "tiny", "--output", "none")
    shutil.rmtree(Path(failed["results"][0]["log"]).parent)


def _gpu_wheels(runs, folder):
    fat = gpu_wheel(folder / "fat")
    unsound = make_wheel(folder / "unsound", {"demo/a.so": library(needs=["libabsent.so"])}, tag=MANYLINUX)
    runs.json("audit", fat)
    runs.json("audit, failing", unsound)
    runs.json("audit, with no file", "absent-1-py3-none-any.whl")
    runs.json("compare, with a loss", unsound, "--with", fat, "--accept", "file:absent")
    runs.json("inspect", fat)
    runs.json("jar", fat, "--coordinates", "example:demo", "--output", "maven")
    runs.json("inspect, with needs", unsound)
    split = runs.json("split", fat, "--arch", "7.5,8.6", "--output", "split")["wheels"]
    runs.json("split, named", fat, "--arch", "8.6", "--layout", "named", "--output", "named")
    runs.json("test, of a split wheel", split[0]["path"])
    warned = make_wheel(folder / "warned", {"other/a.so": library()}, name="other", tag="py3-none-linux_x86_64")
    runs.json("publish", "split", warned, "--index", "index")
    runs.json("install, dry", "demo", "--index", "index", *_MACHINE, "--dry-run")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    runs.json("install", "other", "--index", "index", "--into", "venv")
    runs.json("bundle", "demo", "--index", "index", *_MACHINE, "--output", "bundle")

    with subprocess.Popen([*WHEELYARD, "serve", "index", "--port", "0"], cwd=folder, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        runs.facts["serve, interrupted: exit status"] = server.wait()
