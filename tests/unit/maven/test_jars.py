"""`wheelyard jar` on small wheels. Real Maven, Gradle and JVMs read its jars in the engine's integration tests."""

import ctypes
import hashlib
import json
import zipfile
from xml.etree import ElementTree

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from support.machine import wheelyard
from support.projects import snapshot
from support.splits import gpu_wheel
from support.wheels import DIST_INFO, MANYLINUX, importing, library, make_wheel
from wheelyard import BadInputError, CheckFailedError, split_wheels, write_jars

NATIVE = "native/org.example/demo/linux-x86_64"
ABOUT = f"META-INF/{NATIVE}"
RELEASE = "org/example/demo/1.0"


@pytest.fixture(scope="module")
def files():
    return {
        "demo/lib/libdemo.so": library(needs=["libmiddle.so"], runpath="$ORIGIN/../../demo.libs"),
        "demo.libs/libmiddle.so": library(needs=["libzero.so"], soname="libmiddle.so", runpath="$ORIGIN"),
        "demo.libs/libzero.so": library(soname="libzero.so"),
        "demo/m.abi3.so": importing("PyLong_FromLong"),
        "demo/libglue.so": library(needs=["m.abi3.so"], runpath="$ORIGIN"),
        "demo/__init__.py": "",
        "demo/vendor/COPYING.txt": "vendored",
        f"{DIST_INFO}/licenses/LICENSE": "own",
        f"{DIST_INFO}/sboms/theirs.json": "{}",
    }


def jar_of(wheel, repository, coordinates="org.example:demo", **options):
    (jar,) = write_jars([wheel], coordinates, repository, **options)
    return jar


def properties(jar, classifier="linux-x86_64"):
    text = zipfile.ZipFile(jar).read(f"native/org.example/demo/{classifier}/libraries.properties").decode("ascii")
    return dict(line.split("=", 1) for line in text.splitlines())


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_the_libraries_keep_their_bytes_and_load_without_python(tmp_path, files, compression):
    wheel = make_wheel(tmp_path, files, tag=MANYLINUX, compression=compression)
    jar = jar_of(wheel, tmp_path / "maven", accept=["compression"])
    assert jar.libraries == ("demo.libs/libzero.so", "demo.libs/libmiddle.so", "demo/lib/libdemo.so")
    assert jar.left_out == ("demo/libglue.so", "demo/m.abi3.so")
    with zipfile.ZipFile(jar.path) as archive:
        assert {each.compress_type for each in archive.infolist()} == {zipfile.ZIP_DEFLATED}
        assert all(archive.read(f"{NATIVE}/{name}") == files[name] for name in jar.libraries)
        archive.extractall(tmp_path / "unpacked")
    assert ctypes.CDLL(tmp_path / "unpacked" / NATIVE / "demo/lib/libdemo.so").f() == 1
    described = properties(jar.path)
    assert [described[f"library.{number}.needs"] for number in range(3)] == ["", "0", "0 1"]
    assert described["library.2.sha256"] == hashlib.sha256(files["demo/lib/libdemo.so"]).hexdigest()


def test_licences_and_bills_come_along(tmp_path, files):
    wheel = make_wheel(tmp_path, files, tag=MANYLINUX)
    archive = zipfile.ZipFile(jar_of(wheel, tmp_path / "maven").path)
    copied = {"licenses/LICENSE": b"own", "licenses/demo/vendor/COPYING.txt": b"vendored", "sboms/theirs.json": b"{}"}
    assert {name: archive.read(f"{ABOUT}/{name}") for name in copied} == copied
    bill = archive.read(f"{ABOUT}/sbom.cdx.json").decode()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(bill) is None
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() in bill


def test_a_repository_is_the_same_each_time_and_every_file_has_checksums(tmp_path, files):
    wheel = make_wheel(tmp_path, files, tag=MANYLINUX)
    trees = []
    for name, epoch in [("one", 1700000000), ("one", 1800000000), ("é two", 1900000000)]:
        arguments = ["jar", wheel, "--coordinates", "org.example:demo", "-o", tmp_path / name]
        assert "org.example:demo:1.0:linux-x86_64" in wheelyard(*arguments, env={"SOURCE_DATE_EPOCH": epoch}).stdout
        found = filter(lambda path: path.is_file(), (tmp_path / name).rglob("*"))
        trees.append({path.relative_to(tmp_path / name).as_posix(): path.read_bytes() for path in found})
    assert trees[0] == trees[1] == trees[2]
    names = [f"{RELEASE}/demo-1.0.pom", f"{RELEASE}/demo-1.0-linux-x86_64.jar", "org/example/demo/maven-metadata.xml"]
    sums = {
        f"{name}.{kind}": hashlib.new(kind, trees[0][name]).hexdigest().encode()
        for name in names
        for kind in ("md5", "sha1", "sha256", "sha512")
    }
    assert {name: data for name, data in trees[0].items() if name not in names} == sums


