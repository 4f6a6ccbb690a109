import json
import os
from pathlib import Path

import filelock
import pytest

from support.machine import CHECKOUT
from support.projects import build


@pytest.fixture(scope="session")
def engine_results(tmp_path_factory):
    """Builds the engine once for each set of arguments, for all of pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def results(*arguments):
        name = "-".join(["felloe", *arguments])
        saved = shared / f"{name}.json"
        with filelock.FileLock(shared / f"{name}.lock"):
            if not saved.exists():
                saved.write_text(json.dumps(build(CHECKOUT / "engine", shared / name, *arguments)))
        return json.loads(saved.read_text())

    return results


@pytest.fixture(scope="session")
def felloe_build(engine_results):
    """The engine's wheel and its report, for a target. Do not change the wheel."""

    def wheel_and_report(target):
        (result,) = engine_results("--target", target)
        return Path(result["wheel"]), result["report"]

    return wheel_and_report


@pytest.fixture(scope="session")
def felloe_cuda_build(engine_results):
    """A folder with the engine's common wheel and its cu12 parts, for a target. Do not change it."""
    return lambda target: Path(engine_results("--target", target, "--cuda", "cu12")[0]["wheel"]).parent
