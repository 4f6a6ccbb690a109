"""Libraries that a split leaves whole unless the user says otherwise."""

from __future__ import annotations

import re
from email.message import Message
from pathlib import PurePosixPath

from wheelyard.gpu.library import GpuLibrary

LICENCE_FORBIDS = "its licence forbids modification (if you have the right to, pass --modify-licensed)"
_FORBIDS_CHANGES = re.compile(
    r"nvidia[\w\s-]{0,40}(proprietary|eula|software[ -]licen[sc]e|end[ -]user[ -]licen[sc]e|\bsla\b)|cc-by(-nc)?-nd\b",
    re.IGNORECASE,
)
_CLOSED = re.compile(r"proprietary|licenseref-", re.IGNORECASE)
# NVIDIA's closed libraries, which other wheels carry under NVIDIA's terms.
_NVIDIA_LIBRARY = re.compile(
    r"(lib)?(cublas|cudnn|cudss|cufft|curand|cusolver|cusparse|cutensor|npp[a-z]*(64)?[._-]"
    r"|nvinfer|nvjpeg|nvshmem|nvtiff)",
    re.IGNORECASE,
)


def forbids_changes(metadata: Message) -> bool:
    # Some wheels put the whole text of every bundled licence in the field; its own comes first.
    terms = " ".join(str(metadata.get(key, ""))[:300] for key in ("License", "License-Expression"))
    classifiers = [text for text in metadata.get_all("Classifier", []) if text.startswith("License ::")]
    author = " ".join(str(metadata.get(key, "")) for key in ("Author", "Author-email")).lower()
    from_nvidia = str(metadata.get("Name", "")).lower().startswith("nvidia") or "nvidia" in author
    stated = " ".join([terms, *classifiers]).strip()
    return bool(_FORBIDS_CHANGES.search(stated) or (from_nvidia and (_CLOSED.search(stated) or not stated)))


def reason_to_keep_whole(library: GpuLibrary, metadata: Message, *, signed: bool, licensed: bool) -> str | None:
    """`signed` and `licensed` are the user's leave to change such libraries."""
    reasons = []
    if not licensed and (forbids_changes(metadata) or _NVIDIA_LIBRARY.match(PurePosixPath(library.member).name)):
        reasons.append(LICENCE_FORBIDS)
    if not signed and library.signed:
        reasons.append("it is signed (pass --modify-signed to prune it and remove the signature)")
    return ", and ".join(reasons) or None
