"""`wheelyard install` into real environments. GPUs are those of the stand-in driver, or named with --gpu."""

import json
import os
import shutil
import subprocess
import venv

import pytest

from support.file_server import file_server
from support.machine import wheelyard
from support.servers import PASSWORD, pypiserver
from support.splits import LIBRARY, containers_in, gpu_wheel
from support.standin_cuda import build_standin_driver, standin_settings
from support.wheels import MANYLINUX, make_wheel
from wheelyard import publish_wheels, split_wheels


class Site:
    """An empty environment, a private index, and a stand-in for the public one."""

    def __init__(self, folder):
        self.folder, self.root, self.index = folder, folder / "é 日本 env", folder / "the index"
        venv.create(self.root, symlinks=True)
        (self.packages,) = self.root.glob("lib/*/site-packages")
        self.publish(make_wheel(folder / "in", name="unrelated"), to="public")
        self.env = {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_FIND_LINKS": "",
            "PIP_INDEX_URL": (folder / "public/simple").as_uri(),
            "UV_DEFAULT_INDEX": (folder / "public/simple").as_uri(),
        }

    def publish(self, *paths, to=None):
        publish_wheels(paths, self.folder / to if to else self.index)

    def splits(self, version="1.0", requires=(), **options):
        fat = gpu_wheel(self.folder / "in", ["sm_75", "sm_86"], version=version, requires=requires)
        return [each.path for each in split_wheels([fat], self.folder / "split", **options).wheels]

    def install(self, *arguments, index=None, env=None, status=0):
        command = ["install", *arguments, "--index", index or self.index, "--into", self.root]
        return wheelyard(*command, env=self.env | (env or {}), status=status)

    def installed(self):
        return sorted(path.name.removesuffix(".dist-info") for path in self.packages.glob("*.dist-info"))

    def code(self):
        (entries,) = containers_in((self.packages / LIBRARY).read_bytes()).values()
        return [name for name, _ in entries]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_standin_driver(tmp_path_factory.mktemp("driver"))


def test_the_found_gpu_gets_its_split_and_a_new_gpu_swaps_it(site, driver):
    site.publish(*site.splits())
    said = site.install("demo", env=standin_settings(driver, "8.9")).stdout
    assert "because 8.9 runs its machine code sm_86" in said
    assert f"not demo-1.0-1sm75-{MANYLINUX}.whl: it does not run on 8.9" in said
    assert site.code() == ["sm_86"]
    site.install("demo", "--dry-run", env=standin_settings(driver, "7.5"))
    assert site.code() == ["sm_86"]
    site.install("demo", env=standin_settings(driver, "7.5"))
    assert site.code() == ["sm_75"]
    before = (site.packages / LIBRARY).stat().st_ctime_ns
    site.install("demo", "--gpu", "7.5")
    assert (site.packages / LIBRARY).stat().st_ctime_ns == before
    assert not list(site.packages.glob("*/direct_url.json"))


def test_parts_that_share_files_are_swapped_cleanly(site):
    site.publish(*site.splits(layout="named"))
    site.install("demo", "--gpu", "8.6")
    assert "Removed: demo-sm86" in site.install("demo", "--gpu", "7.5").stdout
    assert (site.installed(), site.code()) == (["demo-1.0", "demo_sm75-1.0"], ["sm_75"])
    assert "this is the CPU wheel" in site.install("demo", "--gpu", "none").stdout
    assert site.installed() == ["demo-1.0"]
    assert not (site.packages / LIBRARY).exists()


@pytest.mark.parametrize(
    ("gpus", "fail", "words"), [("12.0", "", "it does not run on 12.0; it has sm_86"), ("8.6", "cuInit=803", "broken")]
)
def test_nothing_is_installed_for_a_gpu_that_cannot_be_served(site, driver, gpus, fail, words):
    site.publish(*site.splits(layout="named"))
    assert words in site.install("demo", env=standin_settings(driver, gpus, fail=fail), status=1).stderr
    assert site.installed() == []


def test_the_private_project_wins_however_it_is_reached(site):
    site.publish(*site.splits(layout="named", requires=["helper"]))
    rivals = [make_wheel(site.folder / "rivals", name=name, version="99") for name in ("demo", "demo_sm86")]
    same_version = make_wheel(site.folder / "rivals", name="demo_sm86", tag="cp311-abi3-manylinux_2_28_x86_64")
    helper, app = (
        make_wheel(site.folder / "in", name="helper"),
        make_wheel(site.folder / "in", name="app", requires=["demo"]),
    )
    site.publish(*rivals, helper, app, to="public")
    site.publish(*rivals, same_version, to="extra")
    env = {"PIP_EXTRA_INDEX_URL": (site.folder / "extra/simple").as_uri(), "PIP_FIND_LINKS": site.folder / "rivals"}
    done = json.loads(site.install("app", "--gpu", "8.6", "--json", env=env).stdout)
    assert [choice["project"] for choice in done["choices"]] == ["demo"]
    assert (site.installed(), site.code()) == (["app-1.0", "demo-1.0", "demo_sm86-1.0", "helper-1.0"], ["sm_86"])


