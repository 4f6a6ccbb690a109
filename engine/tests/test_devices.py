import os
from pathlib import Path

import pytest

import felloe


def test_the_default_device_is_the_first_listed():
    assert felloe.device() == felloe.devices()[0]
    assert felloe.device("cpu") in set(felloe.devices())


def test_a_device_is_found_by_its_name(device):
    assert felloe.device(device.name) == device


@pytest.mark.parametrize("name", ["abacus", "", "cpu\0", "\udc80"], ids=ascii)
def test_a_missing_device_raises_and_lists_the_others(name):
    with pytest.raises(felloe.DeviceError, match=r"use one of: .*'cpu'"):
        felloe.device(name)


def test_convolution_runs_on_the_expected_blas():
    """FELLOE_EXPECT_BLAS is a word of the description. A wheel that carries OpenBLAS must use it."""
    package = Path(felloe.__file__).parent
    vendored = [*package.parent.glob("felloe.libs/*openblas*"), *package.glob(".dylibs/*openblas*")]
    expected = os.environ.get("FELLOE_EXPECT_BLAS") or ("OpenBLAS" if vendored else None)
    names = [expected] if expected else ["OpenBLAS", "system CBLAS", "built-in"]
    description = felloe.device("cpu").description
    assert any(name in description for name in names), description


def test_the_library_has_the_version_of_the_installed_package():
    assert (Path(felloe.__file__).parent.parent / f"felloe-{felloe.__version__}.dist-info").is_dir()


def test_a_result_of_one_device_serves_every_other(device):
    y = device.relu(felloe.tensor([-1, 2]))
    for other in felloe.devices():
        assert other.relu_backward(y, y).tolist() == [0, 2]
    before = felloe.copied_bytes()
    for other in felloe.devices():
        other.relu(y)
    assert y.tolist() == [0, 2]
    assert felloe.copied_bytes() == before


@pytest.mark.parametrize(
    ("path", "error"),
    [(__file__, felloe.PluginError), ("absent é", felloe.PluginError), ("a\0", ValueError), (None, TypeError)],
    ids=["text", "absent", "nul", "none"],
)
def test_what_is_not_a_plugin_is_refused(path, error):
    with pytest.raises(error) as caught:
        felloe.load_plugin(path)
    assert isinstance(caught.value, felloe.FelloeError)
