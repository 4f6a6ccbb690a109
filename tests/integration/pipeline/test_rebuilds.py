"""Real builds that are reused, compiled through ccache, or shared between Pythons."""

import json
import re
import shutil
import uuid
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.machine import wheelyard
from support.projects import CHECK_ANSWER, build, c_module, extension_project, write_files
from support.wheels import make_wheel
from wheelyard.cache import Cache
from wheelyard.pipeline.reuse.store import STORE

CACHE = Cache.from_environment().root


def run(project, output, *arguments, env=None, status=0):
    """The single result, with what the user was told."""
    done = wheelyard("build", project, "-o", output, "--json", *arguments, env=env, status=status)
    (result,) = json.loads(done.stdout)["results"]
    counts = re.search(r"compile cache: (\d+) reused, (\d+) compiled", done.stderr)
    return SimpleNamespace(**result, said=done.stderr, counts=counts and tuple(map(int, counts.groups())))


def unique_project(folder, **keywords):
    """No earlier run has compiled it, and its binary holds the paths that the compiler was given."""
    before = f'#include <answer.h>\nconst char *volatile mark = "{uuid.uuid4()}" __FILE__;'
    return extension_project(
        folder,
        source=c_module("return PyLong_FromLong(mark[0] && where()[0] ? ANSWER : 0);", before),
        options='include_dirs=[__import__("os").path.abspath(name) for name in ("first", "second")]',
        files={
            "first/keep.txt": "",
            "second/answer.h": "#define ANSWER 42\nstatic const char *where(void) { return __FILE__; }\n",
        },
        **keywords,
    )


def release(links, name, version):
    make_wheel(links, name=name, version=version, tag="py3-none-any", files={f"{name}.py": b""})


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    project = unique_project(folder / "project", config=f'{CHECK_ANSWER}test-requires = ["wheelyard-demo-tester"]')
    pyproject = project / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace('"setuptools"]', '"setuptools", "wheelyard-demo-builder"]'))
    for name in ("wheelyard_demo_tester", "wheelyard_demo_builder"):
        release(folder / "links", name, "1.0")
    env = {"UV_FIND_LINKS": folder / "links"}
    return SimpleNamespace(project=project, env=env, result=run(project, folder / "out", env=env))


def test_an_unchanged_job_is_reused_with_its_evidence(first, tmp_path):
    again = run(first.project, tmp_path, "--require-run", env=first.env | {"SHLVL": "9"})
    assert (first.result.reused, again.reused, again.report["evidence"]) == (False, True, "native")
    assert "reused with its evidence" in again.said
    assert again.report == first.result.report == json.loads(Path(f"{again.wheel}.report.json").read_text())
    assert Path(again.wheel).read_bytes() == Path(first.result.wheel).read_bytes()


def test_the_size_limit_holds_for_a_reused_job(first, tmp_path):
    refused = run(first.project, tmp_path, "--max-size", "1kB", env=first.env, status=1)
    assert "over the limit" in refused.error["cause"]
    assert (refused.counts, list(tmp_path.iterdir())) == (None, [])


def test_a_damaged_entry_is_built_again_from_the_compile_cache(first, tmp_path):
    sha256 = first.result.report["sha256"]
    (record,) = (path for path in CACHE.glob(f"{STORE}/*/job.json") if sha256 in path.read_text())
    (wheel,) = record.parent.glob("*.whl")
    wheel.write_bytes(wheel.read_bytes()[:-9])
    again = run(first.project, tmp_path, env=first.env)
    assert (first.result.counts, again.counts, again.reused) == ((0, 1), (1, 0), False)
    assert "damaged" in again.said
    assert again.report["sha256"] == sha256
    assert run(first.project, tmp_path, env=first.env).reused


def test_no_cache_compiles_the_same_bytes(first, tmp_path):
    again = run(first.project, tmp_path, "--no-cache", env=first.env)
    assert (again.reused, again.counts) == (False, None)
    assert again.report["sha256"] == first.result.report["sha256"]