def test_a_dependency_that_nothing_fits_is_explained(site):
    site.publish(*site.splits(), make_wheel(site.folder / "in", name="app", requires=["demo"]))
    site.publish(make_wheel(site.folder / "in", version="99"), to="public")
    assert "it does not run on 12.0" in site.install("app", "--gpu", "12.0", status=1).stderr
    assert "missing-one" in site.install("app", "missing-one", "--gpu", "8.6", status=1).stderr
    assert site.installed() == []


def test_a_server_with_a_password(site):
    with pypiserver(site.folder / "server") as server:
        for path in site.splits(layout="named"):
            path.rename(server.packages / path.name)
        assert "refused the request" in site.install("demo", "--gpu", "8.6", index=server.url, status=1).stderr
        result = site.install("demo", "unrelated", "--gpu", "8.6", "--verbose", index=server.url_with_password)
        assert "no index at" in site.install("demo", index=f"{server.url_with_password}a/b/simple", status=2).stderr
    assert site.installed() == ["demo-1.0", "demo_sm86-1.0", "unrelated-1.0"]
    assert PASSWORD.partition("/")[0] not in result.stdout + result.stderr


def test_a_server_that_sends_unknown_names_on_supplies_only_its_own(site):
    with (
        file_server() as other,
        pypiserver(site.folder / "server", "--fallback-url", f"{other.url}/simple", fallback=True) as server,
    ):
        other.publish(make_wheel(site.folder / "in", name="unrelated", version="99"))
        site.install("unrelated", "--gpu", "none", index=server.url_with_password)
        make_wheel(server.packages, requires=["unrelated"])
        site.install("demo", "--gpu", "none", index=server.url_with_password)
    assert (site.installed(), other.requests) == (["demo-1.0", "unrelated-1.0"], [])


@pytest.mark.parametrize(("status", "words"), [(200, "it is empty"), (404, "knows demo"), (429, "limits the rate")])
def test_a_fault_about_a_private_dependency_stops_uv(site, status, words):
    site.publish(make_wheel(site.folder / "in", name="app", requires=["demo"]), to="public")
    site.publish(make_wheel(site.folder / "in", version="99"), to="public")
    with file_server() as private:
        for name in ("demo", "other"):
            private.publish(make_wheel(site.folder / "in", name=name))
        private.fault = lambda handler: "demo" in handler.path and handler.answer(status, **{"Retry-After": 3600})
        assert words in site.install("app", "--gpu", "none", index=private.url, status=1).stderr
    assert site.installed() == []


def test_a_private_project_that_only_an_installed_version_needs(site):
    site.publish(make_wheel(site.folder / "in", name="app", requires=["demo"]), to="public")
    site.publish(make_wheel(site.folder / "in"))
    site.install("app", "--gpu", "none")
    shutil.rmtree(site.packages / "demo-1.0.dist-info")
    newer = [make_wheel(site.folder / "in", name=name, version="99") for name in ("app", "demo")]
    site.publish(*newer, to="public")
    site.install("app", "--gpu", "none")
    assert site.installed() == ["app-1.0", "demo-1.0"]


def test_damaged_downloads_and_views_are_mended(site):
    wheel, env = make_wheel(site.folder / "in"), {"WHEELYARD_CACHE_DIR": site.folder / "cache"}
    with file_server() as private:
        private.publish(wheel)
        site.install("demo", "--gpu", "none", index=private.url, env=env)
        (download,), (page,) = (site.folder.glob(f"cache/{each}") for each in ("downloads/*/*.whl", "views/*/*/*"))
        for path in (download, page):
            path.write_bytes(b"damaged")
        shutil.rmtree(site.packages / "demo")
        site.install("demo", "--gpu", "none", index=private.url, env=env)
    assert (site.packages / "demo/__init__.py").read_text() == "answer = 42\n"


def test_another_machines_choice_is_only_shown(site):
    site.publish(*site.splits())
    other = ["install", "demo", "--index", site.index, "--target", "x86_64", "--gpu", "8.6", "--driver", "580"]
    assert "demo 1.0: demo-1.0-1sm86-" in wheelyard(*other, "--dry-run").stdout
    assert "wheelyard bundle" in wheelyard(*other, status=2).stderr


def test_felloe_gets_the_part_that_it_then_uses(site, driver, felloe_cuda_build):
    gpus = standin_settings(driver, "8.9,5.2")
    site.install("felloe", index=felloe_cuda_build("linux-x86_64"), env=gpus)
    assert site.installed() == ["felloe-0.1.0", "felloe_cu12_sm52-0.1.0", "felloe_cu12_sm89-0.1.0"]
    listing = subprocess.run(
        [site.root / "bin/python", "-m", "felloe"], env=os.environ | gpus, capture_output=True, text=True, check=True
    )
    assert "machine code for sm_89" in listing.stdout
    assert "machine code for sm_52" in listing.stdout
