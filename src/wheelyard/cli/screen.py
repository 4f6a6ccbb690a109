"""The terminal: results on stdout; steps, download bars and errors on stderr."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Sequence, Sized
from functools import cached_property
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from wheelyard.passwords import hide_logins
from wheelyard.progress import Progress
from wheelyard.sizes import format_size

if TYPE_CHECKING:
    import rich.progress

_CONTROL_CHARACTERS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# A wheel's name, a cache entry's, a version or a count.
_OF_ONE_JOB = re.compile(r"\S+\.whl\b|(?<=holds )\S+|(?<!\S)\d[\d.]*t?\b")
_UNLIMITED = 10_000
# Up to this many, each job has lines of its own.
_FEW_JOBS = 20
_EIGHTHS = "▏▎▍▌▋▊▉█"


def plain(text: object, style: str = "") -> Text:
    """Text that is shown as it is, whatever markup or escape codes it holds, but with no password."""
    printable = str(text).encode(errors="backslashreplace").decode()
    return Text(hide_logins(_CONTROL_CHARACTERS.sub("", printable)), style=style)


class Screen(Progress):
    def __init__(self, *, verbose: bool) -> None:
        self.verbose = verbose
        self._out = Console(soft_wrap=True)
        self._err = Console(stderr=True, soft_wrap=True)
        self._lock = threading.Lock()
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._announced: set[tuple[str, str]] = set()
        self._label_width = 14
        # With many jobs, each gets one line when it ends, and what several say is shown once.
        self._many_jobs: frozenset[str] = frozenset()
        self._finished = 0
        self._said: set[str] = set()

    @cached_property
    def _bars(self) -> rich.progress.Progress:
        """Only a terminal has them."""
        import rich.progress

        return rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=24),
            rich.progress.TextColumn("{task.fields[amount]}"),
            rich.progress.TimeElapsedColumn(table_column=Column(no_wrap=True)),
            console=self._err,
            transient=True,
            redirect_stdout=False,
        )

    def __enter__(self) -> Screen:
        return self

    def __exit__(self, *_: object) -> None:
        if self._tasks:
            self._bars.stop()

    def is_brief_for(self, jobs: Sized) -> bool:
        return len(jobs) > _FEW_JOBS and not self.verbose

    def jobs_planned(self, jobs: Sequence[str]) -> None:
        self._label_width = max([self._label_width, *map(len, jobs)])
        if self.is_brief_for(jobs):
            self._many_jobs = frozenset(jobs)
            self.note(f"{len(jobs)} jobs. Only the first of like messages is shown; --verbose shows everything.")

    def job_finished(self, job: str, seconds: float, *, passed: bool) -> None:
        if job in self._many_jobs:
            with self._lock:
                self._finished += 1
                self._print_outcome(job, f"{self._finished} of {len(self._many_jobs)}", seconds, passed=passed)

    def step_started(self, job: str, step: str) -> None:
        self._show_bar(job, step, 0, 0)

    def step_finished(self, job: str, step: str, seconds: float, *, passed: bool) -> None:
        with self._lock:
            self._remove_bar(job)
        if job not in self._many_jobs:
            self._print_outcome(job, step, seconds, passed=passed)

    def downloading(self, job: str, what: str, done: int, total: int) -> None:
        if (job, what) not in self._announced:
            self._announced.add((job, what))
            self.message(job, f"fetching {what}")
        self._show_bar(job, what, done, total)

    def message(self, job: str, text: str) -> None:
        if job in self._many_jobs:
            with self._lock:
                if (gist := _OF_ONE_JOB.sub("", text.replace(job.partition(" ")[0], ""))) in self._said:
                    return
                self._said.add(gist)
        self.note(f"{job:<{self._label_width}} {text}")

    def output(self, job: str, line: str) -> None:
        if self.verbose:
            self._err.print(plain(f"{job:<{self._label_width}} {line}", "dim"))

    def note(self, text: str) -> None:
        self._err.print(plain(text))

    def error(self, heading: str, text: str) -> None:
        self._err.print(Text.assemble(plain(f"{heading}: ", "bold red"), plain(text)))

    def result(self, *parts: str | Text) -> None:
        self._out.print(Text.assemble(*(part if isinstance(part, Text) else plain(part) for part in parts)))

    @property
    def width(self) -> int:
        """The columns that text should fill."""
        return min(max(self._out.width, 60), 100)

    def heading(self, text: str) -> None:
        self.result("\n", plain(text, "bold"))

    def bar(self, amount: int, full: int, width: int) -> Text:
        """Any amount above zero shows. In ASCII where the output's encoding lacks the blocks."""
        eighths = max(round(8 * width * amount / max(full, 1)), int(amount > 0))
        if _EIGHTHS.encode(self._out.encoding, errors="ignore").decode(self._out.encoding) != _EIGHTHS:
            return plain("#" * -(-eighths // 8), "cyan")
        return plain(_EIGHTHS[-1] * (eighths // 8) + (_EIGHTHS[eighths % 8 - 1] if eighths % 8 else ""), "cyan")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
        """Cells are never cut or folded, so that a file's name can be copied."""
        table = Table(*headings, box=None, pad_edge=False, header_style="bold")
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
        for line in self._out.render_lines(table, self._out.options.update(width=_UNLIMITED), pad=False):
            text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
            text.rstrip()
            self._out.print(text)

    def _print_outcome(self, job: str, what: str, seconds: float, *, passed: bool) -> None:
        outcome = plain("ok    ", "green") if passed else plain("failed", "red")
        self._err.print(Text.assemble(plain(f"{job:<{self._label_width}} {what:<12} "), outcome, f" {seconds:6.1f} s"))

    def _show_bar(self, job: str, what: str, done: int, total: int) -> None:
        amount = f"{format_size(done)} of {format_size(total)}" if total else ""
        with self._lock:
            if not self._err.is_terminal:
                return
            if job not in self._tasks:
                self._bars.start()
                self._tasks[job] = self._bars.add_task(job, total=None, amount="")
            task = next(task for task in self._bars.tasks if task.id == self._tasks[job])
            # A bar with no total pulses, which says that work goes on after a download too.
            task.total = total if done < total else None
            description = f"{job:<{self._label_width}} {what}"
            self._bars.update(task.id, description=description, completed=done, amount=amount)

    def _remove_bar(self, job: str) -> None:
        if job in self._tasks:
            self._bars.remove_task(self._tasks.pop(job))
            if not self._tasks:
                self._bars.stop()
