"""The generated reference is up to date, and the schema judges a config as wheelyard does."""

import dataclasses
import json
import tomllib
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from tools.generate_reference import generated_files, keys_of

from support.machine import CHECKOUT
from support.tutorial import tutorial_blocks
from wheelyard.config import parse_config
from wheelyard.errors import BadInputError

PROJECTS = {
    **{
        str(path.relative_to(CHECKOUT)): path.read_text(encoding="utf-8")
        for pattern in ("engine/pyproject.toml", "examples/*/pyproject.toml", "tests/samples/config-*.toml")
        for path in CHECKOUT.glob(pattern)
    },
    "tutorial": next(block.text for block in tutorial_blocks() if block.language == "toml"),
}


@pytest.fixture(scope="module")
def validator():
    schema = json.loads((files("wheelyard") / "config.schema.json").read_text(encoding="utf-8"))
    kind = jsonschema.validators.validator_for(schema, default=None)
    kind.check_schema(schema)
    return kind(schema)


def test_generated_files_are_up_to_date():
    for path, text in generated_files().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale: run python tools/generate_reference.py"


def test_a_key_needs_a_description():
    with pytest.raises(ValueError, match=r"Undescribed\.second needs a description"):
        list(keys_of(Undescribed))


@dataclasses.dataclass
class Undescribed:
    first: str
    """The first."""
    second: str


def assert_both_accept(validator, text):
    pyproject = tomllib.loads(text)
    parse_config(pyproject, Path("pyproject.toml"))
    validator.validate(pyproject["tool"]["wheelyard"])


@pytest.mark.parametrize("name", PROJECTS)
def test_both_accept_real_projects(validator, name):
    assert_both_accept(validator, PROJECTS[name])


@pytest.mark.parametrize(
    "line",
    [
        "",
        "targets = 'all'",
        "test-timeout = 0.5",
        "config-settings = { one = 'a', none = [] }",
        "cuda.cu12 = { toolkit = '12.9', architectures = '8.6', extra-architectures.linux-x86_64 = '9.0' }",
    ],
)
def test_both_accept(validator, line):
    assert_both_accept(validator, f"[tool.wheelyard]\n{line}")


@pytest.mark.parametrize(
    "line",
    [
        "test_command = 'pytest'",
        "test-command = ['pytest']",
        "test-timeout = '60'",
        "test-timeout = true",
        "builder = 'podman'",
        "python = 3.12",
        "python = [3.12]",
        "targets = [['all']]",
        "environment = 'NAME=value'",
        "environment.NAME = 1",
        "config-settings.cmake.build-type = 'Release'",
        "conan = ['zlib/1.3']",
        "conan.require = []",
        "compilers.linux-aarch64.cxx = 'g++'",
        "cuda.cu12.toolkit = '12.9'",
        "cuda.cu12 = { toolkit = '12.9', architectures = '8.6', compiler = 'clang' }",
        "cuda.cu12 = { toolkit = '12.9', architectures = '8.6', per-arch = 'yes' }",
    ],
)
def test_both_refuse(validator, line):
    pyproject = tomllib.loads(f"[tool.wheelyard]\n{line}")
    with pytest.raises(BadInputError):
        parse_config(pyproject, Path("pyproject.toml"))
    assert not validator.is_valid(pyproject["tool"]["wheelyard"])
