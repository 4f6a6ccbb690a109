"""Running zig to make a part of the runtime."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError
from wheelyard.toolchain.compilers.wrapper.requests import say
from wheelyard.toolchain.compilers.wrapper.zig.triples import baseline, has_ibm_long_double, is_musl

_RECORD = ".contents"


class Zig:
    def __init__(self, program: str, triple: str) -> None:
        self.program, self.triple = program, triple
        self.target_flags = ["-target", triple, *baseline(triple)]
        self.library = Path(program).parent / "lib"
        # wheelyard's own. The folder's name changes with them, and with the code that builds them.
        self.sources = Path(os.environ["WHEELYARD_ZIG_SOURCES"])
        self._cache = Path(os.environ["ZIG_GLOBAL_CACHE_DIR"])

    def made_once(self, name: str, fill: Callable[[Path], None], notice: str = "") -> Path:
        """`fill` gets an empty folder, and may keep other files beside it."""
        folder = self._cache / self.sources.name / self.triple / name
        if _is_whole(folder):
            return folder
        if notice:
            say(f"the first link for this target: zig is building {notice}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with Path(f"{folder}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_whole(folder):
                shutil.rmtree(folder, ignore_errors=True)
                scratch = Path(f"{folder}.partial")
                shutil.rmtree(scratch, ignore_errors=True)
                (scratch / "made").mkdir(parents=True)
                fill(scratch / "made")
                (scratch / "made" / _RECORD).write_text(_listing(scratch / "made"), encoding="utf-8")
                (scratch / "made").rename(folder)
                shutil.rmtree(scratch)
        return folder

    def run(self, folder: Path, *arguments: str | Path, env: dict[str, str] | None = None) -> str:
        """What it printed. The project's variables for the compiler must not reach what all projects share."""
        variables = {"ZIG_GLOBAL_CACHE_DIR": str(self._cache), "ZIG_LOCAL_CACHE_DIR": str(folder.parent / "cache")}
        done = subprocess.run(
            [self.program, *arguments],
            cwd=folder,
            env=variables | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        printed = (done.stdout + done.stderr).decode(errors="replace")
        if done.returncode:
            raise RefusedFlagError(f"zig could not build its runtime for {self.triple}:\n{printed}")
        return printed

    def compile_c(self, folder: Path, source: Path, output: str, *flags: str) -> None:
        self.run(folder, "cc", *self.target_flags, "-O2", "-g0", "-fPIC", *flags, "-c", source, "-o", output)

    def build_own_runtime(self, language: str, flags: list[str]) -> None:
        """What zig would build in silence, in the first link with these flags."""
        what = "its C++ library" if language == "c++" else "its C runtime"
        name = f"own-{language}{'-stripped' if '-s' in flags else ''}"

        def fill(made: Path) -> None:
            self._link(made, language, flags, {})

        self.made_once(name, fill, f"{what}, which takes a few minutes")

    def own_libraries(self, folder: Path, language: str, *more: str) -> list[Path]:
        """The files that zig links a program for Linux with."""
        cache, env = self._cache, {"ZIG_VERBOSE_LINK": "1"}
        if has_ibm_long_double(self.triple):
            # Only Clang's own variable reaches zig's builds. zig does not see it, so they get a cache of their own.
            cache = folder.parent / "ibm-long-double"
            env |= {"CCC_OVERRIDE_OPTIONS": "# +-mabi=ibmlongdouble", "ZIG_GLOBAL_CACHE_DIR": str(cache)}
        flags = ["-O2", "-s", "-rtlib=none", *more, *(["-dynamic"] if is_musl(self.triple) else [])]
        command = self._link(folder, language, flags, env).rpartition("ld.lld ")[2]
        return [cache / name for name in re.findall(r"o/[0-9a-f]{32}/\S+", command) if (cache / name).exists()]

    def _link(self, folder: Path, language: str, flags: list[str], env: dict[str, str]) -> str:
        (source := folder.parent / "main.c").write_text("int main(void) { return 0; }\n")
        return self.run(folder, language, *self.target_flags, *flags, source, "-o", "../main", env=env)


def _listing(folder: Path) -> str:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != _RECORD)
    return "".join(f"{path.relative_to(folder)} {path.stat().st_size}\n" for path in files)


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _RECORD).read_text(encoding="utf-8") == _listing(folder)
    except OSError:
        return False
