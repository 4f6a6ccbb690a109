"""Write the config's JSON schema, and the generated regions of the pages in docs/reference/.

Run `python tools/generate_reference.py` after changing a config key, a command, a target or a CUDA toolkit.
"""

from __future__ import annotations

import ast
import dataclasses
import inspect
import itertools
import json
import re
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import click

from wheelyard import cli
from wheelyard.cli import workflow
from wheelyard.config import SELECTING_KEYS, Config
from wheelyard.errors import CannotRunError
from wheelyard.files import write_text
from wheelyard.gpu.arch import dotted
from wheelyard.platforms.cpus import X86_64
from wheelyard.platforms.interpreter import PYTHONS, Interpreter
from wheelyard.platforms.targets import TARGETS, Target, spellings_of
from wheelyard.toolchain.cuda.toolkits import TOOLKITS
from wheelyard.toolchain.pythons.provision import conda_has
from wheelyard.toolchain.pythons.runnable import choose_runnable
from wheelyard.toolchain.runners.provision import require_runner

CHECKOUT = Path(__file__).resolve().parents[1]
SCHEMA = CHECKOUT / "src/wheelyard/config.schema.json"

_REGION = re.compile(r"(?s)(<!-- generated: ([\w ]+) -->\n).*?(<!-- end of generated -->)")
_SCALARS = {str: "string", float: "number", bool: "boolean"}


@dataclasses.dataclass(frozen=True)
class Key:
    name: str
    hint: Any
    description: str
    required: bool
    # None where it is empty, or depends on something else.
    default: object