def test_a_projects_text_stays_text_in_the_pom(tmp_path):
    metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nSummary: <é> & ${env.HOME}\x01\nLicense: MIT\n"
    wheel = make_wheel(tmp_path, {"demo/é.so": library(), f"{DIST_INFO}/METADATA": metadata}, tag=MANYLINUX)
    jar = jar_of(wheel, tmp_path / "maven")
    pom = ElementTree.parse(tmp_path / "maven" / RELEASE / "demo-1.0.pom")
    assert pom.findtext("{*}description").strip() == "<é> & $ {env.HOME}"
    assert pom.findtext("{*}licenses/{*}license/{*}name") == "MIT"
    assert properties(jar.path)["library.0.path"] == r"demo/\u00e9.so"


def test_versions_add_up_and_a_pom_that_is_there_is_kept(tmp_path):
    wheel, repository = make_wheel(tmp_path, {"demo/a.so": library()}, tag=MANYLINUX), tmp_path / "maven"
    (repository / RELEASE).mkdir(parents=True)
    (repository / RELEASE / "demo-1.0.pom").write_text("their own")
    for coordinates in ("org.example:demo", "org.example:demo:2-1"):
        jar_of(wheel, repository, coordinates)
    listing = ElementTree.parse(repository / "org/example/demo/maven-metadata.xml")
    assert [each.text for each in listing.iterfind("versioning/versions/version")] == ["1.0", "2-1"]
    assert (repository / RELEASE / "demo-1.0.pom").read_text() == "their own"


@pytest.mark.parametrize(("layout", "gpu"), [("named", "cu12-sm86"), ("drop-in", "sm86"), ("variants", "cu12.0_sm86")])
def test_each_split_has_its_gpu_in_its_classifier(tmp_path, layout, gpu):
    variant = "cu12" if layout == "named" else None
    split = split_wheels(
        [gpu_wheel(tmp_path)], tmp_path / "split", architectures=["8.6"], layout=layout, variant=variant
    )
    jars = write_jars([each.path for each in split.wheels], "org.example:demo", tmp_path / "maven")
    assert jars[-1].classifier == f"linux-x86_64-{gpu}"
    if variant:
        described = properties(jars[0].path)
        assert "cu12-sm86" in described["parts"].split()
        assert "8.9" in described["part.cu12-sm86.runs-on"].split()


def test_a_library_that_a_dependency_supplies_is_named(tmp_path):
    files = {"demo/a.so": library(needs=["libnccl.so.2"], runpath="$ORIGIN/../nvidia/nccl/lib")}
    wheel = make_wheel(tmp_path, files, tag=MANYLINUX, requires=["nvidia-nccl-cu12"])
    result = wheelyard("jar", wheel, "--coordinates", "a:b", "-o", tmp_path / "maven", "--json")
    assert "needs, and does not hold: libnccl.so.2" in result.stderr
    assert json.loads(result.stdout)["jars"][0]["evidence"] == "inspected"


def test_nothing_is_written_unless_all_is_well(tmp_path):
    def wheel(folder, data, tag=MANYLINUX, **options):
        return make_wheel(tmp_path / folder, {"demo/a.so": data}, tag=tag, **options)

    sound, other = wheel("sound", library()), wheel("other", library(soname="a.so"))
    reported = wheel("reported", library())
    report = {"format_version": 1, "wheel": reported.name, "sha256": "0", "size": 1, "target": "linux-x86_64"}
    reported.with_name(f"{reported.name}.report.json").write_text(json.dumps(report))
    repository = jar_of(sound, tmp_path / "maven").path.parents[4]
    before = snapshot(repository)
    for wheels, error, words in [
        ([other], CheckFailedError, "is there with other bytes"),
        ([wheel("unsound", library(needs=["libabsent.so"]))], CheckFailedError, "missing-library"),
        ([wheel("module", importing("PyLong_FromLong"))], CheckFailedError, "loads without Python"),
        ([sound, other], BadInputError, "their libraries differ"),
        ([sound, wheel("newer", library(), version="2.0")], BadInputError, "several versions: 1.0, 2.0"),
        ([sound, wheel("foreign", library(), name="else")], BadInputError, "several projects"),
        ([wheel("epoch", library(), version="1!2")], BadInputError, "cannot be a version in Maven"),
        ([make_wheel(tmp_path / "pure")], BadInputError, "has no classifier"),
        ([reported], BadInputError, "describes another file"),
    ]:
        with pytest.raises(error, match=words):
            write_jars(wheels, "org.example:demo", repository)
    assert snapshot(repository) == before


@pytest.mark.parametrize("text", ["demo", "a:b:c:d", "../a:b", "a..b:c", "a:b/c", "a:b:..", "a:b:1-SNAPSHOT", ""])
def test_bad_coordinates_are_refused(tmp_path, text):
    with pytest.raises(BadInputError, match="GROUP:ARTIFACT"):
        write_jars([tmp_path], text, tmp_path / "maven")
