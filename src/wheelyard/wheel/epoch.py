"""The time of every member that wheelyard writes."""

from __future__ import annotations

import os

from wheelyard.errors import BadInputError

# A zip archive holds the years 1980 to 2107.
FIRST_EPOCH, LAST_EPOCH = 315532800, 4354819198


def source_date_epoch() -> int:
    """With no setting it is a fixed time, so that outputs are reproducible."""
    text = os.environ.get("SOURCE_DATE_EPOCH", "").strip() or str(FIRST_EPOCH)
    if not (text.isascii() and text.isdigit()) or int(text) > LAST_EPOCH:
        raise BadInputError(
            f"SOURCE_DATE_EPOCH is {text!r}.",
            "Set it to whole seconds since 1970, as `date +%s` prints them.",
        )
    return max(int(text), FIRST_EPOCH)
