"""python -m tools.jvm build [OPTIONS OF wheelyard build] | format | check-format | soak [SECONDS [THREADS]]"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.jvm.maven import Maven
from tools.jvm.projects import CHECKOUT, ENGINE, build_tests, format_sources, write_repository
from wheelyard import WheelyardError
from wheelyard.cli.screen import Screen
from wheelyard.files import replacing
from wheelyard.workspace import open_workspace

REPOSITORY = CHECKOUT / "wheels/maven"
# With the whole heap in memory from the start, all growth is native.
_SOAK_OPTIONS = ("-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch")


def build_wheels(*options: str) -> list[Path]:
    command = [sys.executable, "-m", "wheelyard", "build", str(ENGINE), "--json", *options]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return [Path(result["wheel"]) for result in json.loads(done.stdout)["results"]]


def build(maven: Maven, options: Sequence[str]) -> int:
    chosen = any(word.startswith(("-t", "--target")) for word in options)
    wheels = build_wheels(*([] if chosen else ["--target=all"]), *options)
    # Made anew, since a version that is being worked on has other bytes each time.
    fresh = REPOSITORY.with_name(".maven.partial")
    shutil.rmtree(fresh, ignore_errors=True)
    jars = write_repository(maven, wheels, fresh)
    shutil.rmtree(REPOSITORY, ignore_errors=True)
    fresh.rename(REPOSITORY)
    print(f"{REPOSITORY.relative_to(CHECKOUT)} has felloe:felloe, and:", *(jar.coordinates for jar in jars), sep="\n  ")
    return 0


def reformat(maven: Maven, _options: Sequence[str]) -> int:
    for path, text in format_sources(maven).items():
        with replacing(path) as temporary:
            temporary.write_bytes(text)
    return 0


def check_format(maven: Maven, _options: Sequence[str]) -> int:
    changed = format_sources(maven)
    for path in changed:
        print(f"{path.relative_to(CHECKOUT)} is not formatted: run python -m tools.jvm format")
    return int(bool(changed))


def soak(maven: Maven, options: Sequence[str]) -> int:
    repository = maven.workspace.folder("repository")
    wheels = build_wheels("--no-test", f"--output={maven.workspace.folder('wheels')}")
    (jar,) = write_repository(maven, wheels, repository)
    class_path = os.pathsep.join(map(str, [build_tests(maven, repository.as_uri()), jar.path]))
    command = [str(maven.java), *_SOAK_OPTIONS, "-cp", class_path, "felloe.tests.Soak", *options]
    variables = os.environ | {"FELLOE_CACHE_DIR": str(maven.workspace.folder("unpacked"))}
    return subprocess.run(command, env=variables, check=False).returncode


def main(name: str = "", *options: str) -> int:
    actions = {"build": build, "format": reformat, "check-format": check_format, "soak": soak}
    if name not in actions:
        sys.exit(__doc__)
    try:
        with open_workspace("jvm", Screen(verbose=False)) as workspace:
            return actions[name](Maven(workspace), options)
    except WheelyardError as error:
        sys.exit(str(error))


sys.exit(main(*sys.argv[1:]))
