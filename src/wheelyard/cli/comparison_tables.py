"""What `compare` prints: who has a wheel, the wheels side by side, the differences, and the verdict."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest

from rich.text import Text

from wheelyard.cli.screen import Screen, plain
from wheelyard.compare.results import ComparedWheel, Comparison, Difference, PlatformCoverage, natural_order
from wheelyard.sizes import format_size

# An id, what happened, and where.
Row = tuple[str, str, str]

_MOST_OF_A_KIND = {"Lost": 8, "Accepted": 2, "Changed": 5, "Added": 3}
_STYLES = {"Lost": "red", "Accepted": "dim", "Changed": "yellow", "Added": "green"}
_WIDEST_ID, _WIDEST_PLACE = 32, 14


def show_comparison(screen: Screen, comparison: Comparison) -> None:
    ours = f"{comparison.project} {comparison.version}"
    if comparison.reference is None:
        _paragraph(screen, f"{ours} has no earlier release with wheels on {comparison.reference_location}.")
        screen.result(plain("Nothing to compare with, so nothing is lost.", "bold green"))
        return
    source = plain(f" from {comparison.reference_location}", "dim")
    screen.result(plain(ours, "bold"), " beside ", plain(comparison.reference, "bold"), source, "\n")
    _show_coverage(screen, comparison)
    _show_wheels(screen, comparison)
    _show_differences(screen, comparison)
    screen.result()
    for note in comparison.notes:
        _paragraph(screen, note)
    if comparison.unmatched:
        _paragraph(screen, f"Accepted, but no such difference: {', '.join(comparison.unmatched)}", "yellow")
    _show_verdict(screen, comparison)


def _losses(comparison: Comparison) -> list[Difference]:
    return [each for each in comparison.differences if each.lost and not each.accepted]


def _paragraph(screen: Screen, text: str, style: str = "") -> None:
    screen.result(plain("\n".join(_wrap(text, screen.width)), style))


def _wrap(text: str, width: int) -> list[str]:
    """Names are never broken, so that they can be copied."""
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _show_coverage(screen: Screen, comparison: Comparison) -> None:
    failing = {(each.id, platform) for each in _losses(comparison) for platform in each.platforms}

    def cell(row: PlatformCoverage, python: str) -> Text:
        if python in row.pythons:
            return plain("kept", "green") if python in row.reference_pythons else plain("new", "cyan")
        if python not in row.reference_pythons:
            return plain("")
        is_failing = (f"python:{python}" if row.pythons else f"platform:{row.platform}", row.platform) in failing
        return plain("lost", "bold red") if is_failing else plain("-", "dim")

    rows = [row for row in comparison.coverage if row.pythons or (f"platform:{row.platform}", row.platform) in failing]
    pythons = sorted(
        {each for row in rows for each in (*row.pythons, *row.reference_pythons) if cell(row, each).plain != "-"},
        key=lambda name: (name != "future" and not name[0].isdigit(), name.endswith("t"), natural_order(name)),
    )
    room = screen.width - max((len(row.platform) for row in rows), default=0)
    for number, columns in enumerate(_fitting(pythons, room)):
        if number:
            screen.result()
        shown = [row for row in rows if {*columns} & {*row.pythons, *row.reference_pythons}]
        screen.table(("platform", *columns), ((row.platform, *(cell(row, each) for each in columns)) for row in shown))


def _fitting(headings: Iterable[str], room: int) -> list[list[str]]:
    """The columns of as many tables as it takes."""
    tables: list[list[str]] = [[]]
    for heading in headings:
        if sum(max(len(each), len("kept")) + 2 for each in (*tables[-1], heading)) > room:
            tables.append([])
        tables[-1].append(heading)
    return tables


def _show_wheels(screen: Screen, comparison: Comparison) -> None:
    losses = _losses(comparison)

    def row(wheel: ComparedWheel) -> tuple[str | Text, ...]:
        count = len({each.id for each in losses if wheel.path.name in each.wheels and wheel.platform in each.platforms})
        floor = wheel.floor or ""
        if floor and wheel.reference_floor not in (None, floor) and wheel.platform == wheel.reference_platform:
            floor += f", was {str(wheel.reference_floor).partition(' ')[2]}"
        return (
            " ".join(filter(None, (wheel.platform, wheel.part))),
            wheel.python,
            floor,
            format_size(wheel.size).rjust(8),
            format_size(wheel.reference_size).rjust(8),
            plain(f"{count} lost", "red") if count else plain("ok", "green"),
        )

    if comparison.wheels:
        screen.result()
        screen.table(("wheel", "Python", "floor", "size".rjust(8), "was".rjust(8), ""), map(row, comparison.wheels))


def _show_differences(screen: Screen, comparison: Comparison) -> None:
    sections = {
        "Lost": _losses(comparison),
        "Changed": [each for each in comparison.differences if each.change == "changed"],
        "Added": [each for each in comparison.differences if each.change == "added"],
        "Accepted": [each for each in comparison.differences if each.lost and each.accepted],
    }
    rows = {
        title: list(_rows(differences, comparison, None if screen.verbose else _MOST_OF_A_KIND[title]))
        for title, differences in sections.items()
        if differences
    }
    every = [row for section in rows.values() for row in section]
    id_width = max((len(name) for name, _, _ in every if len(name) <= _WIDEST_ID), default=_WIDEST_ID // 2)
    place_width = min(max((len(place) for _, _, place in every), default=0), _WIDEST_PLACE)
    room = max(screen.width - id_width - place_width - 6, 16)
    detail_width = min(max((len(detail) for _, detail, _ in every), default=0), room)
    place_width = max(screen.width - id_width - detail_width - 6, place_width)
    for title, section in rows.items():
        screen.heading(title)
        for name, detail, place in section:
            if len(name) > id_width:
                screen.result("  ", plain(name, _STYLES[title]))
            names = [name] if len(name) <= id_width else []
            for cells in zip_longest(names, _wrap(detail, detail_width), _wrap(place, place_width), fillvalue=""):
                line = Text.assemble(
                    "  ",
                    plain(cells[0].ljust(id_width), _STYLES[title]),
                    plain(f"  {cells[1].ljust(detail_width)}  "),
                    plain(cells[2], "dim"),
                )
                line.rstrip()
                screen.result(line)


def _rows(differences: Sequence[Difference], comparison: Comparison, most: int | None) -> Iterator[Row]:
    """Beyond `most` of a kind, one row stands for the rest."""
    for prefix, group in groupby(differences, _group):
        members = list(group)
        count = len(members) if most is None or len(members) <= most + 1 else most
        if most is not None and prefix in ("platform", "python") and len(members) > 2:
            names = ", ".join(dict.fromkeys(each.id.partition(":")[2] for each in members))
            yield f"{prefix}:*", f"{'no wheel' if members[0].lost else 'new'} for {names}", _place(members, comparison)
            continue
        if most is not None and members[0].kind == "symbol" and members[0].change == "added" and members[1:]:
            yield f"{prefix}:*", f"{len(members)} more exported", _place(members, comparison)
            continue
        yield from ((each.id, each.detail, _place([each], comparison)) for each in members[:count])
        if rest := members[count:]:
            yield f"{prefix}:*", f"{len(rest)} more; --verbose lists them", _place(rest, comparison)


def _group(difference: Difference) -> str:
    return difference.id.rpartition(":")[0] if difference.kind == "symbol" else difference.kind


def _place(differences: Sequence[Difference], comparison: Comparison) -> str:
    platforms = sorted({platform for each in differences for platform in each.platforms})
    names = {name for each in differences for name in each.wheels}
    if differences[0].kind == "platform":
        return ""
    built = [wheel for wheel in comparison.wheels if wheel.platform in platforms]
    having = [wheel for wheel in built if wheel.path.name in names]
    place = _briefly(platforms, {wheel.platform for wheel in comparison.wheels})
    if having and len(having) < len(built) and differences[0].kind not in ("python", "part"):
        labels = dict.fromkeys(wheel.part or wheel.python for wheel in having)
        if labels.keys() != {wheel.part or wheel.python for wheel in built}:
            place += f" ({', '.join(labels)})"
    return place


def _briefly(platforms: Sequence[str], compared: set[str]) -> str:
    """A system's name stands for all of its compared platforms."""
    if len(platforms) == 1:
        return platforms[0]
    if compared == {*platforms}:
        return "everywhere"
    spared = {each.partition("-")[0] for each in compared.difference(platforms)}
    return ", ".join(
        dict.fromkeys(each if (system := each.partition("-")[0]) in spared else system for each in platforms)
    )


def _show_verdict(screen: Screen, comparison: Comparison) -> None:
    losses = _losses(comparison)
    if not losses:
        accepted = len({each.id for each in comparison.differences if each.lost})
        screen.result(plain(f"Nothing is lost{f' but the {accepted} accepted' if accepted else ''}.", "bold green"))
        return
    count = len({each.id for each in losses})
    screen.result(plain(f"{count} {'thing is' if count == 1 else 'things are'} lost.", "bold red"))
    missing = [kind for kind in ("platform", "python") if any(each.kind == kind for each in losses)]
    if missing:
        flags = " ".join(f"--accept '{kind}:*'" for kind in missing)
        _paragraph(screen, f"To ask only about these wheels: {flags}")
    if other := next((each for each in losses if each.kind not in missing), None):
        _paragraph(screen, f"To accept a loss that is meant: --accept {shlex.quote(other.id)}")
