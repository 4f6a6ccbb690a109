"""Publishing to a URL: which file goes to which index, in what order, and what is live after a failure."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from packaging.utils import parse_wheel_filename
from twine.auth import TOKEN_USERNAME
from twine.exceptions import InvalidDistribution
from twine.package import PackageFile

from wheelyard.errors import BadInputError, CheckFailedError, WheelyardError, explain
from wheelyard.gpu.arch import parse_arch
from wheelyard.index.client import ARCH_PLACEHOLDER
from wheelyard.index.entries import Item
from wheelyard.index.releases import check_common_metadata
from wheelyard.index.upload.login import Login, blank_login, find_login, take_login
from wheelyard.index.upload.pypi import foreseen_refusals, is_pypi
from wheelyard.index.upload.target import UploadTarget
from wheelyard.index.upload.trusted import TrustedPublisher
from wheelyard.progress import Progress


def upload_items(
    location: str,
    simple_url: str | None,
    items: Sequence[Item],
    *,
    dry_run: bool,
    trusted_publishing: bool,
    attest: bool,
    progress: Progress,
) -> list[tuple[Item, str, bool]]:
    """Each item with the URL of each index that it belongs on, and whether it was new there."""
    template, given = take_login(location)
    if simple_url and (ARCH_PLACEHOLDER in simple_url) != (ARCH_PLACEHOLDER in template):
        raise BadInputError(f"Only one of --index and --simple-url has {ARCH_PLACEHOLDER}.", "Put it in both.")
    if trusted_publishing and given:
        raise BadInputError("--trusted-publishing and a login in the URL contradict each other.", "Leave out one.")
    routes = _routes(template, items, progress)
    packages = {item.path: _package(item) for item in items}
    logins = [take_login(simple_url)[1] if simple_url else Login(), given, Login()]
    with _hiding(logins):
        servers = {}
        for label in routes:
            url = template.replace(ARCH_PLACEHOLDER, label)
            logins.append(login := blank_login(url) if trusted_publishing else find_login(url, given, logins[-1]))
            trusted = None
            # As twine does.
            if trusted_publishing or (is_pypi(url) and login.username == TOKEN_USERNAME and not login.password):
                login = blank_login(url)
                trusted = TrustedPublisher(url, login, logins.append)
            simple = simple_url and simple_url.replace(ARCH_PLACEHOLDER, label)
            servers[label] = UploadTarget(url, login, simple, progress, trusted)
        plan = [(item, servers[label]) for item in items for label in routes if item in routes[label]]
        live = [server.had(item) for item, server in plan]
        for label, own_items in routes.items():
            check_common_metadata(own_items, servers[label].index)
        new = [not each for each in live]
        for server in servers.values():
            pending = [item for (item, at), is_new in zip(plan, new, strict=True) if is_new and at is server]
            if is_pypi(server.url):
                for refusal in foreseen_refusals(pending, server.index, trusted=server.trusted is not None):
                    progress.message("publish", f"warning: {refusal}")
            if pending and server.trusted and not dry_run:
                # A publisher that the index does not know must fail before anything is in a public log.
                server.trusted.login()
        if attest and any(new) and not dry_run:
            from wheelyard.index.upload.attestations import attest_packages

            unsent = dict.fromkeys(item.path for (item, _), is_new in zip(plan, new, strict=True) if is_new)
            progress.message(
                "publish", f"signing {len(unsent)} {'file' if len(unsent) == 1 else 'files'} with Sigstore"
            )
            attest_packages([packages[path] for path in unsent])
        for number, (item, server) in enumerate(plan):
            if dry_run or live[number]:
                continue
            try:
                new[number], live[number] = server.upload(item, packages[item.path]), True
            except (WheelyardError, OSError) as failure:
                error = explain(failure)
                mend = " ".join(filter(None, [error.mend, "Running it again sends only what is not live."]))
                raise CheckFailedError(f"{error.cause}\n{_state(plan, live)}", mend) from failure
    return [(item, server.url, is_new) for (item, server), is_new in zip(plan, new, strict=True)]


def _routes(template: str, items: Sequence[Item], progress: Progress) -> dict[str, list[Item]]:
    """The items of each index, by what stands for {arch} in its URL."""
    for item in (each for each in items if each.entry.variant):
        raise BadInputError(
            f"{item.entry.filename} is a wheel variant, and the upload API has no way yet to send a list of variants.",
            "Publish to a folder, and serve that; or split with another --layout.",
        )
    splits = [item for item in items if item.entry.facts.role == "drop-in"]
    if ARCH_PLACEHOLDER not in template:
        if splits:
            raise BadInputError(
                f"{splits[0].entry.filename} is a drop-in split. On one flat index, pip would pick among such splits "
                "by their build tags, whatever the GPU.",
                f"Put {ARCH_PLACEHOLDER} in the URL for an index per GPU, publish to a folder, "
                "or split with --layout named.",
            )
        return {"": list(items)}
    if not splits:
        raise BadInputError(
            f"The URL has {ARCH_PLACEHOLDER}, and none of the files is a drop-in split.",
            "Give the URL of one index.",
        )
    routes = {}
    for gpu in sorted({gpu for item in splits for gpu in _gpus(item)}):
        routes[f"sm{gpu}"] = [item for item in items if item not in splits or gpu in _gpus(item)]
        _warn_of_rivals(f"sm{gpu}", [item for item in splits if gpu in _gpus(item)], progress)
    return routes


def _gpus(split: Item) -> list[int]:
    support = split.entry.facts.gpu
    if not support or not support.architectures:
        raise BadInputError(f"{split.path} does not say which GPUs it is for.", "Split the original wheel again.")
    return [parse_arch(text).sm for text in support.architectures]


def _warn_of_rivals(label: str, splits: Sequence[Item], progress: Progress) -> None:
    first_of: dict[object, str] = {}
    for name in (item.entry.filename for item in splits):
        project, version, _, tags = parse_wheel_filename(name)
        if (first := first_of.setdefault((project, version, tags), name)) != name:
            progress.message("publish", f"warning: on the {label} index, pip picks {first} or {name} by build tag")


def _package(item: Item) -> PackageFile:
    try:
        package = PackageFile.from_filename(str(item.path), comment=None)
    except InvalidDistribution as error:
        raise CheckFailedError(
            f"Nothing was published: twine refuses {item.path}. {error}", "Mend it, or publish to a folder."
        ) from error
    if package.sha2_digest != item.entry.sha256:
        raise CheckFailedError(f"Nothing was published: {item.path} changed while it was checked.", "Run it again.")
    return package


def _state(plan: Sequence[tuple[Item, UploadTarget]], live: Sequence[bool]) -> str:
    several = len({server for _, server in plan}) > 1
    lines = []
    for heading, wanted in (("Live", True), ("Not live", False)):
        lines.append(f"{heading}: {live.count(wanted)} of {len(plan)}")
        lines += (
            f"  {item.entry.filename}{f' at {server.url}' if several else ''}"
            for (item, server), is_live in zip(plan, live, strict=True)
            if is_live == wanted
        )
    return "\n".join(lines)


@contextmanager
def _hiding(logins: Sequence[Login]) -> Iterator[None]:
    """An error that holds a secret, itself or in its causes, is replaced by one that does not."""

    def hide(text: str) -> str:
        for login in logins:
            text = login.hide(text)
        return text

    try:
        yield
    except Exception as failure:
        shown = "".join(traceback.format_exception(failure))
        if hide(shown) == shown:
            raise
        error = explain(failure)
        raise type(error)(hide(error.cause), error.mend and hide(error.mend)) from None
