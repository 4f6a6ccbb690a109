"""The soak test, briefly, on the wheel that wheelyard builds; and that each of its checks can fail."""

import pytest

from support.machine import CHECKOUT, wheelyard

SOAK = CHECKOUT / "benchmarks/soak.py"
LEAKY = """\
import felloe, runpy, sys
hoard, relu = [], felloe.Device.relu
felloe.Device.relu = lambda self, x: hoard.append({leak}) or relu(self, x)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def python(felloe_build):
    wheel, _ = felloe_build("linux-x86_64")
    return lambda *arguments, status=0: wheelyard("run", wheel, "--", *arguments, status=status).stdout


def test_the_loss_falls_and_memory_stays(python):
    assert "passed, after" in python(SOAK, "--seconds", 3)


@pytest.mark.parametrize(
    ("leak", "rate", "failure"),
    [
        ("None", 0, "the loss did not fall"),
        ("felloe.tensor([1]).keep()", 0.2, "tensor memory grew by 448 bytes"),
        ("b'x' * 2**18", 0.2, "resident memory grew"),
    ],
    ids=["loss", "tensors", "resident"],
)
def test_each_check_can_fail(python, leak, rate, failure):
    options = ["--seconds", 0, "--threads", 1, "--device", "cpu", "--learning-rate", rate]
    output = python("-c", LEAKY.format(leak=leak), SOAK, *options, status=1)
    assert f"FAILED: {failure}" in output
    assert output.count("FAILED") == 1
