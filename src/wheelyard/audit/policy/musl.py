"""What musl gives a process."""

from __future__ import annotations

import re

from wheelyard.audit.policy.exports import exports_of

# The releases that added them, from musl's WHATSNEW.
_ADDED = {
    (1, 2, 2): "_Fork gettid reallocarray tcgetwinsize tcsetwinsize",
    (1, 2, 3): "pthread_getname_np qsort_r",
    (1, 2, 5): "preadv2 pwritev2 statx",
    (1, 2, 6): "posix_getdents renameat2",
}
_SINCE = {name: release for release, names in _ADDED.items() for name in names.split()}
# Since 1.2.4 these are not exported, and the loader binds them to the function without the 64.
_LARGE_FILE = re.compile(
    r"(aio_\w+|alphasort|creat|fallocate|fgetpos|fopen|freopen|fseeko|fsetpos|f?stat(at|v?fs)?|ftello|f?truncate|n?ftw"
    r"|getdents|[gs]etrlimit|glob(free)?|lio_listio|lockf|lseek|lstat|mko?stemps?|mmap|open(at)?|posix_f\w+|preadv?"
    r"|prlimit|pwritev?|readdir|scandir|sendfile|tmpfile|versionsort|__[fl]?xstat(at)?)64(_r)?"
)
# musl 1.2 gave 32-bit CPUs a 64-bit time_t, under new names.
_TIME64 = re.compile(r"__\w*time64(_r)?|__(ftime|utime|stime|\w+_[gs]ettime|\w*adjtime)64")
# The commonest of the old ones.
TIME32 = frozenset(
    {"time", "stat", "fstat", "lstat", "clock_gettime", "gettimeofday", "gmtime_r", "localtime_r", "mktime"}
)


def knows(arch: str) -> bool:
    return arch in exports_of("musl")["malloc"]


def has(name: str, arch: str) -> bool:
    """Whether the newest musl has it."""
    plain = re.sub(r"64(?=(_r)?$)", "", name) if _LARGE_FILE.fullmatch(name) else name
    return name in _SINCE or arch in exports_of("musl").get(plain, {})


def first_release_with(name: str) -> tuple[int, ...] | None:
    """None for a symbol that 1.1 had, or that no musl has."""
    return (1, 2, 0) if _TIME64.fullmatch(name) and name in exports_of("musl") else _SINCE.get(name)
