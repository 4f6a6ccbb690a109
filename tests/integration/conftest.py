import functools

import pytest

from support.machine import CHECKOUT
from support.projects import build, build_one


@pytest.fixture(scope="session")
def felloe_build(tmp_path_factory):
    """The engine's wheel and its report, built once for each target. Do not change either."""

    @functools.cache
    def build_once(target):
        output = tmp_path_factory.mktemp(f"felloe-{target}")
        return build_one(CHECKOUT / "engine", output, "--target", target)

    return build_once


@pytest.fixture(scope="session")
def felloe_cuda_build(tmp_path_factory):
    """A folder with the engine's common wheel and its cu12 parts, built once for each target. Do not change it."""

    @functools.cache
    def build_once(target):
        output = tmp_path_factory.mktemp(f"felloe-cu12-{target}")
        build(CHECKOUT / "engine", output, "--target", target, "--cuda", "cu12")
        return output

    return build_once
