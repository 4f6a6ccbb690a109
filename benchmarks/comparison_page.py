"""The comparison's ratios, and its tables and chart in docs/."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.measure import Figure
from wheelyard.files import write_text

OURS, FIRST_RUN, CIBUILDWHEEL, ALL = "wheelyard", "wheelyard, first run", "cibuildwheel", "all"
# Seconds, by project, tool and target.
Times = dict[tuple[str, str, str], float]

_BUILDS = {
    (CIBUILDWHEEL, "aarch64"): "aarch64: cibuildwheel, under QEMU",
    (OURS, "aarch64"): "aarch64: wheelyard",
    (FIRST_RUN, "aarch64"): "aarch64: wheelyard, from an empty cache",
    (CIBUILDWHEEL, "x86_64"): "x86_64: cibuildwheel",
    (OURS, "x86_64"): "x86_64: wheelyard",
    (OURS, ALL): "all six targets: wheelyard",
}
# wheelyard's target, and cibuildwheel's.
_RATIOS = {
    "aarch64": ("aarch64", "aarch64"),
    "x86_64": ("x86_64", "x86_64"),
    "six targets, against one under QEMU": (ALL, "aarch64"),
}
_CPP_SPEED_UP = 8
_CPP_FIRST_RUN_SECONDS = 60
_FIGURES = re.compile(r"(?s)(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)")
_WIDTH, _ROW, _BARS_START, _LONGEST_BAR = 760, 26, 300, 390
# A background of its own keeps it readable where the page's theme is not the system's.
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600; font-size: 15px }
.paper { fill: #fff } .ours { fill: #0969da } .theirs { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .paper { fill: #0d1117 } .ours { fill: #58a6ff } .theirs { fill: #f0883e }
}
"""


def seconds_limit(is_cpp: bool, tool: str) -> float | None:
    return _CPP_FIRST_RUN_SECONDS if is_cpp and tool == FIRST_RUN else None


def ratio_figures(project: str, is_cpp: bool, times: Times) -> Iterator[Figure]:
    return (figure for name in _RATIOS if (figure := _ratio(project, is_cpp, times, name)))


def _ratio(project: str, is_cpp: bool, times: Times, name: str) -> Figure | None:
    """wheelyard's time as a share of cibuildwheel's."""
    our_target, their_target = _RATIOS[name]
    ours, theirs = times.get((project, OURS, our_target)), times.get((project, CIBUILDWHEEL, their_target))
    if ours is None or theirs is None:
        return None
    limit = 1.0 if our_target != "aarch64" else 1 / _CPP_SPEED_UP if is_cpp else None
    return Figure(f"{project}, {name}", ours / theirs, "times", limit)


def write_page(docs: Path, projects: Mapping[str, bool], times: Times) -> None:
    """`projects` says of each whether it is the C++ one."""
    durations = {
        label: [
            _duration(times.get((project, *build)), seconds_limit(is_cpp, build[0]))
            for project, is_cpp in projects.items()
        ]
        for build, label in _BUILDS.items()
    }
    speeds = {name: [_speed(_ratio(*project, times, name)) for project in projects.items()] for name in _RATIOS}
    figures = [
        "\n![The build times of the table below, as bars](comparison.svg)\n",
        _table("build", projects, durations),
        _table("wheelyard's speed, in times cibuildwheel's", projects, speeds),
        "",
    ]
    page = docs / "performance.md"
    write_text(docs / "comparison.svg", _chart(list(projects), times))
    write_text(page, _FIGURES.sub(lambda _: "\n".join(figures), page.read_text(encoding="utf-8")))


def _duration(taken: float | None, limit: float | None) -> str:
    if taken is None:
        return "not measured"
    verdict = f" ({'misses' if taken > limit else 'meets'} the goal of {limit:g})" if limit else ""
    return f"{taken:.1f} s{verdict}"


def _speed(figure: Figure | None) -> str:
    if not figure:
        return "not measured"
    verdict = f" ({'misses' if figure.missed else 'meets'} the goal of {1 / figure.limit:g})" if figure.limit else ""
    return f"{1 / figure.value:.1f}{verdict}"


def _table(corner: str, projects: Mapping[str, bool], cells: Mapping[str, list[str]]) -> str:
    rows = [[corner, *projects], ["---"] * (1 + len(projects)), *([label, *row] for label, row in cells.items())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _chart(projects: list[str], times: Times) -> str:
    shapes, y, longest = [], 0, max(times.values())
    for project in projects:
        y += _ROW + 8
        shapes.append(f'<text class="title" x="16" y="{y}">{html.escape(project)}</text>')
        for build, label in _BUILDS.items():
            if (taken := times.get((project, *build))) is None:
                continue
            y += _ROW
            length, side = _LONGEST_BAR * taken / longest, "theirs" if build[0] == CIBUILDWHEEL else "ours"
            shapes += [
                f'<text x="{_BARS_START - 10}" y="{y}" text-anchor="end">{label}</text>',
                f'<rect class="{side}" x="{_BARS_START}" y="{y - 14}" width="{length:.1f}" height="18" rx="2"/>',
                f'<text x="{_BARS_START + length + 6:.1f}" y="{y}">{taken:.1f} s</text>',
            ]
    size = f'width="{_WIDTH}" height="{y + _ROW}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {y + _ROW}" role="img">',
            "<title>Seconds to build wheels with wheelyard and with cibuildwheel. Shorter is better.</title>",
            f'<style>{_STYLE}</style>\n<rect class="paper" {size} rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )
