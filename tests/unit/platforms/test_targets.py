import pytest

from wheelyard.errors import BadInputError
from wheelyard.platforms.targets import TARGETS, find_target, find_targets, target_of_wheel


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("linux-aarch64", ["aarch64", " AArch64 ", "linux_aarch64", "linux/arm64", "manylinux_2_28_aarch64"]),
        ("linux-x86_64", ["x86_64", "x86-64", "AMD64", "linux/amd64", "manylinux_x86_64"]),
        ("linux-ppc64le", ["ppc64le", "ppc64el", "powerpc64le"]),
    ],
)
def test_spellings(name, spellings):
    assert {find_target(spelling).name for spelling in spellings} == {name}


def test_lists_keep_order_without_repeats():
    assert [each.machine for each in find_targets(["ppc64le, aarch64,", "ppc64el"])] == ["ppc64le", "aarch64"]
    assert find_targets(["ALL"]) == TARGETS


def test_another_system_is_not_taken_for_a_typo():
    with pytest.raises(BadInputError) as caught:
        find_target("freebsd-amd64")
    assert caught.value.mend.startswith("Choose from: linux-x86_64")


def test_target_of_wheel():
    assert target_of_wheel(["manylinux2014_aarch64"]).name == "linux-aarch64"
    assert target_of_wheel(["musllinux_1_2_aarch64"]) is None
