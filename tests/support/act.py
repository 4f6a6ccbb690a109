"""Running a workflow on this machine with act: no Docker, and no call to GitHub.

Stand-ins: a virtual environment for the container and setup-python, a folder for artifacts, nothing for the cache.
"""

import os
import subprocess
import sys

import yaml

_STAND_INS = {
    "actions/cache": "true",
    "actions/setup-python": "true",
    "actions/upload-artifact": 'to="$ARTIFACTS/$NAME"; mkdir "$to"; [ -f "$PLACE" ] || PLACE+=/.; cp -r "$PLACE" "$to"',
    "actions/download-artifact": 'shopt -s nullglob; for one in "$ARTIFACTS"/$NAME/; do cp -rT "$one" "$PLACE"; done',
}


def with_stand_ins(workflow):
    loaded = yaml.safe_load(workflow.read_text())
    # YAML 1.1 reads `on` as true.
    loaded["on"] = loaded.pop(True)
    for job in loaded["jobs"].values():
        job.pop("container", None)
        for step in job["steps"]:
            if (action := step.get("uses", "").partition("@")[0]) in _STAND_INS:
                given = step.pop("with")
                del step["uses"]
                names = {"NAME": given.get("name", given.get("pattern", "")), "PLACE": given.get("path", ".")}
                step |= {"name": f"stand-in for {action}", "run": _STAND_INS[action], "env": names}
    return yaml.safe_dump(loaded, sort_keys=False)


def run_act(repository, workflow, scratch, *options):
    (scratch / "artifacts").mkdir(parents=True)
    (scratch / workflow.name).write_text(with_stand_ins(workflow))
    subprocess.run([sys.executable, "-m", "venv", scratch / "venv"], check=True)
    command = ["act", "push", "--workflows", scratch / workflow.name, "--platform", "ubuntu-24.04=-self-hosted"]
    command += ["--action-offline-mode", "--pull=false", "--no-cache-server", "--container-daemon-socket", "-"]
    command += ["--action-cache-path", scratch / "act", "--env", f"ARTIFACTS={scratch / 'artifacts'}"]
    # With a token given, act does not look for the user's own.
    command += ["--secret", "GITHUB_TOKEN=unused", *options]
    env = os.environ | {"PATH": f"{scratch / 'venv' / 'bin'}:{os.environ['PATH']}", "ACT_DISABLE_VERSION_CHECK": "1"}
    return subprocess.run(
        command, cwd=repository, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
