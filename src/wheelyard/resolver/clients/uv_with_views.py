"""uv in the user's own folder, with views of a private index ahead of the user's own indexes."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from uv import find_uv_bin

from wheelyard.cache import Cache
from wheelyard.errors import CheckFailedError
from wheelyard.index.client.rate import LONGEST_WAIT
from wheelyard.passwords import without_secrets
from wheelyard.process import Command
from wheelyard.progress import Progress
from wheelyard.resolver.clients.pip_settings import pip_forbids_indexes
from wheelyard.resolver.clients.uv import Uv, uv_environment


@dataclass(frozen=True)
class UvWithViews(Uv):
    progress: Progress
    # Their URLs. The first that has a name hides all other indexes.
    views: Sequence[str] = ()

    def run(self, verb: Sequence[str], arguments: Command) -> str:
        views = " ".join(self.views)
        cache = Cache.from_environment()
        env = uv_environment(cache)
        if views:
            env |= {"UV_INDEX": f"{views} {env.get('UV_INDEX', '')}".strip(), "UV_INDEX_STRATEGY": "first-index"}
            # The view answers only after any wait that the private index asks for.
            env.setdefault("UV_HTTP_TIMEOUT", str(3 * LONGEST_WAIT))
            for name in ("NO_PROXY", "no_proxy"):
                env[name] = ",".join(
                    filter(None, ["127.0.0.1", os.environ.get(name) or os.environ.get(name.swapcase())])
                )
        if views and (cache.offline or pip_forbids_indexes()):
            # uv's own switches would shut out the view too.
            env |= {"UV_INDEX": views, "UV_DEFAULT_INDEX": self.views[-1], "UV_EXTRA_INDEX_URL": ""}
        command = [find_uv_bin(), *verb, *arguments]
        done = subprocess.run(
            command, env=env, input="", capture_output=True, encoding="utf-8", errors="replace", check=False
        )
        lines = [without_secrets(line) for line in done.stderr.splitlines() if line.strip()]
        for line in lines:
            self.progress.output("install", line)
        if done.returncode:
            action = "resolve" if verb[-1] == "compile" else verb[-1]
            raise CheckFailedError("\n".join([f"uv could not {action} this:", *lines]))
        return done.stderr
