from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus
from wheelyard.sizes import format_size

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen
    from wheelyard.gpu.inspection import GpuCode, GpuFit, InspectedLibrary

Item = TypeVar("Item")

_SHOWN = 10
_BAR = 24
_LABEL = 16
_HOW = ("machine code", "PTX", "doubtful", "unknown", "not at all")
_FORMATS = {"elf": "ELF", "macho": "Mach-O", "pe": "PE"}


@common.command("inspect")
@click.argument("wheel", type=common.PATH)
@click.option("--all", "show_all", is_flag=True, help=f"List every binary, not only the {_SHOWN} largest.")
@common.json_option
def command(screen: Screen, *, wheel: Path, show_all: bool, as_json: bool) -> int:
    """Show a wheel's binaries, its GPU code, and the size of each split."""
    inspection = wheelyard.inspect_wheel(wheel)
    if as_json:
        common.print_json(inspection)
    else:
        _Page(screen, inspection, None if show_all else _SHOWN).show()
    return ExitStatus.DONE


class _Page:
    def __init__(self, screen: Screen, inspection: wheelyard.Inspection, limit: int | None) -> None:
        self._screen, self._wheel, self._limit = screen, inspection, limit
        self._libraries = sorted(inspection.libraries, key=lambda library: -_packed(library.code))

    def show(self) -> None:
        wheel = self._wheel
        self._screen.result(wheel.path.name)
        self._screen.result(f"{format_size(wheel.size)}, and {format_size(wheel.installed_size)} installed")
        self._binaries()
        if wheel.gpu:
            self._sizes(wheel.gpu)
            self._gpus(wheel.gpu)
            self._splits()
        else:
            self._screen.heading("No library has CUDA code that can be read." if wheel.binaries else "No binaries.")
        for note in wheel.notes:
            self._screen.note(f"note: {note}")

    def _binaries(self) -> None:
        if not self._wheel.binaries:
            return
        binaries = sorted(self._wheel.binaries, key=lambda binary: -binary.size)
        self._screen.heading(f"Binaries ({len(binaries)})")
        for binary in binaries[: self._limit]:
            self._screen.result(binary.member)
            what = f"{_FORMATS[binary.format]} {binary.cpu} {binary.kind}, {format_size(binary.size)}"
            self._wrapped("  ", f"{what}; needs {', '.join(binary.needs) or 'nothing'}", "  ")
        self._rest(binaries, lambda binary: binary.size)

    def _sizes(self, whole: GpuCode) -> None:
        self._screen.heading(
            f"GPU code: {format_size(_packed(whole))}, {_packed(whole) / self._wheel.size:.0%} of the wheel"
        )
        self._bars("architecture", [(each.architecture, each.size, each.packed_size) for each in whole.architectures])
        self._screen.result("")
        shown = self._libraries[: self._limit]
        self._bars("library", [(each.member, _installed(each.code), _packed(each.code)) for each in shown])
        self._rest(self._libraries, lambda library: _packed(library.code))

    def _bars(self, heading: str, rows: Sequence[tuple[str, int, int]]) -> None:
        longest = max((packed for _, _, packed in rows), default=0)
        # Two sizes, the gaps, and at least half a bar.
        room = self._screen.width - 25 - _BAR // 2
        names = [name if len(name) <= room else f"...{name[3 - room :]}" for name, _, _ in rows]
        width = min(_BAR, self._screen.width - 25 - max(map(len, [heading, *names])))
        self._screen.table(
            (heading, "installed", "in wheel", ""),
            (
                (name, f"{format_size(size):>9}", f"{format_size(packed):>8}", self._screen.bar(packed, longest, width))
                for name, (_, size, packed) in zip(names, rows, strict=True)
            ),
        )

    def _gpus(self, whole: GpuCode) -> None:
        self._screen.heading("Runs on")
        alike: dict[tuple[tuple[str, str], ...], list[InspectedLibrary]] = {}
        for library in self._libraries:
            alike.setdefault(tuple(_support(library.code, with_containers=True)), []).append(library)
        groups = list(alike.items())
        for lines, libraries in groups[: self._limit]:
            named = libraries[: self._limit and 3]
            for library in named:
                self._screen.result(library.member)
            if others := len(libraries) - len(named):
                self._screen.result(f"and {others} more like these")
            self._labelled(lines)
        if hidden := sum(len(libraries) for _, libraries in groups[len(groups[: self._limit]) :]):
            self._screen.result(f"and {hidden} more (--all lists them)")
        if len(self._libraries) > 1:
            self._screen.heading("The wheel as a whole")
            self._labelled(_support(whole, with_containers=False))

    def _splits(self) -> None:
        wheel = self._wheel
        self._screen.heading("Splits, predicted" if wheel.splits else "No split would be made by default.")
        if wheel.splits:
            self._screen.table(
                ("--arch", "    size", "of wheel", ""),
                (
                    (
                        gpu,
                        f"{format_size(size):>8}",
                        f"{size / wheel.size:8.0%}",
                        self._screen.bar(size, wheel.size, _BAR),
                    )
                    for gpu, size in wheel.splits.items()
                ),
            )
        whole = [library for library in self._libraries if library.left_whole]
        for library in whole[: self._limit]:
            self._wrapped("", f"{library.member} is left whole: {library.left_whole}.", "  ")
        self._rest(whole, lambda library: _packed(library.code))

    def _rest(self, items: Sequence[Item], size: Callable[[Item], int]) -> None:
        if rest := items[len(items[: self._limit]) :]:
            self._screen.result(f"and {len(rest)} more, {format_size(sum(map(size, rest)))} (--all lists them)")

    def _labelled(self, lines: Iterable[tuple[str, str]]) -> None:
        for label, text in lines:
            self._wrapped(f"  {label}".ljust(_LABEL + 1), text, " " * (_LABEL + 1))

    def _wrapped(self, start: str, text: str, indent: str) -> None:
        wrapper = textwrap.TextWrapper(
            self._screen.width, start, indent, break_long_words=False, break_on_hyphens=False
        )
        self._screen.result(wrapper.fill(text))


