"""The parts of a record. As a program, `parts CHECKOUT FILE` records the wheelyard that it imports."""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import wheelyard
from support.interface import facts_from_child
from support.interface.c_abi import c_facts
from support.interface.config_keys import config_facts
from support.interface.outputs import output_facts
from support.interface.repository import session_facts, variable_facts
from support.projects import build_one

PARTS = ("commands", "outputs", "python", "config", "variables", "sessions", "felloe-python", "felloe-c")


def describe(part, checkout, felloe_wheel, scratch):
    """`felloe_wheel` is called for the checkout's wheel for x86_64 Linux, and `scratch` is an empty folder."""

    def site():
        with zipfile.ZipFile(felloe_wheel()) as archive:
            archive.extractall(scratch / "site")
        return scratch / "site"

    return {
        "commands": lambda: facts_from_child("commands"),
        "outputs": lambda: output_facts(scratch),
        "python": lambda: facts_from_child("python_api", "wheelyard"),
        "config": config_facts,
        "variables": lambda: variable_facts(checkout),
        "sessions": lambda: session_facts(checkout),
        "felloe-python": lambda: facts_from_child("python_api", "felloe", path=[site()]),
        "felloe-c": lambda: c_facts(checkout / "engine/include", site(), scratch),
    }[part]()


def record(checkout, file):
    assert Path(wheelyard.__file__).is_relative_to(checkout), f"{wheelyard.__file__} is not the release's."
    with tempfile.TemporaryDirectory() as scratch:
        wheel, _ = build_one(checkout / "engine", Path(scratch, "wheels"), "-t", "linux-x86_64", "--no-test")
        facts = {part: describe(part, checkout, lambda: wheel, Path(tempfile.mkdtemp(dir=scratch))) for part in PARTS}
    file.write_text(json.dumps(facts, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    record(*map(Path, sys.argv[1:]))
