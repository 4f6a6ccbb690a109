import json
import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from support.machine import CHECKOUT, WHEELYARD
from support.wheels import make_wheel

# Sleepers in the same process group, in one of their own, in a session of their own, and one that ignores SIGTERM.
SPAWN = """
import os, signal, subprocess, time
def spawn(*arguments):
    sleep = ["sleep", "600"]
    children = [subprocess.Popen(sleep, **how) for how in ({}, {"process_group": 0}, {"start_new_session": True})]
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    announce(*(child.pid for child in children))
def announce(*pids):
    with open(os.environ["PIDS"] + ".new", "w") as file:
        print(os.getpid(), *pids, file=file)
    os.rename(file.name, os.environ["PIDS"])
    time.sleep(600)
build_wheel = spawn
"""


@contextmanager
def running(tmp_path, *arguments):
    """Yield the CLI once its children sleep, and check afterwards that all of them have ended."""
    pids = tmp_path / "pids"
    with subprocess.Popen(
        [*WHEELYARD, *arguments],
        env=os.environ | {"PIDS": str(pids)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while not pids.exists():
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)
        children = [os.pidfd_open(int(pid)) for pid in pids.read_text().split()]
        try:
            yield process
        finally:
            process.kill()
            alive = set(children) - set(select.select(children, [], [], 0)[0])
            for child in children:
                if child in alive:
                    signal.pidfd_send_signal(child, signal.SIGKILL)
                os.close(child)
    assert not alive


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_interrupted_build_leaves_nothing(tmp_path, number):
    project = shutil.copytree(CHECKOUT / "tests/samples/tiny", tmp_path / "project")
    (project / "backend.py").write_text(SPAWN)
    with running(tmp_path, "build", project, "--no-test", "--no-cache", "--json", "-o", tmp_path / "out") as process:
        process.send_signal(number)
        stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == json.loads(stdout)["error"]["exit_status"] == 130
    assert stderr.endswith("Interrupted.\n")
    assert list((tmp_path / "out").iterdir()) == []


def test_repeated_ctrl_c_does_not_stop_the_cleanup(tmp_path):
    wheel = make_wheel(tmp_path, {"demo.py": SPAWN})
    with running(tmp_path, "test", wheel, "--command", "python -c 'import demo; demo.spawn()'") as process:
        for _ in range(3):
            process.send_signal(signal.SIGINT)
            time.sleep(0.1)
        process.communicate(timeout=120)
    assert process.returncode == 130


def test_run_ends_on_sigterm(tmp_path):
    wheel = make_wheel(tmp_path, {"demo.py": SPAWN})
    with running(tmp_path, "run", wheel, "--", "-c", "import demo; demo.announce()") as process:
        process.terminate()
        process.communicate(timeout=120)
    assert process.returncode == 130
