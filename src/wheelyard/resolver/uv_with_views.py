"""uv in the user's own folder, with views of a private index ahead of the user's own indexes."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from wheelyard.cache import Cache
from wheelyard.errors import CheckFailedError
from wheelyard.index.client.rate import LONGEST_WAIT
from wheelyard.passwords import without_secrets
from wheelyard.process import Command
from wheelyard.progress import Progress
from wheelyard.resolver.clients.settings import Settings, read_settings, words_of
from wheelyard.resolver.clients.uv import Uv, uv_environment
from wheelyard.resolver.configured import configured_constraints, configured_indexes
from wheelyard.resolver.relay import relaying

# uv has no login from pip's keyring, takes no 403 for a missing name, and trusts pip's `cert` instead of the system's.
_SHUT_OUT = re.compile(r"401\s+Unauthorized|403\s+Forbidden|peer\s+certificate|(?i:missing\s+credentials)")
# The relay answers once it has the whole file, and has time limits of its own.
_RELAY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class UvWithViews(Uv):
    progress: Progress
    # Their URLs. The first that has a name hides all other indexes.
    views: Sequence[str] = ()
    # As for `configured_indexes`.
    expected: Sequence[str] = ()

    def run(self, verb: Sequence[str], arguments: Command) -> str:
        cache, settings = Cache.from_environment(), read_settings()
        may_relay = verb[-1] != "uninstall" and not cache.offline
        with tempfile.TemporaryDirectory() as folder:
            limits = _constraint_options(Path(folder)) if verb[-1] in ("compile", "install") else []
            command = [find_uv_bin(), *verb, *limits, *arguments]
            # Behind a view, uv can only stop at the first index that has a name, which is not pip's rule.
            relayed = may_relay and (len(settings.merged) > 1 or settings.no_index)
            done = self._relayed(command, cache, settings) if relayed else self._direct(command, cache, settings)
            if done.returncode and may_relay and not relayed and _SHUT_OUT.search(done.stderr):
                done = self._relayed(command, cache, settings)
        if done.returncode:
            action = "resolve" if verb[-1] == "compile" else verb[-1]
            raise CheckFailedError("\n".join([f"uv could not {action} this:", *_lines(done)]))
        return done.stderr

    def _direct(self, command: Command, cache: Cache, settings: Settings) -> subprocess.CompletedProcess[str]:
        env = _environment(cache, settings, self.views)
        if self.views and cache.offline:
            # uv's own switch would shut out the views too.
            env |= {"UV_INDEX": " ".join(self.views), "UV_DEFAULT_INDEX": self.views[-1], "UV_EXTRA_INDEX_URL": ""}
        return self._run(command, env)

    def _relayed(self, command: Command, cache: Cache, settings: Settings) -> subprocess.CompletedProcess[str]:
        # uv's cache goes by the index's URL, which is new each time. wheelyard's keeps the downloads.
        with (
            relaying(configured_indexes(self.progress, expected=self.expected)) as url,
            tempfile.TemporaryDirectory(dir=cache.folder("unfinished")) as scratch,
        ):
            env = _environment(cache, settings, [*self.views, url])
            env |= {"UV_HTTP_TIMEOUT": str(_RELAY_SECONDS), "UV_CACHE_DIR": scratch, "UV_LINK_MODE": "copy"}
            env.pop("UV_FIND_LINKS", None)
            return self._run(command, env)

    def _run(self, command: Command, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command, env=env, input="", capture_output=True, encoding="utf-8", errors="replace", check=False
        )
        for line in _lines(done):
            self.progress.output("install", line)
        return done


def _environment(cache: Cache, settings: Settings, views: Sequence[str]) -> dict[str, str]:
    env = uv_environment(cache)
    if settings.default_is_uvs and "UV_DEFAULT_INDEX" not in os.environ:
        # It holds pip's, which would win over uv's files.
        env.pop("UV_DEFAULT_INDEX", None)
    if views:
        env |= {"UV_INDEX": " ".join([*views, *words_of("UV_INDEX")]), "UV_INDEX_STRATEGY": "first-index"}
        # The view answers only after any wait that the private index asks for.
        env.setdefault("UV_HTTP_TIMEOUT", str(3 * LONGEST_WAIT))
        for name in ("NO_PROXY", "no_proxy"):
            env[name] = ",".join(filter(None, ["127.0.0.1", os.environ.get(name) or os.environ.get(name.swapcase())]))
    if views and settings.uv_forbids_indexes:
        # That would shut out the views too, and no option undoes it.
        env["UV_NO_CONFIG"] = "1"
        env.pop("UV_CONFIG_FILE", None)
    return env


def _constraint_options(folder: Path) -> list[str]:
    """uv's own variable is named again, as any option would replace it."""
    if own := words_of("UV_CONSTRAINT"):
        return [f"--constraint={place}" for place in own]
    if not (constraints := configured_constraints()):
        return []
    (path := folder / "configured-constraints.txt").write_text("\n".join(map(str, constraints)), encoding="utf-8")
    # uv reads a space in a path as the start of another.
    return [f"--constraint={path.as_uri()}"]


def _lines(done: subprocess.CompletedProcess[str]) -> list[str]:
    return [without_secrets(line) for line in done.stderr.splitlines() if line.strip()]