def keys_of(model: Any) -> Iterator[Key]:
    """A key's description is the string below its field, which only the source has."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    descriptions = {
        ast.unparse(field.target): ast.literal_eval(below.value)
        for field, below in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    hints = typing.get_type_hints(model)
    for field in dataclasses.fields(model):
        if field.name not in descriptions:
            raise ValueError(f"{model.__name__}.{field.name} needs a description, in a string below it.")
        yield Key(
            name=field.name.replace("_", "-"),
            hint=hints[field.name],
            description=" ".join(descriptions[field.name].split()),
            required=field.default is field.default_factory is dataclasses.MISSING,
            default=None if field.default in (dataclasses.MISSING, ()) else field.default,
        )


def _alternatives(hint: Any) -> list[Any]:
    """TOML has no null, so None only marks a key as optional."""
    is_union = typing.get_origin(hint) in (types.UnionType, typing.Union)
    return [each for each in (typing.get_args(hint) if is_union else [hint]) if each is not types.NoneType]


def _shape(hint: Any) -> tuple[Any, Any, tuple[Any, ...]]:
    """The type that a key takes, with its origin and arguments. A list takes a single item too, so it covers one."""
    by_origin: dict[Any, Any] = {typing.get_origin(each): each for each in _alternatives(hint)}
    (hint,) = [by_origin[tuple]] if tuple in by_origin else _alternatives(hint)
    return hint, typing.get_origin(hint), typing.get_args(hint)


def schema_of(hint: Any) -> dict[str, object]:
    """What `wheelyard.records.decode` takes for this type."""
    hint, origin, arguments = _shape(hint)
    if origin is Literal:
        return {"enum": arguments}
    if origin is tuple:
        return {"anyOf": [schema_of(arguments[0]), {"type": "array", "items": schema_of(arguments[0])}]}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": schema_of(arguments[1])}
    if hint in _SCALARS:
        return {"type": _SCALARS[hint]}
    keys = list(keys_of(hint))
    required = [key.name for key in keys if key.required]
    return {
        "type": "object",
        "additionalProperties": False,
        **({"required": required} if required else {}),
        "properties": {key.name: _key_schema(key) for key in keys},
    }


def _key_schema(key: Key) -> dict[str, object]:
    default = {} if key.default is None else {"default": key.default}
    return {"description": key.description, **default, **schema_of(key.hint)}


def schema() -> str:
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "[tool.wheelyard]"}
    table: dict[str, Any] = schema_of(Config)
    keys = {name: {"$ref": f"#/properties/{name}"} for name in table["properties"] if name != "cuda"}
    override = {**table, "properties": keys, "anyOf": [{"required": [key]} for key in SELECTING_KEYS]}
    description = "Each sets other keys for the jobs that its `targets` and `python` select."
    table["properties"]["overrides"] = {"description": description, "type": "array", "items": override}
    return json.dumps({**heading, **table}, indent=2) + "\n"


def configuration(model: Any = Config, name: str = "tool.wheelyard", description: str = "") -> Iterator[str]:
    rows: list[list[str]] = []
    inner: list[str] = []
    for key in keys_of(model):
        hint, origin, arguments = _shape(key.hint)
        if dataclasses.is_dataclass(hint):
            inner += configuration(hint, f"{name}.{key.name}", key.description)
        elif origin is Mapping and dataclasses.is_dataclass(arguments[1]):
            inner += configuration(arguments[1], f"{name}.{key.name}.NAME", key.description)
        else:
            default = "required" if key.required else "" if key.default is None else f"`{json.dumps(key.default)}`"
            rows.append([f"`{key.name}`", _type_name(hint), default, key.description])
    yield from (f"## `[{name}]`", description, _table(["key", "type", "default", "meaning"], rows), *inner)


def _type_name(hint: Any, plural: str = "") -> str:
    hint, origin, arguments = _shape(hint)
    if origin is Literal:
        return f"one of {_codes(map(json.dumps, arguments))}"
    if origin in (tuple, Mapping):
        kind, item = ("list", arguments[0]) if origin is tuple else ("table", arguments[1])
        return f"{kind}{plural} of {_type_name(item, 's')}"
    return _SCALARS[hint] + plural


def commands(group: click.Group, program: str, level: str, title: str = "") -> Iterator[str]:
    for name, command in sorted(group.commands.items()):
        context, path = click.Context(command), f"{program} {name}"
        yield f"{level} {title}{name}"
        yield inspect.cleandoc(command.help or "")
        if isinstance(command, click.Group):
            yield from commands(command, path, f"{level}#", f"{title}{name} ")
            continue
        yield f"```\n{path} {' '.join(command.collect_usage_pieces(context))}\n```"
        # The page describes --verbose once.
        options = [each for each in command.params if isinstance(each, click.Option) and each.name != "verbose"]
        if options:
            yield _table(["option", "meaning"], (_option_row(each, context) for each in options))


def _option_row(option: click.Option, context: click.Context) -> list[str]:
    flags = ", ".join(sorted([*option.opts, *option.secondary_opts], key=len))
    value = "" if option.is_flag else f" {option.make_metavar(context)}"
    default = f" The default is `{option.default}`." if option.show_default else ""
    return [f"`{flags}{value}`", f"{option.help}{default}{' Required.' if option.required else ''}"]


def workflow_steps() -> Iterator[str]:
    steps = [each for each in vars(workflow).values() if isinstance(each, click.Command)]
    return commands(click.Group(commands=steps), f"python -m {workflow.__name__}", "###", "workflow ")


def targets() -> Iterator[str]:
    rows = [[f"`{each.name}`", f"`{each.platform_tag}`", each.system.repair_tool, _tests_run(each)] for each in TARGETS]
    yield _table(["target", "platform tag", "repaired by", "tests run"], rows)


def _tests_run(target: Target) -> str:
    return {
        "native": "on this machine",
        "loader": "on this machine, with musl",
        "qemu": f"under QEMU, as a `{target.cpu.baseline}`",
        "wine": "under Wine" if target.cpu == X86_64 else "under Wine and QEMU",
        None: "not on Linux; the wheel is only inspected",
    }[target.runs_by]


def pythons() -> Iterator[str]:
    rows = [[f"`{target.name}`", *(_python_for(target, python) for python in PYTHONS)] for target in TARGETS]
    yield _table(["target", *map(str, PYTHONS)], rows)


def _python_for(target: Target, python: Interpreter) -> str:
    is_real = all(conda_has(each, python) for each in target.slices)
    try:
        require_runner(target)
        how = choose_runnable(target, [python], "bookworm").description
    except CannotRunError:
        return "-" if is_real else "-\\*"
    return ("source" if "source" in how else "Debian" if "Debian's Python" in how else "conda") + (
        "" if is_real else "\\*"
    )


def target_spellings() -> Iterator[str]:
    rows = [
        [f"`{each.name}`", _codes(word for word in spellings_of(each) if word not in (each.name, each.platform_tag))]
        for each in TARGETS
    ]
    yield _table(["target", "also known as"], rows)


def cuda() -> Iterator[str]:
    support = [
        [_codes(each.name for each in TARGETS if each.no_cuda_because == why), f"no: {why}" if why else "yes"]
        for why in dict.fromkeys(each.no_cuda_because for each in TARGETS)
    ]
    yield _table(["target", "can have a CUDA variant"], support)
    toolkits = [[f'`"{each}"`', _codes(each.compilers), ", ".join(map(dotted, each.gpus))] for each in TOOLKITS]
    yield _table(["`toolkit`", "`compiler`", "compiles for"], toolkits)


def _codes(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


# Each gives the paragraphs of the region of its name.
REGIONS: dict[str, Callable[[], Iterable[str]]] = {
    "configuration": configuration,
    "commands": lambda: commands(cli.wheelyard, "wheelyard", "##", "wheelyard "),
    "workflow steps": workflow_steps,
    "targets": targets,
    "pythons": pythons,
    "target spellings": target_spellings,
    "cuda": cuda,
}


def generated_files() -> dict[Path, str]:
    """Each file with something generated in it, as it should be."""
    files, unplaced = {SCHEMA: schema()}, dict(REGIONS)

    def fill(region: re.Match[str]) -> str:
        start, name, end = region.groups()
        return "\n".join([start, *(f"{paragraph}\n" for paragraph in unplaced.pop(name)() if paragraph), end])

    for page in sorted((CHECKOUT / "docs/reference").glob("*.md")):
        text, count = _REGION.subn(fill, page.read_text(encoding="utf-8"))
        if count:
            files[page] = text
    if unplaced:
        raise ValueError(f"No page has a region for: {', '.join(unplaced)}.")
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        write_text(path, text)
