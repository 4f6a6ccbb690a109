"""Plain pip and uv on a folder index, with no wheelyard on their side."""

import html
import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pip
import pytest

from support.folder_index import item_of, items_in, serving
from support.machine import wheelyard
from support.splits import gpu_wheel
from support.wheels import make_wheel
from wheelyard import split_wheels
from wheelyard.index.static.add import add_to_folder

installers = pytest.mark.parametrize("installer", ["pip", "uv"])


def run(*command):
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_NO_CONFIG": "1"}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=variables, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(installer, folder, url, *arguments):
    """The names of what was installed into the folder."""
    program = ["uv", "pip", "install", "--python", sys.executable] if installer == "uv" else ["pip", "install"]
    run(sys.executable, "-m", *program, "--no-cache-dir", "--target", folder, "--index-url", url, *arguments)
    return sorted(path.name.split("-")[0] for path in folder.glob("*.dist-info"))


def build_tag(folder, project):
    (wheel,) = folder.glob(f"{project}-*.dist-info/WHEEL")
    return re.search(r"Build: (\w+)", wheel.read_text())[1]


@pytest.fixture(scope="module")
def small_index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    split_wheels([gpu_wheel(folder, requires=["helper"])], folder / "out", architectures=["7.5", "8.6", "9.0"])
    helper = make_wheel(folder, name="helper", version="1.0+local")
    add_to_folder(folder / "the index", [*items_in(folder / "out"), item_of(helper)])
    return folder / "the index"


@installers
@pytest.mark.parametrize("served", [False, True], ids=["file", "http"])
def test_a_sub_index_gives_the_split_and_its_dependency(tmp_path, small_index, installer, served):
    with serving(small_index) if served else nullcontext(small_index.as_uri()) as url:
        assert install(installer, tmp_path, f"{url}/sm89/simple", "demo") == ["demo", "helper"]
    assert build_tag(tmp_path, "demo") == "1sm86"


@installers
def test_an_extra_gives_the_engine_and_one_part(tmp_path, felloe_cuda_build, installer):
    add_to_folder(tmp_path / "index", items_in(felloe_cuda_build("linux-x86_64")))
    with serving(tmp_path / "index") as url:
        names = install(installer, tmp_path / "site", f"{url}/simple", "felloe[cu12-sm86]")
    assert names == ["felloe", "felloe_cu12_sm86"]
    code = "import sys; sys.path.insert(0, sys.argv[1]); import felloe; felloe.device('cpu'); print(felloe.__file__)"
    assert run(sys.executable, "-c", code, tmp_path / "site").startswith(str(tmp_path))


@pytest.mark.slow
def test_pip_on_windows_installs_the_engine_and_one_part(tmp_path, felloe_cuda_build):
    add_to_folder(tmp_path / "index", items_in(felloe_cuda_build("windows-amd64")))
    shutil.copytree(Path(pip.__file__).parent, tmp_path / "tools/pip")
    code = """
import subprocess, sys
folder, url = sys.argv[1:]
options = ["--isolated", "install", "--disable-pip-version-check", "--no-cache-dir", "--target", folder + "/site"]
subprocess.run([sys.executable, folder + "/tools/pip", *options, "--index-url", url, "felloe[cu12-sm86]"], check=True)
sys.path.insert(0, folder + "/site")
import felloe
felloe.device("cpu")
print("imported on", sys.platform)
"""
    (tmp_path / "install.py").write_text(code)
    empty = make_wheel(tmp_path, tag="py3-none-win_amd64")
    with serving(tmp_path / "index") as url:
        result = wheelyard("run", empty, "--", f"Z:{tmp_path}/install.py", f"Z:{tmp_path}", f"{url}/simple")
    assert "imported on win32" in result.stdout
    wheels = {path.parent.name.split("-")[0]: path.read_text() for path in tmp_path.glob("site/*.dist-info/WHEEL")}
    assert sorted(wheels) == ["felloe", "felloe_cu12_sm86"]
    assert all("win_amd64" in text for text in wheels.values())


@pytest.mark.slow
def test_a_sub_index_gives_a_split_of_xgboost(tmp_path, published_wheel):
    whole = published_wheel("xgboost==3.2.0", platform="manylinux_2_28_x86_64")
    split_wheels([whole], tmp_path / "out", architectures=["8.6", "9.0"])
    add_to_folder(tmp_path / "index", items_in(tmp_path / "out"))
    for installer in ("pip", "uv"):
        url = (tmp_path / "index/sm86/simple").as_uri()
        assert install(installer, tmp_path / installer, url, "--no-deps", "xgboost") == ["xgboost"]
        assert build_tag(tmp_path / installer, "xgboost") == "1sm86"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is missing: apt-get install chromium")
def test_the_command_that_a_browser_shows_installs(tmp_path, small_index):
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    browser += [f"--user-data-dir={tmp_path}/profile", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with serving(small_index) as url:
        for page in ("", "projects/demo.html"):
            text = html.unescape(re.sub(r"<[^>]*>", "", run(*browser, f"{url}/{page}")))
            (shown,) = re.findall(r'pip install --index-url "(\S+/sm90/simple)" "demo"', text)
            assert shown == f"{url}/sm90/simple"
        install("pip", tmp_path / "site", shown, "demo")
    assert build_tag(tmp_path / "site", "demo") == "1sm90"
