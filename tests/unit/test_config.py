import dataclasses

import pytest

from wheelyard.config import CompilerConfig, ConanConfig, Config, CudaConfig, DockerConfig, parse_config, read_pyproject
from wheelyard.errors import BadInputError
from wheelyard.platforms.interpreter import find_pythons

EVERY_KEY = """
[tool.wheelyard]
builder = "docker"
toolchain = "zig"
targets = ["aarch64", "x86_64"]
python = "3.10"
glibc = "2.17"
macos = "10.13"
environment = { NAME = "café" }
config-settings = { "cmake.args" = ["-DA", "-DB"], "wheel.py-api" = "py3" }
max-size = "1MiB"
test-command = "pytest"
test-requires = ["pytest>=8"]
test-extras = ["test"]
test-sources = ["tests"]
test-timeout = 5
test-groups = ["test"]
before-build = "make"
before-all = "yum"
before-test = "pip"
libraries = "yaml"
rust = "own"
pure = true
repair-exclude = "libmpi.so.*"
docker.network = "host"
compilers.aarch64.cc = "gcc"
[tool.wheelyard.conan]
requires = ["zlib/1.3"]
recipes = ["recipes/zlib"]
options = ["*:shared=True"]
remotes = { own = "https://conan.example" }
[tool.wheelyard.cuda.cu12]
toolkit = "12.9"
architectures = "8.6"
"""
EXPECTED = Config(
    builder="docker",
    toolchain="zig",
    targets=("aarch64", "x86_64"),
    python=("3.10",),
    glibc="2.17",
    macos="10.13",
    environment={"NAME": "café"},
    config_settings={"cmake.args": ("-DA", "-DB"), "wheel.py-api": "py3"},
    max_size="1MiB",
    test_command="pytest",
    test_requires=("pytest>=8",),
    test_extras=("test",),
    test_sources=("tests",),
    test_timeout=5,
    test_groups=("test",),
    before_build="make",
    before_all="yum",
    before_test="pip",
    libraries=("yaml",),
    rust="own",
    pure=True,
    repair_exclude=("libmpi.so.*",),
    docker=DockerConfig(network="host"),
    compilers={"aarch64": CompilerConfig(cc="gcc")},
    conan=ConanConfig(
        requires=("zlib/1.3",),
        recipes=("recipes/zlib",),
        options=("*:shared=True",),
        remotes={"own": "https://conan.example"},
    ),
    cuda={"cu12": CudaConfig(toolkit="12.9", architectures=("8.6",))},
)


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "pyproject.toml"
        path.write_bytes(text.encode(encoding))
        return parse_config(read_pyproject(path), path)

    return load


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_key_however_it_is_saved(load, encoding, newline):
    assert load(EVERY_KEY.replace("\n", newline), encoding) == EXPECTED


@pytest.mark.parametrize("table", [EXPECTED, EXPECTED.conan])
def test_the_sample_sets_every_key(table):
    defaults = dataclasses.asdict(type(table)())
    assert [key for key, value in dataclasses.asdict(table).items() if value == defaults[key]] == []


def test_other_tools_tables_are_left_alone(load):
    assert load("[tool.wheel]\n[tool.cibuildwheel]\n[tool.wheelhouse]\n[tool.delvewheel]") == Config()


@pytest.mark.parametrize(
    "table", ["tool.wheelyrd", "tool.wheeyard", "tool.WheelYard", "tool.wheel-yard", "tools.wheelyard", "wheelyard"]
)
def test_mistyped_table(load, table):
    with pytest.raises(BadInputError, match=r"Did you mean \[tool.wheelyard\]"):
        load(f"[{table}]\ntest-command = 'pytest'")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("test_command = 'x'", "Did you mean 'test-command'?"),
        ("conan.require = []", "Did you mean 'requires'?"),
        ("targets = ['aarch46']", "Did you mean 'linux-aarch64'?"),
        ("python = [3.10]", 'in quotes, as in "3.10"'),
        ("python = ['3.9']", "not supported.\nChoose from: 3.10"),
        ("max-size = 5000", 'in quotes: "5000"'),
        ("max-size = 'big'", "max-size: 'big' is not a size"),
        ("test-command = ['a', 'b']", "not a list"),
        ("test-timeout = '5'", "without quotes"),
        ("test-timeout = 0", "above 0"),
        ("test-requires = ['a b']", "one in each item"),
        ("test-sources = ['../x']", "outside the project"),
        ("environment = 'A=1'", "must be a table"),
        ("environment = { 'A B' = '1' }", "not the name of an environment variable"),
        ("config-settings = { cmake.args = 'x' }", "has dots in quotes"),
        ("conan.requires = ['zlib']", "NAME/VERSION"),
        ("python =\u00a0'3.11'", r"python =\xa0"),
    ],
)
def test_mistake_names_its_file_and_mend(load, line, words):
    with pytest.raises(BadInputError, match=r"pyproject\.toml") as caught:
        load(f"[tool.wheelyard]\n{line}\n")
    assert words in str(caught.value)


def test_legacy_encoding_names_the_line(load):
    with pytest.raises(BadInputError, match="line 2: the text is not UTF-8"):
        load("\n# café", "cp1252")


def test_python_spellings():
    assert [*map(str, find_pythons(["cp312, 3.10", "Python3.12", "311"]))] == ["3.12", "3.10", "3.11"]
