"""The ways in which a split's wheels can be named and laid out."""

from __future__ import annotations

from typing import Literal, get_args

from wheelyard.errors import BadInputError, suggest

Layout = Literal["drop-in", "named", "variants"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)


def find_layout(text: str) -> Layout:
    for layout in LAYOUTS:
        if text == layout:
            return layout
    raise BadInputError(f"Unknown layout {text!r}.", suggest(text, LAYOUTS))
