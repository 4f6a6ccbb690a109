"""The recipes of the corpus, each with its library's sources from Debian 12."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

from wheelyard.errors import CheckFailedError
from wheelyard.files import sha256_of

# Debian's source package, and the SHA-256 of the tarball from the library's authors.
_TARBALLS = {
    "geos": ("geos", "6d0eb3cfa9f92d947731cc75f1750356b3bdfc07ea020553daf6af1c768e0be2"),
    "zeromq": ("zeromq3", "0ff5a531c9ffaf0dfdc7dc78d13d1383088f454896d252934c429b2554d10559"),
}


def copy_recipes(config: str, folder: Path) -> None:
    """Those that the config names, into `folder`/recipes."""
    for name, (package, sha256) in _TARBALLS.items():
        if f"recipes/{name}" in config:
            recipe = shutil.copytree(Path(__file__).with_name("recipes") / name, folder / "recipes" / name)
            _download(package, sha256, recipe)


def _download(package: str, sha256: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as state:
        Path(state, "lists/partial").mkdir(parents=True)
        sources = Path("/etc/apt/sources.list.d/debian.sources").read_text(encoding="utf-8")
        Path(state, "debian.sources").write_text(sources.replace("Types: deb\n", "Types: deb-src\n"), encoding="utf-8")
        apt = ["apt-get", "-qq", "-oDir::Etc::sourcelist=/dev/null", "-oAPT::Sandbox::User=root"]
        apt += [f"-oDir::{name}={state}" for name in ("State", "Cache", "Etc::sourceparts")]
        for step in (["update"], ["source", "--tar-only", package]):
            subprocess.run([*apt, *step], cwd=state, check=True)
        if not (found := [path for path in Path(state).glob("*.orig.tar.*") if sha256_of(path) == sha256]):
            raise CheckFailedError(f"This Debian has another version of {package}.", "Run the corpus on Debian 12.")
        shutil.copy(found[0], folder)
