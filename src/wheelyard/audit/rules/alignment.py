"""Every binary can be mapped with the largest pages that its CPU's kernels use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from wheelyard.audit.findings import Finding
from wheelyard.audit.subject import Subject
from wheelyard.binary import Segment

_LARGEST_PAGE = {"aarch64": 2**16, "ppc64le": 2**16, "ppc64": 2**16, "loongarch64": 2**14}
_USUAL_PAGE = 2**12
# Before this version ld.so holds a library to its declared alignment. The kernel and musl never do.
_FIRST_LENIENT_GLIBC = (2, 35)


def check_alignment(subject: Subject) -> Iterator[Finding]:
    for view in subject.linux_views:
        page = _LARGEST_PAGE.get(view.arch, _USUAL_PAGE)
        old_glibc = view.oldest.libc != "musl" and view.oldest.libc_version < _FIRST_LENIENT_GLIBC
        for member, elf in view.elf.items():
            strict = old_glibc and view.binaries[member].kind == "library"
            if fault := alignment_fault(elf.segments, page, strict):
                mend = f"Link it with -Wl,-z,max-page-size={page}, and strip it before repair, not after."
                yield Finding("page-alignment", "error", member, f"{member} {fault}.", mend)


def alignment_fault(segments: Sequence[Segment], page: int, strict: bool) -> str | None:
    consequence = f"a kernel with {_size(page)} pages cannot load it"
    unmappable = any((segment.address - segment.offset) % page for segment in segments) or any(
        _clobbers(later, earlier, page) for earlier, later in pairwise(segments)
    )
    declared = min((segment.alignment for segment in segments if segment.alignment % page), default=None)
    if declared is not None and (strict or unmappable):
        return f"has segments aligned to {_size(declared)}: {consequence}"
    if unmappable:
        return f"has segments that do not lie on the {_size(page)} boundaries that they declare: {consequence}"
    if strict and any((segment.address - segment.offset) % (segment.alignment or 1) for segment in segments):
        return "has a segment that breaks its own declared alignment: glibc before 2.35 refuses to load it"
    return None


def _clobbers(later: Segment, earlier: Segment, page: int) -> bool:
    """A page that two segments share gets the later one's permissions."""
    shares_a_page = earlier.address + earlier.memory_size > later.address - later.address % page
    return shares_a_page and bool(later.memory_size and earlier.permissions & ~later.permissions)


def _size(count: int) -> str:
    return f"{count // 1024} KiB" if count >= 1024 else f"{count} bytes"
