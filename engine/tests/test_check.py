"""`python -m felloe check`, which also takes each device across the edges of its vectors and tiles."""

import math
from array import array

import pytest
import reference

import felloe
from felloe._check import reference as _reference
from felloe._check import run as _check


def test_every_device_passes(device):
    assert list(_check.faults(device)) == []


def test_it_covers_every_operation():
    operations = {name.removesuffix("_backward") for name in dir(felloe.Device) if name.endswith("_backward")}
    assert {case.operation for case in _check.CASES} == operations
    others = {name for name in dir(felloe.Device) if not name.startswith("_") and not name.endswith("_backward")}
    assert {case.operation for case in _check.FORWARD_CASES} == others - operations - {"name", "description"}


@pytest.mark.parametrize("spoil", [lambda value: value + 0.01, lambda value: math.nan], ids=["slightly", "nan"])
def test_one_wrong_value_in_the_last_result_is_found(monkeypatch, spoil):
    cpu = felloe.device("cpu")

    class Faulty:
        conv2d = cpu.conv2d

        def conv2d_backward(self, *arguments):
            dx, dw = cpu.conv2d_backward(*arguments)
            values = array("f", dw.tobytes())
            values[-1] = spoil(values[-1])
            return dx, felloe.tensor(values, dw.shape)

    monkeypatch.setattr(_check, "CASES", [_check.Case("conv2d", ((1, 2, 3, 3), (2, 2, 2, 2)), ((1, 1), (0, 0)))])
    monkeypatch.setattr(_check, "FORWARD_CASES", [])
    (fault,) = _check.faults(Faulty())
    assert fault.startswith("conv2d_backward of (1, 2, 3, 3) and (2, 2, 2, 2): value 15 of (2, 2, 2, 2) is ")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("softmax", [1]), ("lrn", [4, 1.5, 0.6, 2]), ("max_pool2d", [(2, 3), (1, 2), (1, 1)])],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_its_reference_agrees_with_the_tests_own(name, arguments):
    x = reference.sample((1, 5, 2, 3), seed=0)
    y, _ = getattr(_reference, name)(_reference.Array((1, 5, 2, 3), list(x.values())), *arguments)
    assert y.values == pytest.approx(list(getattr(reference, name)(x, *arguments).values()))
