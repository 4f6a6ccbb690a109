"""What PyPI will refuse, told before the first file is sent. Its admins can raise some limits, so these only warn.

The numbers are warehouse's: `constants.py`, `config.py` and `forklift/legacy.py`.
"""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from packaging.utils import parse_sdist_filename
from packaging.version import Version
from twine.utils import DEFAULT_REPOSITORY, TEST_REPOSITORY

from wheelyard.index.client import Index
from wheelyard.index.entries import Item
from wheelyard.sizes import format_size
from wheelyard.wheel import WheelName

UPLOAD_URLS = (DEFAULT_REPOSITORY, TEST_REPOSITORY)
_NEW_PROJECTS_AN_HOUR = 20
_OPEN_FOR = timedelta(days=14)
_MAX_FILE_SIZE = 100 * 2**20
_MAX_RATIO = 50
_RATIO_COUNTS_ABOVE = 64 * 2**20
_MOST_NAMED = 3


def is_pypi(url: str) -> bool:
    return f"{url.rstrip('/')}/" in UPLOAD_URLS


def foreseen_refusals(items: Sequence[Item], index: Index, *, trusted: bool) -> Iterator[str]:
    """`items` are those that the index lacks."""
    new = sorted({item.project for item in items if not index.files(item.project)})
    if new and trusted:
        yield (
            f"PyPI has no files of {_some(new)}. With trusted publishing it refuses a new project that has no "
            "pending publisher, and one run creates only one. Publish the first release of several with an API token."
        )
    elif len(new) > _NEW_PROJECTS_AN_HOUR:
        yield (
            f"{len(new)} of the projects are new to PyPI, which lets a user create at most {_NEW_PROJECTS_AN_HOUR} "
            f"an hour: {_some(new)}. When it refuses one, run this again later, which sends the rest."
        )
    for project, version in sorted({(item.project, _version(item)) for item in items}):
        if version.local:
            yield f"PyPI refuses local versions, like that of {project} {version}."
        times = [file.uploaded for file in index.files(project) if file.version == version and file.uploaded]
        if times and (age := datetime.now(UTC) - min(times)) > _OPEN_FOR:
            yield (
                f"{project} {version} was released {age.days} days ago, and PyPI takes no new file for a release "
                f"after {_OPEN_FOR.days} days. Raise the version."
            )
    if large := [item.entry.filename for item in items if item.entry.size > _MAX_FILE_SIZE]:
        yield f"PyPI refuses files over 100 MiB, unless it has raised the project's limit: {_some(large)}."
    for item in (each for each in items if each.metadata is not None):
        with zipfile.ZipFile(item.path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(_RATIO_COUNTS_ABOVE, _MAX_RATIO * item.entry.size):
            yield (
                f"{item.entry.filename} unpacks to {format_size(unpacked)}, {unpacked // item.entry.size} times its "
                f"size. Above 64 MiB, PyPI refuses a compression ratio over {_MAX_RATIO}."
            )


def _version(item: Item) -> Version:
    name = item.entry.filename
    return parse_sdist_filename(name)[1] if item.metadata is None else Version(WheelName.parse(name).version)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
