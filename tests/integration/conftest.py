import functools

import pytest

from support.machine import CHECKOUT
from support.projects import build_one


@pytest.fixture(scope="session")
def felloe_build(tmp_path_factory):
    """The engine's wheel and its report, built once for each target. Do not change either."""

    @functools.cache
    def build(target):
        output = tmp_path_factory.mktemp(f"felloe-{target}")
        return build_one(CHECKOUT / "engine", output, "--target", target)

    return build
