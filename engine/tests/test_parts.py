"""Which CUDA part felloe advises, and what it says where there can be none."""

import platform
import sys
import sysconfig

import pytest

from felloe import _parts
from felloe._parts import Part

PARTS = [
    *(Part(11, sm) for sm in (35, 37, 50, 60, 70, 75, 80)),
    *(Part(12, sm) for sm in (50, 52, 60, 61, 70, 75, 80, 86, 87, 89, 90, 100, 120)),
    *(Part(13, sm) for sm in (75, 80, 86, 89, 90, 100, 110, 120)),
]


@pytest.mark.parametrize(
    ("gpu", "cuda", "extra"),
    [
        (89, 12, "cu12-sm89"),
        (89, 14, "cu13-sm89"),
        (89, 11, "cu11-sm80"),
        (61, 13, "cu12-sm61"),
        (37, 11, "cu11-sm37"),
        (103, 13, "cu13-sm100"),
        (121, 13, "cu13-sm120"),
        (130, 14, "cu13-sm120"),
        (87, 13, "cu12-sm87"),
        (87, 11, "None"),
        (72, 12, "None"),
        (90, 11, "None"),
        (30, 11, "None"),
    ],
)
def test_the_best_part(gpu, cuda, extra):
    assert str(_parts.best_part(PARTS, gpu, cuda)) == extra


def test_only_this_platforms_extras_count():
    arm = 'sys_platform == "linux" and platform_machine == "aarch64"'
    windows = 'sys_platform == "win32" and platform_machine == "AMD64"'
    requirements = [
        f'felloe-cu12-sm87==1; {arm} and extra == "cu12-sm87"',
        f'felloe-cu12-sm86==1; (({arm}) or ({windows})) and extra == "cu12-sm86"',
        'numpy; extra == "test"',
    ]
    assert _parts.parts_in(requirements, "linux", "aarch64") == [Part(12, 87), Part(12, 86)]
    assert _parts.parts_in(requirements, "win32", "AMD64") == [Part(12, 86)]
    assert _parts.parts_in(requirements, "linux", "x86_64") == []


@pytest.mark.parametrize(
    ("platform_name", "triple", "bits", "word"),
    [
        ("darwin-arm64", "aarch64-apple-darwin", 64, "macOS"),
        ("linux-ppc64le", "powerpc64le-unknown-linux-gnu", 64, "ppc64le"),
        ("linux-s390x", "s390x-ibm-linux-gnu", 64, "s390x"),
        ("linux-x86_64", "x86_64-pc-linux-musl", 64, "musl"),
        ("linux-aarch64", "armv7l-unknown-linux-gnueabihf", 32, "32-bit"),
        ("win-arm64", None, 64, "Windows on Arm"),
    ],
)
def test_a_platform_without_cuda_says_so(monkeypatch, platform_name, triple, bits, word):
    system, machine = platform_name.split("-")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32" if system == "win" else system)
        patch.setattr(sys, "maxsize", 2 ** (bits - 1) - 1)
        patch.setattr(platform, "machine", lambda: machine)
        patch.setattr(sysconfig, "get_platform", lambda: platform_name)
        patch.setattr(sysconfig, "get_config_var", {"HOST_GNU_TYPE": triple}.get)
        ((name, reason),) = _parts.without_a_part()
    assert name == "cuda"
    assert word in reason
