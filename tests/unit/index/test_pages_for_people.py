import dataclasses
import shutil

import pytest
from bs4 import BeautifulSoup

from support.fatbins import container
from support.folder_index import item_of, items_in
from support.machine import CHECKOUT
from support.splits import gpu_wheel
from support.wheels import make_wheel
from wheelyard import split_wheels
from wheelyard.index.static.add import add_to_folder
from wheelyard.index.static.front_page import front_page
from wheelyard.index.static.people import write_for_people


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


def split(folder, architectures, layout):
    wheel = gpu_wheel(folder, container("sm_80", "sm_86", "sm_90"))
    split_wheels([wheel], folder / "out", architectures=architectures, layout=layout)
    return items_in(folder / "out")


def rows_in(page):
    soup = BeautifulSoup(page if isinstance(page, bytes) else page.read_bytes(), "html.parser")
    return [" ".join(row.get_text(" ").split()) for row in soup.select("tr") if row.parent.name != "thead"]


def test_the_front_page_shows_the_newest_release_as_text(tmp_path, index):
    metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 10.0\nSummary: <script>é</script></table>\n"
    newest = item_of(make_wheel(tmp_path, {"demo-10.0.dist-info/METADATA": metadata}, version="10.0"))
    add_to_folder(index, [newest, *(item_of(make_wheel(tmp_path, version=each)) for each in ("9.0", "11.0rc1"))])
    (row,) = rows_in(index / "index.html")
    assert row.startswith("demo <script>é</script></table> 10.0 ") and row.endswith("any platform")
    assert "://" not in (index / "index.html").read_text()
    assert rows_in(index / "projects/demo.html")[1].endswith("no report no test is recorded")
    add_to_folder(index, [dataclasses.replace(newest, entry=dataclasses.replace(newest.entry, evidence="inspected"))])
    assert rows_in(index / "projects/demo.html")[1].endswith("inspected checked, but never run")


def test_a_split_has_one_row_however_many_gpus_it_serves(tmp_path, index):
    add_to_folder(index, splits := split(tmp_path, ["8.0", "8.6", "9.0"], "drop-in"))
    rows = rows_in(index / "projects/demo.html")
    assert [sum(each.path.name in row for row in rows) for each in splits] == [1, 1, 1]
    heading = rows[next(number for number, row in enumerate(rows) if "1sm86" in row) - 1]
    assert heading.startswith("For GPU 8.6, ") and "8.9" in heading and heading.count("/sm86/simple") == 2


def test_a_part_shows_in_its_common_wheels_table_once_it_is_published(tmp_path, index):
    common, part = split(tmp_path, ["8.6"], "named")
    add_to_folder(index, [common])
    assert "demo[sm86]" not in (index / "projects/demo.html").read_text()
    add_to_folder(index, [part])
    page = (index / "projects/demo.html").read_text()
    assert "demo[sm86]" in page and part.path.name in page
    assert len(rows_in(index / "index.html")) == 1


def test_the_projects_of_an_older_index_stay_on_the_front_page(tmp_path, index):
    shutil.copytree(CHECKOUT / "tests/samples/index-v1", index)
    add_to_folder(index, [item_of(make_wheel(tmp_path, name="new"))])
    assert [row.split()[0] for row in rows_in(index / "index.html")] == ["demo", "new", "plain"]


class Memory(dict):
    read = dict.get

    def write(self, data, location):
        self[location] = data


def test_dates_yanked_releases_and_accepted_findings():
    def row(version, day, **more):
        name = f"demo-{version}-py3-none-any.whl"
        return {"filename": name, "size": 1000, "facts": {}, "uploaded": f"2026-01-0{day}T09:30:00Z", **more}

    accepted = [{"rule": "wrong-platform", "message": "<b>its tag"}]
    rows = [row("1", 1, accepted=accepted), row("2", 2, yanked="<i>leaks"), row("3", 3, yanked="")]
    store, projects = Memory(), {"demo": {}}
    write_for_people(store, projects, {"demo"}, lambda name: rows)
    assert rows_in(store["index.html"]) == ["demo 1 3 yanked 2 yanked 2026-01-01 any platform"]
    assert front_page(projects) == store["index.html"]
    _, file, *releases = rows_in(store["projects/demo.html"])
    assert "accepted: wrong-platform <b>its tag" in file
    assert releases == ["3 2026-01-03 1 yanked", "2 2026-01-02 1 yanked <i>leaks", "1 2026-01-01 1"]
    write_for_people(store, projects, {"demo"}, lambda name: rows[1:])
    assert rows_in(store["index.html"]) == ["demo 3 yanked 2026-01-03"]
    assert b"pip install" not in store["projects/demo.html"]
