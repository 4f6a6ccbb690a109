"""The parts of the compiler that are fetched on demand, as compilers/zig/ offers them."""

import os

from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError
from wheelyard.toolchain.compilers.wrapper.requests import fetched


def is_offered(name: str) -> bool:
    return name in os.environ.get("WHEELYARD_ZIG_OFFERS", "").split()


def require(name: str, refusal: str) -> str:
    """Its folder."""
    if not is_offered(name):
        raise RefusedFlagError(refusal, name)
    return fetched(name)
