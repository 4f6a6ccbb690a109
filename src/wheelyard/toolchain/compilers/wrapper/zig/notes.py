"""Telling the job how its wheel differs from the one that the platform's own compiler would make."""

import os


def note(key: str) -> None:
    """`key` is one of the differences in builders/cross/obstacles.py."""
    if notes := os.environ.get("WHEELYARD_REFUSALS"):
        with open(notes, "a", encoding="utf-8") as file:  # noqa: PTH123
            print(key, file=file)
