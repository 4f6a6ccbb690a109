"""A program that prints the facts of both command lines, as click holds them when each starts."""

import json
import runpy
from unittest import mock

import click

import wheelyard.cli
from support.interface import REQUIRES


def started_by(start):
    with mock.patch.object(click.Command, "main", autospec=True) as main:
        start()
    return main.call_args.args[0]


def command_facts(name, command, parent=None):
    context = click.Context(command, parent, **command.context_settings)
    parameters = [each.to_info_dict() for each in command.get_params(context)]
    arguments = (each for each in parameters if each["param_type_name"] == "argument")
    spelled = {f"argument {number}": each for number, each in enumerate(arguments, 1)}
    for option in (each for each in parameters if each["param_type_name"] == "option"):
        spelled |= dict.fromkeys([*option["opts"], *option["secondary_opts"]], option)
    yield name + REQUIRES, sorted(word for word, each in spelled.items() if each["required"])
    for word, parameter in spelled.items():
        yield from _parameter_facts(f"{name} {word}", parameter)
        if word.startswith("-") and not word.startswith("--"):
            yield f"{name} {word} is short for", next(each for each in parameter["opts"] if each.startswith("--"))
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield from command_facts(f"{name} {word}", command.get_command(context, word), context)


def _parameter_facts(name, parameter):
    kind = parameter["type"]
    many = parameter["multiple"] or parameter["nargs"] != 1
    yield name, "flag" if parameter.get("is_flag") else kind["name"] + "..." * many
    if not parameter["required"]:
        yield f"{name} default", parameter["default"]
    for choice in kind.get("choices", ()):
        yield f"{name} {choice}", "choice"
    for bound in {"min", "max"} & kind.keys():
        yield f"{name} {bound}", kind[bound]


if __name__ == "__main__":
    groups = {
        "wheelyard": started_by(wheelyard.cli.main),
        "python -m wheelyard.cli.workflow": started_by(
            lambda: runpy.run_module("wheelyard.cli.workflow", run_name="__main__")
        ),
    }
    print(json.dumps(dict(fact for name, group in groups.items() for fact in command_facts(name, group)), default=str))
