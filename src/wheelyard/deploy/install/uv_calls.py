"""uv, for one Python, with a view of the private index ahead of the user's own indexes."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from wheelyard.cache import Cache
from wheelyard.errors import CheckFailedError
from wheelyard.index.client.rate import LONGEST_WAIT
from wheelyard.passwords import without_secrets
from wheelyard.progress import Progress
from wheelyard.resolver.clients.pip_settings import pip_forbids_indexes
from wheelyard.resolver.clients.uv import uv_environment

_PINNED = re.compile(r"^([\w.-]+)==([^\s;]+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Uv:
    """A `view` is the URL of one, or of several with spaces between them."""

    python: Path
    progress: Progress

    def resolve(self, view: str, requirements: Sequence[str], constraints: Sequence[str]) -> dict[str, Version]:
        with tempfile.TemporaryDirectory() as folder:
            # uv reads a space in a constraint file's path as the start of another.
            limits = Path(folder, "constraints.txt")
            limits.write_text("\n".join(constraints), encoding="utf-8")
            options = ["--no-header", "--no-annotate", "--constraint", limits.as_uri(), "-"]
            output = self._run("compile", *options, view=view, given="\n".join(requirements))
        return {canonicalize_name(name): Version(version) for name, version in _PINNED.findall(output)}

    def install(self, view: str, requirements: Sequence[str], *options: str) -> None:
        self._run("install", *options, "--", *requirements, view=view)

    def uninstall(self, projects: Sequence[str]) -> None:
        self._run("uninstall", "--", *projects)

    def _run(self, verb: str, *arguments: str, view: str | None = None, given: str = "") -> str:
        cache = Cache.from_environment()
        env = uv_environment(cache)
        if view:
            env |= {"UV_INDEX": f"{view} {env.get('UV_INDEX', '')}".strip(), "UV_INDEX_STRATEGY": "first-index"}
            # The view answers only after any wait that the private index asks for.
            env.setdefault("UV_HTTP_TIMEOUT", str(3 * LONGEST_WAIT))
            for name in ("NO_PROXY", "no_proxy"):
                env[name] = ",".join(
                    filter(None, ["127.0.0.1", os.environ.get(name) or os.environ.get(name.swapcase())])
                )
        if view and (cache.offline or pip_forbids_indexes()):
            # uv's own switches would shut out the view too.
            env |= {"UV_INDEX": view, "UV_DEFAULT_INDEX": view.split()[-1], "UV_EXTRA_INDEX_URL": ""}
        command = [find_uv_bin(), "pip", verb, "--python", str(self.python), *arguments]
        done = subprocess.run(
            command, env=env, input=given, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
        lines = [without_secrets(line) for line in done.stderr.splitlines() if line.strip()]
        for line in lines:
            self.progress.output("install", line)
        if done.returncode:
            raise CheckFailedError(
                "\n".join([f"uv could not {'resolve' if verb == 'compile' else verb} this:", *lines])
            )
        return done.stdout
