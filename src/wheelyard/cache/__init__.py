"""The user cache: entries that are whole or absent, checked on use, and never pruned under a running command."""

from wheelyard.cache.store import Cache, OfflineError, fingerprint, gather_lacking

__all__ = ["Cache", "OfflineError", "fingerprint", "gather_lacking"]
