"""Where an installer puts each member."""

from __future__ import annotations

SITE_PACKAGES = "lib/python/site-packages/"

# The folders that NAME.data may hold, and their places in a POSIX environment.
SCHEMES = {
    "purelib": SITE_PACKAGES,
    "platlib": SITE_PACKAGES,
    "scripts": "bin/",
    "headers": "include/site/python/package/",
    "data": "",
}


def installed_path(member: str) -> str | None:
    """The member's path from the environment's root; None in a `.data` folder that no installer knows."""
    top, slash, rest = member.partition("/")
    if not (slash and top.endswith(".data")):
        return SITE_PACKAGES + member
    scheme, _, path = rest.partition("/")
    return SCHEMES[scheme] + path if scheme in SCHEMES and path else None