@pytest.mark.parametrize("fresh", [["--no-cache"], ["--no-cache", "--no-test"]], ids=" ".join)
def test_nothing_older_comes_back_after_no_cache(tmp_path, fresh):
    """The unseen input is a header outside the project, which comes to hide another."""
    mark = str(uuid.uuid4())
    outside = write_files(tmp_path / "outside", {"first/keep": "", "second/n.h": f'#define N "old {mark}"\n'})
    project = extension_project(
        tmp_path / "project",
        source=c_module("return PyUnicode_FromString(N);", "#include <n.h>"),
        options=f'include_dirs=["{outside}/first", "{outside}/second"]',
        config="",
    )

    def text_of(result):
        with zipfile.ZipFile(result.wheel) as wheel:
            (module,) = (name for name in wheel.namelist() if name.endswith(".so"))
            return re.search(rf"(old|new) {mark}".encode(), wheel.read(module))[1].decode()

    assert text_of(run(project, tmp_path / "out")) == "old"
    write_files(outside, {"first/n.h": f'#define N "new {mark}"\n'})
    assert text_of(run(project, tmp_path / "out", *fresh)) == "new"
    after = run(project, tmp_path / "out")
    assert (text_of(after), after.reused) == ("new", "--no-test" not in fresh)


@pytest.mark.parametrize(
    "embedding",
    [
        '__asm__(".section .rodata\\n.globl data\\ndata: .incbin \\"data.c\\"\\n.byte 0\\n.text"); extern char data[];',
        'static const char data[] = {\n#embed "data.c"\n, 0};',
    ],
    ids=["incbin", "embed"],
)
def test_an_edit_reaches_a_file_that_is_included_as_data(tmp_path, embedding):
    source = c_module("return PyUnicode_FromString(data);", embedding)
    # GCC 14 has no #embed.
    config = 'toolchain = "zig"' if "#embed" in embedding else ""
    project = extension_project(tmp_path / "project", source=source, config=config)
    for text in (f"/* {uuid.uuid4()} */", f"/* {uuid.uuid4()} */"):
        (project / "data.c").write_text(text)
        with zipfile.ZipFile(run(project, tmp_path / "out", "--no-test").wheel) as wheel:
            assert any(text.encode() in wheel.read(name) for name in wheel.namelist() if name.endswith(".so"))


@pytest.mark.parametrize("name", ["wheelyard_demo_tester", "wheelyard_demo_builder"])
def test_a_new_release_of_a_dependency_builds_again(first, tmp_path, name):
    release(first.env["UV_FIND_LINKS"], name, "2.0")
    again = run(first.project, tmp_path, env=first.env)
    assert not again.reused
    assert f"now resolve to {name.replace('_', '-')}==2.0\n" in again.said


@pytest.mark.parametrize("header", ["second/answer.h", "first/answer.h"])
def test_a_changed_or_hiding_header_is_compiled(first, tmp_path, header):
    project = shutil.copytree(first.project, tmp_path / "project")
    (project / header).write_text((project / "second/answer.h").read_text().replace("42", "7"))
    assert run(project, tmp_path / "out", env=first.env, status=1).failed_step == "test"


def test_require_run_refuses_what_was_only_inspected(tmp_path):
    project = extension_project(tmp_path / "project")
    assert run(project, tmp_path / "out", "-t", "macos-arm64").report["evidence"] == "inspected"
    assert "cannot run" in run(project, tmp_path / "out", "-t", "macos-arm64", "--require-run", status=3).said


def test_two_caches_share_a_store(tmp_path):
    """Both have this machine's downloads, and none of its results."""
    project, store = unique_project(tmp_path / "project"), tmp_path / "the store"

    def run_with(cache):
        cache.mkdir()
        for name in ("tools", "conda", "uv"):
            (cache / name).symlink_to(Cache.from_environment().folder(name))
        env = {"WHEELYARD_COMPILE_CACHE_REMOTE": store, "WHEELYARD_CACHE_DIR": cache}
        return run(project, tmp_path / "out", "--no-test", env=env)

    here, there = run_with(tmp_path / "one"), run_with(tmp_path / "other cache")
    assert any(store.iterdir())
    assert (here.counts, there.counts) == ((0, 1), (1, 0))
    assert there.report["sha256"] == here.report["sha256"]


def test_an_abi3_wheel_is_built_once_and_tested_on_each_python(tmp_path):
    project = extension_project(
        tmp_path / "project",
        options='define_macros=[("Py_LIMITED_API", "0x030A0000")], py_limited_api=True',
        files={"setup.cfg": "[bdist_wheel]\npy_limited_api = cp310\n"},
    )
    arguments = ("build", project, "-o", tmp_path / "out", "--python", "3.12", "--python", "3.11")
    said = wheelyard(*arguments).stderr
    assert len(re.findall(r"\bbuild +ok\b", said)) == 1
    (stored,) = (tmp_path / "out").glob("*-cp310-abi3-*.report.json")
    report = json.loads(stored.read_text())
    assert [trial["python"][:4] for trial in report["trials"]] == ["3.11", "3.12"]
    assert [result["reused"] for result in build(project, tmp_path / "out", *arguments[4:])] == [True, True]
    assert json.loads(stored.read_text()) == report
