"""Keeping a workflow's caches within what GitHub stores. Beyond that, each job's would push out another's."""

from __future__ import annotations

from wheelyard.cache import Cache
from wheelyard.cache.upkeep import Entry, list_entries, prune_entries

# For a repository. Shares count bytes before compression, which leaves room for the caches of an older key.
GITHUB_CACHE_SIZE = 10 * 1000**3
# No later run can use them: a job's key holds the variables, and those name the run.
_OF_ONE_RUN = frozenset({"work", "jobs-v1", "fat-wheels", "unfinished"})
# Fetching them again takes about as long as restoring them.
_DOWNLOADED = frozenset(
    {
        *("build-environments", "cargo", "conda", "debian", "downloads", "libraries", "repodata"),
        *("target-requirements", "target-wheels", "tools", "uv", "wine"),
    }
)


def trim_cache(cache: Cache, share: int) -> list[Entry]:
    """What was compiled stays before what was downloaded. Returns the entries that are left."""
    kept, doomed = [], []
    for entry in sorted(list_entries(cache), key=lambda each: (each.kind in _DOWNLOADED, -each.last_used.timestamp())):
        if entry.kind in _OF_ONE_RUN or entry.size > share:
            doomed.append(entry.name)
        else:
            kept.append(entry)
            share -= entry.size
    if doomed:
        prune_entries(cache, doomed, days=0, max_size=None)
    return kept
