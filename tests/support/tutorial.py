"""The code blocks of the tutorial."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from support.machine import CHECKOUT


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    # The file that the paragraph above tells the reader to save it as.
    saved_as: str | None


def tutorial_blocks():
    saved_as = None
    for token in MarkdownIt().parse((CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8")):
        if token.type == "inline":
            saved_as = re.search(r"Save\s+this\s+as\s+`([^`]+)`:$", token.content)
        elif token.type == "fence":
            yield Block(token.info, token.content, saved_as[1] if saved_as else None)
            saved_as = None
