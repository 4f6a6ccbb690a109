"""Libraries that stay out of the wheel: those of its dependencies, and those that the project excludes."""

import functools

import pytest
from packaging.metadata import Metadata

from support.machine import wheelyard
from support.projects import (
    CHECK_ANSWER,
    PROJECT,
    SETUPTOOLS,
    UNLOADABLE,
    build_one,
    c_module,
    extension_project,
    failed_build,
    members,
)
from support.splits import dist_info_file
from support.wheels import compile_c, library, make_wheel
from wheelyard import audit_wheel

# The same function, with a C name and with the name that a C++ compiler gives to provider::answer().
C_NAME, CPP_NAME = "provider_answer", "_ZN8provider6answerEv"
PROVIDER = "".join(f"int {name}(void) {{ return 42; }}" for name in (C_NAME, CPP_NAME))
FOLDER = '__import__("provider").__path__[0] + "/lib"'


@pytest.fixture(scope="module")
def links(tmp_path_factory, zig):
    """Only this machine's platform has a local version, as with PyTorch's +cpu."""
    folder = tmp_path_factory.mktemp("links")
    for cpu, version in {"x86_64": "2.0+cpu", "aarch64": "2.0"}.items():
        compiler = functools.partial(zig, "cc", "-target", f"{cpu}-linux-gnu")
        code = compile_c(PROVIDER, "-shared", "-nostdlib", "-Wl,-soname,libsupplied.so", compiler=compiler)
        files = {"provider/__init__.py": "", "provider/lib/libsupplied.so": code}
        make_wheel(folder, files, name="provider", version=version, tag=f"py3-none-manylinux_2_28_{cpu}")
    return folder


@pytest.fixture
def _provider(links, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(links))
    monkeypatch.setenv("UV_FIND_LINKS", str(links))


def calling(function):
    return c_module(f"return PyLong_FromLong({function}());", f"int {function}(void);")


def linking_provider(folder, function, dependencies, config=CHECK_ANSWER):
    requires = SETUPTOOLS.replace('"setuptools"]', '"setuptools", "provider==2.0"]')
    config = f"{requires}{PROJECT}dependencies = {dependencies}\n[tool.wheelyard]\n{config}"
    options = f'libraries=["supplied"], library_dirs=[{FOLDER}], runtime_library_dirs=[{FOLDER}] * {len(dependencies)}'
    return extension_project(folder, source=calling(function), options=options, files={"pyproject.toml": config})


@pytest.mark.usefixtures("_provider")
@pytest.mark.parametrize(
    ("target", "function", "declared", "required"),
    [
        ("x86_64", C_NAME, ["provider>=1"], "provider>=1"),
        ("aarch64", CPP_NAME, ['provider>=1; os_name == "posix"'], 'provider==2.0; os_name == "posix"'),
        ("x86_64", C_NAME, [], "provider==2.0"),
    ],
)
def test_a_dependencys_library_is_linked_where_it_lies(tmp_path, target, function, declared, required):
    project = linking_provider(tmp_path / "demo", function, declared)
    wheel, report = build_one(project, tmp_path / "out", "-t", target, "--require-run")
    assert not any("libsupplied" in name for name in members(wheel))
    assert list(map(str, Metadata.from_email(dist_info_file(wheel, "METADATA")).requires_dist)) == [required]
    assert report["trials"][0]["command"]
    ((_, facts),) = audit_wheel(wheel).binaries.items()
    assert (facts.elf.runpath or facts.elf.rpath) == ("$ORIGIN/../provider/lib",)
    assert "libsupplied" not in wheelyard("audit", wheel).stdout


@pytest.mark.usefixtures("_provider")
def test_a_requirement_that_rules_out_the_linked_version_fails(tmp_path):
    step, error = failed_build(linking_provider(tmp_path / "demo", C_NAME, ["provider<2"]), tmp_path / "out")
    assert step == "repair"
    assert "requires provider<2, and was linked to the libraries of provider 2.0" in error


@pytest.mark.usefixtures("_provider")
def test_a_build_requirement_whose_library_is_excluded_is_not_required(tmp_path):
    project = linking_provider(tmp_path / "demo", C_NAME, [], 'repair-exclude = ["libsupplied.so"]')
    assert b"Requires-Dist" not in dist_info_file(build_one(project, tmp_path / "out")[0], "METADATA")


def test_an_exclusion_excuses_no_other_fault(tmp_path):
    options = 'extra_link_args=["-Wl,--no-as-needed", "-lgomp"]'
    project = extension_project(
        tmp_path / "demo", source=UNLOADABLE, options=options, config='repair-exclude = "libgomp*"'
    )
    assert failed_build(project, tmp_path / "out")[0] == "load"


def test_an_excluded_library_is_left_to_the_machine(tmp_path):
    options = 'extra_objects=["libsite.so"]'
    project = extension_project(tmp_path / "demo", source=calling(C_NAME), options=options, config="")
    (project / "libsite.so").write_bytes(library(source=PROVIDER, soname="libsite.so.4"))
    assert "repair-exclude" in failed_build(project, tmp_path / "out")[1]
    command = "auditwheel repair --exclude 'libsite.so.*' -w {dest_dir} {wheel}"
    with (project / "pyproject.toml").open("a") as file:
        file.write(f'[tool.cibuildwheel]\nrepair-wheel-command = "{command}"\n')
    wheel, report = build_one(project, tmp_path / "out")
    assert list(report["trials"][0]["not_loaded"].values()) == ["it needs what the repair excluded (libsite.so.4)"]
    assert [each["rule"] for each in report["findings"] if each["severity"] != "note"] == ["excluded-library"]
    wheelyard("publish", wheel, "--index", tmp_path / "index")


def test_libraries_that_cannot_share_a_process_load_alone(tmp_path):
    source = """\
char *getenv(const char *); int setenv(const char *, const char *, int); void _exit(int);
__attribute__((constructor)) static void start(void) { if (%s) _exit(9); setenv("TAKEN", "1", 1); }
"""

    def wheel(second, in_first=""):
        conditions = {"a": 'getenv("TAKEN")', "b": second}
        files = {
            f"demo/lib{name}.so": library(source=source % text + in_first * (name == "a"))
            for name, text in conditions.items()
        }
        return make_wheel(tmp_path, files, tag="py3-none-manylinux_2_28_x86_64")

    assert "demo/libb.so loads alone, but not after" in wheelyard("test", wheel('getenv("TAKEN")')).stderr
    assert "exit status 9" in wheelyard("test", wheel("1"), status=1).stderr
    at_exit = "__attribute__((destructor)) static void end(void) { _exit(8); }"
    assert "exit status 8" in wheelyard("test", wheel("0", at_exit), status=1).stderr
