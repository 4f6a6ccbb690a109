"""What all commands share: options, and the way from an error to an exit status."""

from __future__ import annotations

import dataclasses
import functools
import json
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wheelyard.errors import BadInputError, ExitStatus, WheelyardError, explain
from wheelyard.layouts import LAYOUTS
from wheelyard.passwords import hide_logins, hide_logins_in_json
from wheelyard.sizes import parse_size

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen

Action = Callable[..., int]

PATH = click.Path(path_type=Path)

source_argument = click.argument("source", type=PATH, default=".")
wheels_argument = click.argument("wheels", metavar="WHEEL...", type=PATH, nargs=-1, required=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print data on stdout, as JSON.")
targets_option = click.option(
    "--target",
    "-t",
    "targets",
    metavar="NAME",
    multiple=True,
    help="A target, a pattern like 'musllinux-*' or '*', or `all` for the six main ones. Repeat it for more.",
)
pythons_option = click.option(
    "--python",
    "pythons",
    metavar="VERSION",
    multiple=True,
    help="Like 3.11 or 3.14t, or `all` that the project allows. By default, the running one.",
)
sdist_option = click.option("--sdist", is_flag=True, help="Make the sdist too, and build the wheels from it.")
builder_option = click.option(
    "--builder", metavar="NAME", help="cross, docker or cibuildwheel. By default, what suits this machine."
)
toolchain_option = click.option(
    "--toolchain", metavar="NAME", help="gcc or zig. By default, gcc for Linux with glibc, and zig where there is none."
)
cuda_option = click.option(
    "--cuda", metavar="VARIANT", multiple=True, help="A CUDA variant of the config, or `all`. Repeat it for more."
)
layout_option = click.option(
    "--layout",
    type=click.Choice(LAYOUTS),
    help="How CUDA variants are split: named (the default) adds parts to the CPU wheel; the others need no CPU build.",
)
python_option = click.option("--python", metavar="VERSION", help="The version to run, where several fit.")


def size_option(flag: str, description: str) -> Callable[[Action], Action]:
    return click.option(flag, metavar="SIZE", callback=lambda _context, _option, text: _size(text), help=description)


max_size_option = size_option("--max-size", "Fail a wheel that is larger, like 100MiB.")


def config_options(action: Action) -> Action:
    """The arguments of `Overlay.of`."""
    options = (
        click.option(
            "--config", metavar="FILE", type=PATH, help="TOML with the keys of [tool.wheelyard], laid over it."
        ),
        click.option(
            "--env",
            "environment",
            metavar="NAME=VALUE",
            multiple=True,
            callback=_variables,
            help="A variable for the build.",
        ),
        click.option(
            "--config-setting",
            "-C",
            "config_settings",
            metavar="KEY=VALUE",
            multiple=True,
            callback=_settings,
            help="A setting for the build backend.",
        ),
        click.option(
            "--library", "libraries", metavar="NAME", multiple=True, help="A native library from conda-forge."
        ),
    )
    for option in reversed(options):
        action = option(action)
    return action


def _variables(_context: click.Context, _option: click.Parameter, texts: Iterable[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise click.BadParameter("Write NAME=VALUE.")
    return dict(text.partition("=")[::2] for text in texts)


def _settings(
    _context: click.Context, _option: click.Parameter, texts: Iterable[str]
) -> dict[str, str | tuple[str, ...]]:
    """As in pip, a key that comes again makes a list."""
    pairs = [text.partition("=")[::2] for text in texts]
    grouped = {key: tuple(value for other, value in pairs if other == key) for key, _ in pairs}
    return {key: values[0] if len(values) == 1 else values for key, values in grouped.items()}


def machine_options(action: Action) -> Action:
    """The arguments of `describe_machine`."""
    options = (
        click.option("--for", "profile", metavar="PROFILE", type=PATH, help="Another machine, from `wheelyard probe`."),
        click.option("--target", "-t", metavar="NAME", help="Another machine's platform."),
        click.option("--python-version", metavar="VERSION", help="Another machine's Python, like 3.11."),
        click.option("--gpu", metavar="LIST", help="Its GPUs, like 8.6,12.0, or `none`."),
        click.option("--driver", metavar="VERSION", help="Its NVIDIA driver, like 580."),
    )
    for option in reversed(options):
        action = option(action)
    return action


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        wants_json = "--json" in args and any(option.name == "as_json" for option in self.params)
        try:
            # All that follows `--` is the command, also where SOURCE is left out.
            if self.name == "shell" and "--" in args:
                rest = super().parse_args(ctx, args[: args.index("--")])
                ctx.params["words"] += tuple(args[args.index("--") + 1 :])
                return rest
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if wants_json:
                print_json({"error": BadInputError(error.format_message(), f"See {ctx.command_path} --help.")})
            if (hidden := hide_logins(error.format_message())) != error.format_message():
                raise click.UsageError(hidden, ctx) from None
            raise


def command(name: str) -> Callable[[Action], click.Command]:
    """Make a command of a function that takes the screen first, and returns the exit status."""

    def decorate(action: Action) -> click.Command:
        @functools.wraps(action)
        def guarded(*, verbose: bool, **arguments: object) -> None:
            from wheelyard.cli.screen import Screen

            screen = Screen(verbose=verbose)
            try:
                with screen:
                    status = action(screen, **arguments)
            except KeyboardInterrupt:
                screen.note("Interrupted.")
                status = ExitStatus.INTERRUPTED
                if arguments.get("as_json"):
                    print_json({"error": {"cause": "Interrupted.", "mend": None, "exit_status": status}})
            except BrokenPipeError:
                raise
            except Exception as unexpected:
                error = explain(unexpected)
                show_error(screen, error)
                if arguments.get("as_json"):
                    print_json({"error": error})
                status = error.exit_status
            sys.exit(status)

        verbose_option = click.option("--verbose", "-v", is_flag=True, help="Show all output, and tracebacks.")
        return click.command(name, cls=_Command)(verbose_option(guarded))

    return decorate


def show_error(screen: Screen, error: WheelyardError, heading: str = "error") -> None:
    if screen.verbose:
        screen.note("".join(traceback.format_exception(error)))
    screen.error(heading, str(error))


def error_data(error: WheelyardError) -> dict[str, object]:
    return {"cause": error.cause, "mend": error.mend, "exit_status": int(error.exit_status)}


def combined_status(errors: Iterable[WheelyardError]) -> int:
    statuses = {error.exit_status for error in errors} or {ExitStatus.DONE}
    return statuses.pop() if len(statuses) == 1 else ExitStatus.FAILED


def print_json(data: object) -> None:

    def encode(value: Any) -> object:
        if isinstance(value, WheelyardError):
            return error_data(value)
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return str(value)

    click.echo(hide_logins_in_json(json.dumps(data, indent=2, default=encode)))


def _size(text: str | None) -> int | None:
    try:
        return None if text is None else parse_size(text)
    except WheelyardError as error:
        raise click.BadParameter(f"{error.cause} {error.mend}") from error
