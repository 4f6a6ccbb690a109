"""Each file in questions/ is a library of its own, so that one that does not build or load costs only its questions."""

import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

WINDOWS = sys.platform == "win32"
ELF_ONLY = ("binding", "clones", "exclude_libs", "ifunc", "symbolic", "thread_exit")
# musl's loader refuses these, as it does GCC's.
LACKING = ("clones", "ifunc") if "musl" in (sysconfig.get_config_var("SOABI") or "") else ()
OWN_RAND = "questions/parts/own_rand.c"
MORE_SOURCES = {"binding": [OWN_RAND], "symbolic": [OWN_RAND], "sections": ["questions/parts/sections_too.c"]}
LINK_FLAGS = {"exclude_libs": ["-Wl,--exclude-libs,ALL"], "symbolic": ["-Wl,-Bsymbolic-functions"]}

setup(
    packages=["differential"],
    # setuptools offers this archive to every link.
    libraries=[] if WINDOWS else [("own_rand", {"sources": [OWN_RAND]})],
    ext_modules=[
        Extension(
            f"differential.lib{source.stem}",
            [*MORE_SOURCES.get(source.stem, []), source.as_posix()],
            libraries=[] if WINDOWS else ["m", "dl", "pthread"],
            extra_link_args=LINK_FLAGS.get(source.stem, []),
            optional=True,
        )
        for source in sorted(Path("questions").glob("*.c*"))
        if not (WINDOWS and source.stem in ELF_ONLY) and source.stem not in LACKING
    ],
)
