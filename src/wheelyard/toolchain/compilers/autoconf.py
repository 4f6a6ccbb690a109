"""The site file that makes a bare `./configure` configure for the target."""

from __future__ import annotations

import shlex
from pathlib import Path

from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.workspace import Workspace


def autoconf_variables(workspace: Workspace, target: Target, prefix: Path | None = None) -> dict[str, str]:
    """`prefix` takes the place of /usr/local, for a script that is given none."""
    lines = [f'test "$prefix" != NONE || prefix={shlex.quote(str(prefix))}'] if prefix else []
    if target != BUILD_MACHINE:
        lines += [
            # With `maybe`, the script finds out whether it can run what it compiles.
            'test -n "$host_alias" || cross_compiling=maybe',
            f': "${{host_alias:={target.gnu_triple}}}"',
            ': "${build_alias:=x86_64-pc-linux-gnu}"',
        ]
    site = workspace.root / "config.site"
    site.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return {"CONFIG_SITE": str(site)}
