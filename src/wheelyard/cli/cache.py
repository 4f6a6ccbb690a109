from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from wheelyard.cli import common
from wheelyard.errors import ExitStatus
from wheelyard.sizes import format_size

if TYPE_CHECKING:
    from wheelyard.cache import Cache
    from wheelyard.cache.upkeep import Entry
    from wheelyard.cli.screen import Screen

names_argument = click.argument("names", metavar="[NAME]...", nargs=-1)


@click.group("cache")
def command() -> None:
    """List, verify or prune the cache.

    A NAME is an entry, like tools/ninja-1.13.2-65a24341, or a kind of entry, like tools.
    """


@common.command("list")
@names_argument
@click.option("--all", "each_entry", is_flag=True, help="A row for each entry, and not for each kind.")
@common.json_option
def list_command(screen: Screen, *, names: tuple[str, ...], each_entry: bool, as_json: bool) -> int:
    """Show what fills the cache."""
    from wheelyard.cache.upkeep import KINDS, list_entries

    cache = _open_cache(screen)
    entries = list_entries(cache, names)
    if as_json:
        common.print_json({"folder": cache.root, "size": _total(entries), "entries": entries})
        return ExitStatus.DONE
    if entries and (each_entry or names):
        screen.table(("entry", "size", "last used"), map(_row, entries))
    elif entries:
        groups = {entry.kind: [each for each in entries if each.kind == entry.kind] for entry in entries}
        rows = (
            (kind, str(len(group)), format_size(_total(group)), _last_used(group[-1]), KINDS[kind])
            for kind, group in sorted(groups.items(), key=lambda item: -_total(item[1]))
        )
        screen.table(("kind", "entries", "size", "last used", "holds"), rows)
    screen.result(f"{_summary(entries)} in {cache.root}")
    return ExitStatus.DONE


@common.command("verify")
@names_argument
@common.json_option
def verify_command(screen: Screen, *, names: tuple[str, ...], as_json: bool) -> int:
    """Check that each entry still holds what it was made with."""
    from wheelyard.cache.upkeep import verify_entries

    verdicts = list(verify_entries(_open_cache(screen), names))
    damaged = [verdict for verdict in verdicts if verdict.state == "damaged"]
    if as_json:
        common.print_json({"entries": verdicts})
    else:
        for verdict in damaged:
            screen.result(f"{verdict.name}: {verdict.damage}")
        counts = Counter(verdict.state for verdict in verdicts)
        screen.result(f"{counts['whole']} whole, {len(damaged)} damaged, {counts['unchecked']} with no record to check")
    if damaged:
        screen.note(f"To have them made again: wheelyard cache prune {shlex.join(each.name for each in damaged)}")
    return ExitStatus.FAILED if damaged else ExitStatus.DONE


@common.command("prune")
@names_argument
@click.option("--older-than", metavar="DAYS", type=click.FloatRange(min=0), help="Remove what was unused for so long.")
@common.size_option("--max-size", "Remove what was used longest ago, until the rest fits in this, like 5GB.")
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
@common.json_option
def prune_command(
    screen: Screen,
    *,
    names: tuple[str, ...],
    older_than: float | None,
    max_size: int | None,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Remove entries: those named, or by default those unused for 30 days.

    It is safe beside a running build, whose entries stay.
    """
    from wheelyard.cache.upkeep import prune_entries

    removed, left = prune_entries(_open_cache(screen), names, days=older_than, max_size=max_size, dry_run=dry_run)
    if as_json:
        common.print_json({"removed": removed, "left": left})
        return ExitStatus.DONE
    if removed and (dry_run or screen.verbose):
        screen.table(("entry", "size", "last used"), map(_row, removed))
    screen.result(f"{'Would remove' if dry_run else 'Removed'} {_summary(removed)}. Left: {_summary(left)}.")
    if busy := [entry for entry in left if entry.in_use]:
        screen.result(f"Running commands use {_summary(busy)}, which cannot be removed until they end.")
    return ExitStatus.DONE


for each in (list_command, verify_command, prune_command):
    command.add_command(each)


def _open_cache(screen: Screen) -> Cache:
    from wheelyard.cache import Cache
    from wheelyard.cache.upkeep import is_in_shared_folder

    cache = Cache.from_environment()
    if is_in_shared_folder(cache):
        screen.note(
            f"{cache.root} holds other things than the cache, so only entries that wheelyard has recorded are seen. "
            "Give WHEELYARD_CACHE_DIR a folder of its own."
        )
    return cache


def _total(entries: Sequence[Entry]) -> int:
    return sum(entry.size for entry in entries)


def _summary(entries: Sequence[Entry]) -> str:
    return f"{len(entries)} {'entry' if len(entries) == 1 else 'entries'}, {format_size(_total(entries))}"


def _row(entry: Entry) -> tuple[str, ...]:
    return entry.name, format_size(entry.size), _last_used(entry)


def _last_used(entry: Entry) -> str:
    return "in use" if entry.in_use else f"{entry.last_used.astimezone():%Y-%m-%d %H:%M}"
