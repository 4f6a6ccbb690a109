"""Publishing wheels and sdists to a folder, a bucket or a server."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from wheelyard.audit import Finding
from wheelyard.audit.accepting import check_rules, unused_rules
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.index.admission import admit_all
from wheelyard.index.client import Index, Proof
from wheelyard.index.entries import Item
from wheelyard.index.gather import gather
from wheelyard.index.places import store_at
from wheelyard.index.releases import check_common_metadata, in_publishing_order, variants_without_whole
from wheelyard.index.static.add import add_to_store
from wheelyard.index.static.store import FolderStore, Store
from wheelyard.progress import Progress, timed_step


@dataclass(frozen=True, kw_only=True)
class PublishedFile:
    path: Path
    # A folder, or a URL without credentials.
    index: str
    sha256: str
    size: int
    # False if the index already had these bytes.
    new: bool
    # The audit's, with the errors that were accepted, that a split inherited or that a bundle's wheel came with.
    warnings: tuple[Finding, ...]


def publish_wheels(
    paths: Iterable[str | Path],
    index: str | Path,
    *,
    dry_run: bool = False,
    max_size: int | None = None,
    accept: Iterable[str] = (),
    simple_url: str | None = None,
    trusted_publishing: bool = False,
    attest: bool = False,
    progress: Progress | None = None,
) -> list[PublishedFile]:
    """Check wheels, sdists and folders of them, add them to the index, and read their hashes back.

    `index` is a folder, s3://BUCKET/PREFIX, or the URL that takes uploads; `{arch}` in that sends each drop-in split to
    its GPU's index. `accept` names audit rules whose errors are let through, which a folder or a bucket records.
    `simple_url` is where pip reads that index, if that cannot be derived. Nothing is sent unless every file passes,
    and a published file never changes, so it is safe to call this again after a failure.
    With `trusted_publishing`, the identity of the CI job stands for a password, and `attest` signs each file with it.
    """
    progress = progress or Progress()
    store, accept = store_at(index), check_rules(accept)
    if store and simple_url:
        raise BadInputError("--simple-url is for a server, and the index is a folder or a bucket.", "Leave it out.")
    if store and trusted_publishing:
        raise BadInputError(
            "--trusted-publishing is for a server, and the index is a folder or a bucket.", "Leave it out."
        )
    if attest and not trusted_publishing:
        raise BadInputError("PyPI takes attestations only from a trusted publisher.", "Add --trusted-publishing.")
    if attest and not find_spec("pypi_attestations"):
        raise MissingPrerequisiteError(
            "--attest needs wheelyard's attest extra.", 'In wheelyard\'s checkout, run: pip install ".[attest]"'
        )
    with timed_step(progress, "publish", "check", []):
        folder = store.folder if isinstance(store, FolderStore) else None
        found = gather([paths] if isinstance(paths, str | Path) else paths, leave_out=folder)
        warnings = {each.item: each.warnings for each in admit_all(found, max_size, accept, progress)}
    for rule in unused_rules(accept, (finding for findings in warnings.values() for finding in findings)):
        progress.message("publish", f"--accept {rule} matches no error.")
    if not store and any(item.entry.accepted for item in warnings):
        progress.message("publish", "warning: a server keeps no record of accepted findings.")
    items = in_publishing_order(warnings)
    with timed_step(progress, "publish", "compare" if dry_run else "send", []):
        if store:
            outcomes = _publish_to_store(store, items, dry_run, progress)
        else:
            # twine's keyring is slow to import.
            from wheelyard.index.upload.run import upload_items

            outcomes = upload_items(
                str(index).strip(),
                simple_url,
                items,
                dry_run=dry_run,
                trusted_publishing=trusted_publishing,
                attest=attest,
                progress=progress,
            )
    return [
        PublishedFile(
            path=item.path,
            index=place,
            sha256=item.entry.sha256,
            size=item.entry.size,
            new=new,
            warnings=warnings[item],
        )
        for item, place, new in outcomes
    ]


def _publish_to_store(
    store: Store, items: Sequence[Item], dry_run: bool, progress: Progress
) -> list[tuple[Item, str, bool]]:
    store.check()
    index = Index(store.place, proof=Proof.NONE) if store.is_index() else None
    check_common_metadata(items, index)
    for name in variants_without_whole(items, index):
        progress.message("publish", f"warning: pip ignores wheel variants, and the index lacks {name}")
    new = add_to_store(store, items, dry_run=dry_run, progress=progress)
    return [(item, store.place, new[item.entry.filename]) for item in items]
