"""A split that cannot finish leaves nothing in its output folder."""

import random
import resource
import signal
import subprocess
import sys

import pytest

from support.machine import WHEELYARD
from support.splits import contents, gpu_wheel

# The CLI, which signals itself once the third output has its library and still lacks its RECORD.
SIGNALLED = """
import itertools, os, signal, sys
from wheelyard import cli
from wheelyard.wheel import WheelWriter
number, real, calls = int(sys.argv.pop(1)), WheelWriter.write, itertools.count()
def write(self, name, *arguments, **options):
    if name.endswith("/WHEEL") and next(calls) == 2:
        os.kill(os.getpid(), number)
    real(self, name, *arguments, **options)
WheelWriter.write = write
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main()
"""


def failed_split(command, wheel, *options, **how):
    original, output = wheel.read_bytes(), wheel.parent / "out"
    arguments = [*command, "split", wheel, "-o", output, *options]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False, **how)
    assert (output.is_dir(), contents(output), wheel.read_bytes()) == (True, [], original)
    assert "Traceback" not in result.stderr
    return result


@pytest.mark.parametrize("layout", ["drop-in", "named"])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)])
def test_a_signal_midway(tmp_path, layout, number, status):
    command = [sys.executable, "-c", SIGNALLED, str(int(number))]
    assert failed_split(command, gpu_wheel(tmp_path), "--layout", layout).returncode == status


@pytest.mark.parametrize("limit", [4096, 200_000], ids=["while unpacking", "while writing"])
def test_a_disk_with_no_room(tmp_path, limit):
    wheel = gpu_wheel(tmp_path, files={"demo/data": random.Random(0).randbytes(300_000)})
    result = failed_split(
        WHEELYARD, wheel, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert "room" in result.stderr