def _packed(code: GpuCode) -> int:
    return sum(each.packed_size for each in code.architectures)


def _installed(code: GpuCode) -> int:
    return sum(each.size for each in code.architectures)


def _support(code: GpuCode, *, with_containers: bool) -> Iterable[tuple[str, str]]:
    """Labels and their texts. Alternatives make a count of containers meaningless for a whole wheel."""
    by_how = _grouped(code.gpus, lambda fit: fit.how)
    yield from ((how, by_how[how]) for how in _HOW if how in by_how)
    if with_containers:
        partly = _grouped(code.gpus, lambda fit: str(fit.containers) if 0 < fit.containers < code.containers else None)
        for index, (count, gpus) in enumerate(partly.items()):
            yield "" if index else "only in part", f"{count} of {code.containers} containers on {gpus}"
    yield "toolkit", f"CUDA {', '.join(code.toolkits)}" if code.toolkits else "not known"
    drivers = _grouped(code.gpus, _driver)
    for index, (driver, gpus) in enumerate(drivers.items()):
        yield "" if index else "lowest driver", f"{driver} on {gpus}" if len(drivers) > 1 else driver


def _driver(fit: GpuFit) -> str | None:
    if fit.how in ("unknown", "not at all"):
        return None
    return f"{fit.lowest_driver or 'one'} for CUDA {fit.lowest_cuda}" if fit.lowest_cuda else "not known"


def _grouped(gpus: Mapping[str, GpuFit], key: Callable[[GpuFit], str | None]) -> dict[str, str]:
    """The GPUs that share each key, with three or more in a row as a range."""
    runs: dict[str | None, list[list[str]]] = {}
    previous: list[str] = []
    for gpu, fit in gpus.items():
        own = runs.setdefault(key(fit), [])
        if not own or own[-1] is not previous:
            own.append(previous := [])
        previous.append(gpu)
    return {
        name: ", ".join(f"{run[0]}-{run[-1]}" if run[2:] else ", ".join(run) for run in own)
        for name, own in runs.items()
        if name
    }
