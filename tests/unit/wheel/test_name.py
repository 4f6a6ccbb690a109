import pytest
from packaging.utils import parse_wheel_filename

from wheelyard.errors import BadInputError
from wheelyard.wheel import WheelName


@pytest.mark.parametrize(
    "filename",
    [
        "demo-1.0-py2.py3-none-any.whl",
        "My_Demo-2.0rc1+cpu-1sm86-cp311-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64.whl",
    ],
)
def test_a_name_keeps_its_spelling_and_expands_its_tags(filename):
    name = WheelName.parse(filename)
    assert str(name) == filename
    assert name.tags == parse_wheel_filename(filename)[3]


def test_the_parts_of_a_name():
    name = WheelName.parse("demo-1.0-1sm86-py2.py3-none-win_amd64.whl")
    assert (name.distribution, name.version, name.build) == ("demo", "1.0", "1sm86")
    assert (name.python_tags, name.abi_tags, name.platform_tags) == (
        ("py2", "py3"),
        ("none",),
        ("win_amd64",),
    )


@pytest.mark.parametrize(
    "filename",
    [
        "",
        "demo-1.0.tar.gz",
        "demo-1.0-any.whl",
        "demo-one-py3-none-any.whl",
        "demo-1.0-sm86-py3-none-any.whl",
        "demo-1.0-py3--any.whl",
        "demo-1.0-py3-none-any (1).whl",
        "-1.0-py3-none-any.whl",
    ],
)
def test_a_malformed_name_is_refused_with_the_right_form(filename):
    with pytest.raises(BadInputError, match="NAME-VERSION"):
        WheelName.parse(filename)
