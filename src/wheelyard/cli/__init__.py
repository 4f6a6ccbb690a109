"""The command line. Each module is one command: parse, call, print."""

from __future__ import annotations

import atexit
import gc
import io
import signal
import sys

import click

from wheelyard.cli import (
    audit,
    build,
    bundle,
    cache,
    compare,
    conan,
    doctor,
    init,
    inspect,
    install,
    jar,
    plan,
    probe,
    publish,
    remove,
    run,
    serve,
    shell,
    split,
    test,
    yank,
)
from wheelyard.errors import Terminated


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="wheelyard")
def wheelyard() -> None:
    """Build, repair, audit and test native wheels for every platform from one Linux machine."""


_MODULES = (
    audit, build, bundle, cache, compare, conan, doctor, init, inspect, install, jar, plan, probe, publish, remove,
    run, serve, shell, split, test, yank,
)  # fmt: skip
for module in _MODULES:
    wheelyard.add_command(module.command)


def _interrupt(number: int, _frame: object) -> None:
    # A second Ctrl-C must not cut short the cleanup of the first, or children would live on.
    handled = sys.exception()
    while handled is not None and not isinstance(handled, KeyboardInterrupt):
        handled = handled.__context__
    if handled is None:
        raise KeyboardInterrupt if number == signal.SIGINT else Terminated


def main() -> None:
    # Imports make many objects that live to the end, and collecting among them is a tenth of a short command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has a code page that lacks most names' letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A closed terminal and a CI runner's stop clean up as Ctrl-C does.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _interrupt)
    wheelyard(prog_name="wheelyard")
