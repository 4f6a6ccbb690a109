"""The command line. Each module is one command: parse, call, print."""

from __future__ import annotations

import signal

import click

from wheelyard.cli import audit, build, conan, doctor, plan, run, test


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="wheelyard")
def wheelyard() -> None:
    """Build, repair, audit and test native wheels for every platform from one Linux machine."""


for module in (audit, build, conan, doctor, plan, run, test):
    wheelyard.add_command(module.command)


def main() -> None:
    # A closed terminal and a CI runner's stop clean up as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    wheelyard(prog_name="wheelyard")
