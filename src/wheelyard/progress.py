"""What long work tells its caller as it goes."""

from __future__ import annotations


class Progress:
    """Ignores every event: override those you want. Jobs call it from their own threads."""

    def step_started(self, job: str, step: str) -> None:
        pass

    def step_finished(self, job: str, step: str, seconds: float, *, passed: bool) -> None:
        pass

    def downloading(self, job: str, what: str, done: int, total: int) -> None:
        """`done` of `total` bytes have arrived."""

    def message(self, job: str, text: str) -> None:
        """Something that the user should read."""

    def output(self, job: str, line: str) -> None:
        """A command, or a line that it printed."""
