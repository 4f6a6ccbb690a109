"""Byte counts as people write and read them."""

from __future__ import annotations

import re
from decimal import Decimal

from wheelyard.errors import BadInputError

_SIZE = re.compile(r"(?P<number>\d+(?:\.\d+)?)\s*(?:(?P<prefix>[kmgt])(?P<binary>i)?)?b?", re.IGNORECASE)


def parse_size(text: str) -> int:
    """Read `100MB` (decimal), `100 MiB` (binary) or a plain count of bytes."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise BadInputError(f"{text!r} is not a size.", "Write it like 100MB, 1.5GiB or 5000000.")
    power = "kmgt".index(match["prefix"].lower()) + 1 if match["prefix"] else 0
    return int(Decimal(match["number"]) * (1024 if match["binary"] else 1000) ** power)


def format_size(count: int) -> str:
    for unit, name in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if count >= unit:
            return f"{count / unit:.1f} {name}"
    return f"{count} B"
