"""The manylinux and musllinux images that cibuildwheel pins."""

from __future__ import annotations

import configparser
import importlib.resources
from functools import cache

from wheelyard.errors import BadInputError
from wheelyard.platforms.floors import GLIBC_IMAGES, dotted
from wheelyard.platforms.targets import Target


def default_image(target: Target) -> str:
    """The name of the one for the target's floor."""
    name = GLIBC_IMAGES.get(target.floor) or target.platform_tag.removesuffix(f"_{target.machine}")
    if name not in pinned_images(target):
        raise BadInputError(
            f"cibuildwheel has no image of {target.name} with {target.libc.name} {dotted(target.floor)}.",
            "Leave the key glibc out for this target, or name an image in [tool.wheelyard.docker] bases.",
        )
    return name


def pinned_images(target: Target) -> dict[str, str]:
    """By digest, for names like manylinux_2_28."""
    return dict(_pins()[target.machine])


@cache
def _pins() -> configparser.ConfigParser:
    pins = importlib.resources.files("cibuildwheel") / "resources/pinned_docker_images.cfg"
    parser = configparser.ConfigParser(inline_comment_prefixes="#")
    parser.read_string(pins.read_text(encoding="utf-8"))
    return parser
